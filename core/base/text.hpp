#pragma once

#include <optional>
#include <string>

#include "core/base/bytes.hpp"

namespace spindrift {

// A decimal number with nothing around it, no larger than `most`.
std::optional<std::uint64_t> parse_number(std::string_view text, std::uint64_t most);

std::string to_lower(std::string_view ascii);

// RFC 4648 base32, lower case and unpadded. For public values: neither runs in constant time.
std::string to_base32(ByteView bytes);
std::optional<Bytes> from_base32(std::string_view text);

}  // namespace spindrift
