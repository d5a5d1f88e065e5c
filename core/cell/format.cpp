#include "core/cell/format.hpp"

#include <fmt/core.h>

namespace spindrift {

std::string to_string(RelayId id) { return fmt::format("{:012x}", static_cast<std::uint64_t>(id)); }

}  // namespace spindrift
