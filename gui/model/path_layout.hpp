#pragma once

#include "gui/model/reports.hpp"

// The daemon's trees, and where their relays and cells go in a picture.
namespace spindrift::gui {

struct PathHop {
  QString role, relay, address;
  std::optional<double> share, rtt_ms, loss;

  bool operator==(const PathHop&) const = default;
};

struct PathBranch {
  std::vector<PathHop> hops;  // Never empty.
  bool is_up = false;
  double weight = 0;
  std::uint64_t cells_sent = 0;
  std::uint64_t cells_received = 0;
};

struct PathTree {
  QString key;  // The same from one report to the next.
  QString purpose, peer;
  std::optional<double> rtt_ms;
  std::vector<PathBranch> branches;

  [[nodiscard]] QString title() const;
};

std::vector<PathTree> read_trees(const nlohmann::json& result);

struct PathNode {
  PathHop hop;
  int column = 0;
  int parent = -1;    // None for a guard.
  double height = 0;  // From 0 at the top to 1.
  double weight = 0;  // Of the branches through it.
  bool is_up = false;

  bool operator==(const PathNode&) const = default;
};

struct PathLayout {
  std::vector<PathNode> nodes;  // A parent comes before its children.
  std::vector<int> leaves;      // For each branch, its last node.
  int columns = 0;

  bool operator==(const PathLayout&) const = default;
};

// Branches share a node for as long as they share their relays, and no two lines cross.
PathLayout lay_out(const PathTree& tree);

inline constexpr int kMostDots = 24;

// For each dot to be drawn, its branch: one for each cell that was counted between two reports or, beyond
// kMostDots, a sample of them. `phase`, in [0, 1), shifts the sample, so that a small branch gets its turn.
std::vector<int> dots_between(const PathTree& before, const PathTree& after, std::uint64_t PathBranch::*cells,
                              double phase);

}  // namespace spindrift::gui
