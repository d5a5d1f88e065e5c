#pragma once

#include "core/base/bytes.hpp"

namespace spindrift {

inline constexpr std::size_t kBlockSize = 16;
using Block = ByteArray<kBlockSize>;
using KeyView = std::span<const std::uint8_t, 16>;

}  // namespace spindrift
