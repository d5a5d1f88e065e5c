#include "core/crypto/secret.hpp"

#include <sodium.h>

namespace spindrift {

bool equal_secret(ByteView a, ByteView b) {
  if (a.size() != b.size()) return false;
  return a.empty() || sodium_memcmp(a.data(), b.data(), a.size()) == 0;
}

}  // namespace spindrift
