#include "gui/model/path_layout.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "client/control/fields.hpp"

namespace spindrift::gui {
namespace {

constexpr std::size_t kMostTrees = 256;
constexpr std::size_t kMostBranches = 16;
constexpr std::size_t kMostHops = 4;

PathBranch read_branch(const nlohmann::json& each) {
  PathBranch branch{.is_up = read_text(each, "state") == "up",
                    .weight = std::clamp(number_field(each, "weight").value_or(0), 0.0, 1.0),
                    .cells_sent = read_count(each, "cells_sent"),
                    .cells_received = read_count(each, "cells_received")};
  for (const nlohmann::json& hop : list_field(each, "hops")) {
    if (branch.hops.size() == kMostHops) break;
    branch.hops.push_back({read_text(hop, "role"), read_text(hop, "relay"), read_text(hop, "address"),
                           number_field(hop, "share"), number_field(hop, "rtt_ms"),
                           number_field(hop, "loss")});
  }
  return branch;
}

int node_for(PathLayout& layout, int parent, int column, const PathHop& hop) {
  const int count = static_cast<int>(layout.nodes.size());
  for (int index = 0; index < count; ++index) {
    if (layout.nodes[index].parent == parent && layout.nodes[index].hop.relay == hop.relay) return index;
  }
  layout.nodes.push_back({hop, column, parent});
  return count;
}

// Gives each leaf the next row, and each other node the middle of its leaves' rows.
void place_children(PathLayout& layout, int parent, int& rows) {
  for (int index = parent + 1; index < std::ssize(layout.nodes); ++index) {
    if (layout.nodes[index].parent != parent) continue;
    const int first = rows;
    place_children(layout, index, rows);
    if (rows == first) ++rows;
    layout.nodes[index].height = (first + rows) / 2.0;
  }
}

}  // namespace

QString PathTree::title() const {
  if (purpose == "standby") return Text::tr("Standing by");
  if (purpose == "exit") return Text::tr("To the exit %1").arg(peer);
  if (purpose == "service") return Text::tr("Your service %1").arg(peer);
  return Text::tr("With %1").arg(peer);
}

std::vector<PathTree> read_trees(const nlohmann::json& result) {
  std::vector<PathTree> trees;
  for (const nlohmann::json& each : list_field(result, "trees")) {
    PathTree tree{.purpose = read_text(each, "purpose"),
                  .peer = read_text(each, "peer"),
                  .rtt_ms = number_field(each, "rtt_ms")};
    tree.key = tree.purpose + ' ' + QString::number(read_count(each, "persona")) + ' ' + tree.peer;
    for (const nlohmann::json& branch : list_field(each, "branches")) {
      if (tree.branches.size() < kMostBranches && !list_field(branch, "hops").empty())
        tree.branches.push_back(read_branch(branch));
    }
    if (!tree.branches.empty()) trees.push_back(std::move(tree));
    if (trees.size() == kMostTrees) break;
  }
  return trees;
}

PathLayout lay_out(const PathTree& tree) {
  PathLayout layout;
  for (const PathBranch& branch : tree.branches) {
    int node = -1;
    int column = 0;
    for (const PathHop& hop : branch.hops) {
      node = node_for(layout, node, column++, hop);
      layout.nodes[node].weight += branch.weight;
      layout.nodes[node].is_up |= branch.is_up;
    }
    layout.leaves.push_back(node);
    layout.columns = std::max(layout.columns, column);
  }
  int rows = 0;
  place_children(layout, -1, rows);
  for (PathNode& node : layout.nodes) node.height /= rows;
  return layout;
}

std::vector<int> dots_between(const PathTree& before, const PathTree& after, std::uint64_t PathBranch::*cells,
                              double phase) {
  if (before.key != after.key || before.branches.size() != after.branches.size()) return {};
  std::vector<double> counted;
  for (std::size_t i = 0; i < after.branches.size(); ++i) {
    const std::uint64_t then = before.branches[i].*cells;
    counted.push_back(static_cast<double>(std::max(after.branches[i].*cells, then) - then));
  }
  const double stride = std::max(1.0, std::accumulate(counted.begin(), counted.end(), 0.0) / kMostDots);
  std::vector<int> dots;
  double next = phase * stride;
  for (int branch = 0; branch < std::ssize(counted); ++branch) {
    while (next < counted[branch] && dots.size() < kMostDots) {
      dots.push_back(branch);
      next += stride;
    }
    next -= counted[branch];
  }
  return dots;
}

}  // namespace spindrift::gui
