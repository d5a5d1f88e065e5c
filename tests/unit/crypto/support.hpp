#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <string>

#include "core/base/bytes.hpp"

namespace spindrift {

// Published test vectors are kept beside the repository, and the tests that need them skip without them.
inline std::filesystem::path vector_file(const char* name) {
  return std::filesystem::path{SPINDRIFT_SOURCE_DIR "/../shared/vectors"} / name;
}

// The vector files write "-" for no bytes.
inline Bytes from_hex(const std::string& hex) {
  Bytes bytes;
  for (std::size_t i = 0; i + 1 < hex.size(); i += 2) {
    bytes.push_back(static_cast<std::uint8_t>(std::stoul(hex.substr(i, 2), nullptr, 16)));
  }
  return bytes;
}

template <std::size_t N>
ByteArray<N> array_from_hex(const std::string& hex) {
  ByteArray<N> array{};
  EXPECT_EQ(hex.size(), 2 * N);
  copy_bytes(from_hex(hex), array);
  return array;
}

}  // namespace spindrift
