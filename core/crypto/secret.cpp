#include "core/crypto/secret.hpp"

#include <sodium.h>

namespace spindrift {

bool equal_secret(ByteView a, ByteView b) {
  if (a.size() != b.size()) return false;
  // Every cell has a MAC of this size, and the general comparison goes a byte at a time.
  if (a.size() == crypto_verify_16_BYTES) return crypto_verify_16(a.data(), b.data()) == 0;
  return a.empty() || sodium_memcmp(a.data(), b.data(), a.size()) == 0;
}

}  // namespace spindrift
