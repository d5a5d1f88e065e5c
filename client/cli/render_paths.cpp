#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "client/cli/phrases.hpp"
#include "client/cli/render.hpp"
#include "client/control/fields.hpp"

namespace spindrift {
namespace {
using nlohmann::json;

// Longer than any real branch. It bounds the recursion and the indent.
constexpr std::size_t kMaxHops = 8;
constexpr std::size_t kWidestColumn = 96;

// Over the branches that have the figure, by their weights.
struct Average {
  double sum = 0;
  double weight = 0;

  void add(std::optional<double> value, double branch_weight) {
    // A branch that is down has no weight, but its figures are still shown beside it.
    const double counted = value ? std::max(branch_weight, 1e-9) : 0;
    sum += value.value_or(0) * counted;
    weight += counted;
  }
  [[nodiscard]] std::string text(double scale, std::string_view unit) const {
    return weight > 0 ? fmt::format("{:.1f}{}", scale * sum / weight, unit) : "-";
  }
};

// A relay, with the totals of the branches through it.
struct DrawnHop {
  std::string label;
  double weight = 0;
  std::uint64_t sent = 0;
  std::uint64_t received = 0;
  bool up = false;
  Average round_trip{};
  Average loss{};
  std::vector<DrawnHop> next;

  void count(const json& branch) {
    const double its_weight = std::max(0.0, number_field(branch, "weight").value_or(0));
    weight += its_weight;
    round_trip.add(number_field(branch, "rtt_ms"), its_weight);
    loss.add(number_field(branch, "loss"), its_weight);
    sent += count_field(branch, "cells_sent").value_or(0);
    received += count_field(branch, "cells_received").value_or(0);
    up = up || text_field(branch, "state") != "down";
  }

  DrawnHop& towards(const std::string& next_label) {
    const auto found = std::ranges::find(next, next_label, &DrawnHop::label);
    return found != next.end() ? *found : next.emplace_back(DrawnHop{.label = next_label});
  }
};

struct Line {
  std::string drawing;
  const DrawnHop* hop;
};

DrawnHop merge_branches(std::span<const json> branches) {
  DrawnHop root;
  for (const json& branch : branches) {
    root.count(branch);
    const auto hops = list_field(branch, "hops");
    DrawnHop* at = &root;
    for (const json& hop : hops.first(std::min(hops.size(), kMaxHops))) {
      at = &at->towards(
          join_present({text_field(hop, "role"), text_field(hop, "relay"), text_field(hop, "address")}, " "));
      at->count(branch);
    }
  }
  return root;
}

// In ASCII, which every terminal and locale shows.
void draw(const DrawnHop& from, const std::string& indent, std::vector<Line>& lines) {
  for (const DrawnHop& hop : from.next) {
    const bool last = &hop == &from.next.back();
    lines.push_back({indent + (last ? "`- " : "|- ") + hop.label, &hop});
    draw(hop, indent + (last ? "   " : "|  "), lines);
  }
}

std::string heading(const json& tree) {
  const std::string title = join_present({text_field(tree, "purpose"), text_field(tree, "peer")}, " ");
  const auto round_trip = number_field(tree, "rtt_ms");
  const auto persona = count_field(tree, "persona").value_or(0);
  return join_present({title, persona > 0 ? fmt::format("persona {}", persona) : "",
                       round_trip ? fmt::format("round trip {:.1f} ms", *round_trip) : ""},
                      ", ");
}

std::string render_tree(const json& tree) {
  const DrawnHop root = merge_branches(list_field(tree, "branches"));
  if (root.next.empty()) return heading(tree) + "\nno branches yet\n";
  std::vector<Line> lines;
  draw(root, "", lines);
  std::size_t width = 0;
  for (const Line& line : lines) width = std::max(width, std::min(line.drawing.size(), kWidestColumn));
  std::string text = heading(tree) + '\n';
  const auto figures = [&](const std::string& delay, const std::string& loss) {
    return root.round_trip.weight + root.loss.weight > 0 ? fmt::format(" {:>10} {:>6}", delay, loss) : "";
  };
  text += fmt::format("{:<{}}  share {:>10} {:>10}{}\n", "you", width, "cells out", "cells in",
                      figures("delay", "loss"));
  for (const auto& [drawing, hop] : lines) {
    const double share = root.weight > 0 ? 100 * hop->weight / root.weight : 0;
    text += fmt::format("{:<{}}  {:>4.0f}% {:>10} {:>10}{}{}\n", drawing, width, share, hop->sent,
                        hop->received, figures(hop->round_trip.text(1, " ms"), hop->loss.text(100, "%")),
                        hop->up ? "" : "  down");
  }
  return text;
}

}  // namespace

std::string render_paths(const json& paths) {
  std::vector<std::string> trees;
  for (const json& tree : list_field(paths, "trees")) trees.push_back(render_tree(tree));
  return trees.empty() ? "No paths are in use. They appear when a program reaches a .anon name.\n"
                       : join_present(trees, "\n");
}

}  // namespace spindrift
