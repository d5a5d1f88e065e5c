#pragma once

#include <bit>

#include "core/base/bytes.hpp"
#include "core/base/random.hpp"

namespace spindrift {

// Writes zeros that the optimiser cannot remove.
inline void wipe(MutableBytes bytes) {
  if (bytes.empty()) return;
  // Inline, since each cell wipes dozens of small keys. The barrier keeps the stores from being removed.
  std::size_t size = bytes.size();
  // Given the size of an expanded key, GCC chooses an instruction that is slower than the library.
  if (size > 64) asm("" : "+r"(size));
  std::memset(bytes.data(), 0, size);
  asm volatile("" : : "r"(bytes.data()) : "memory");
}

// Takes a time that depends only on the lengths.
[[nodiscard]] bool equal_secret(ByteView a, ByteView b);

// The same for a MAC, inline since each cell has two.
[[nodiscard]] inline bool equal_mac(std::span<const std::uint8_t, 16> a,
                                    std::span<const std::uint8_t, 16> b) {
  using Halves = std::array<std::uint64_t, 2>;
  const auto ours = std::bit_cast<Halves>(to_array(a));
  const auto theirs = std::bit_cast<Halves>(to_array(b));
  std::uint64_t difference = (ours[0] ^ theirs[0]) | (ours[1] ^ theirs[1]);
  // Keeps the optimiser from testing the halves one after the other.
  asm("" : "+r"(difference));
  return difference == 0;
}

// Key material. `Purpose` is a tag that keeps keys for different jobs from being mixed up.
template <class Purpose, std::size_t N>
class Secret {
 public:
  Secret() { wipe(bytes_); }
  explicit Secret(std::span<const std::uint8_t, N> bytes) : bytes_{to_array(bytes)} {}
  Secret(const Secret&) = default;
  Secret(Secret&&) noexcept = default;
  Secret& operator=(const Secret&) = default;
  Secret& operator=(Secret&&) noexcept = default;
  ~Secret() { wipe(bytes_); }

  static Secret generate(Random& random) {
    Secret secret;
    random.fill(secret.bytes_);
    return secret;
  }

  [[nodiscard]] std::span<const std::uint8_t, N> expose() const { return bytes_; }
  std::span<std::uint8_t, N> writable() { return bytes_; }
  [[nodiscard]] bool equals(const Secret& other) const { return equal_secret(bytes_, other.bytes_); }

 private:
  ByteArray<N> bytes_;
};

}  // namespace spindrift
