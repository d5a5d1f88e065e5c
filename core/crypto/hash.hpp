#pragma once

#include <initializer_list>

#include "core/crypto/secret.hpp"

namespace spindrift {

using Digest = ByteArray<32>;

// Unkeyed BLAKE2b, as long as `out` (16 to 64 bytes), over the label after its u8 length and then each part
// after its big-endian u32 length. The lengths keep different inputs from ever hashing the same bytes.
void derive(std::string_view label, std::initializer_list<ByteView> parts, MutableBytes out);
Digest digest(std::string_view label, std::initializer_list<ByteView> parts);

// SipHash-2-4 under a random key, for tables whose keys outsiders choose.
class ShortHash {
 public:
  explicit ShortHash(Random& random);
  std::uint64_t operator()(ByteView bytes) const;

 private:
  Secret<struct ShortHashPurpose, 16> key_;
};

}  // namespace spindrift
