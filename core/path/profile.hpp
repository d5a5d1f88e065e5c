#pragma once

#include <cstdint>
#include <string_view>

namespace spindrift {

struct Profile {
  std::string_view name;
  bool middles;
  double extra_hop_chance;  // Of a fourth relay beyond the outer, drawn for each cell.
  double key_reuse;
};

inline constexpr Profile kFastProfile{"fast", false, 0, 1};
inline constexpr Profile kBalancedProfile{"balanced", true, 0, 1};
inline constexpr Profile kStrictProfile{"strict", true, 0.5, 0};

}  // namespace spindrift
