#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <limits>

#include "core/base/text.hpp"
#include "core/runtime/memory.hpp"

namespace spindrift {
namespace {

// A 32-bit process cannot address all of a large machine's memory.
constexpr std::uint64_t kAddressable = std::numeric_limits<std::size_t>::max() / 2;

// A group is bound by those above it too. In a container only the topmost folder may exist.
std::uint64_t limit_of_group(const std::filesystem::path& top, std::string_view group, const char* file) {
  std::uint64_t least = kAddressable;
  for (auto below = std::filesystem::path{group}.relative_path();; below = below.parent_path()) {
    std::string word;
    std::ifstream{top / below / file} >> word;
    least = parse_number(word, least).value_or(least);
    if (below.empty()) return least;
  }
}

}  // namespace

std::size_t usable_memory(const std::filesystem::path& root) {
  const std::int64_t physical = std::int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  std::uint64_t least = physical > 0 ? std::min<std::uint64_t>(physical, kAddressable) : kAddressable;
  std::ifstream groups{root / "proc/self/cgroup"};
  std::string number;
  std::string controller;
  std::string group;
  while (getline(groups, number, ':') && getline(groups, controller, ':') && getline(groups, group)) {
    // Version 2 names no controller.
    if (!controller.empty() && controller != "memory") continue;
    const char* file = controller.empty() ? "memory.max" : "memory.limit_in_bytes";
    least = std::min(least, limit_of_group(root / "sys/fs/cgroup" / controller, group, file));
  }
  return static_cast<std::size_t>(least);
}

}  // namespace spindrift
