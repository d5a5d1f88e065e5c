#pragma once

#include <sodium.h>

#include <cstdlib>

namespace spindrift {

// For calls that fail only through a bug or a broken system, where going on could leak plaintext.
inline void must_succeed(int sodium_result) {
  if (sodium_result != 0) std::abort();
}

// Call before any of libsodium's primitives: this is what selects their fast implementations.
inline void ready_sodium() {
  static const bool ready = sodium_init() >= 0;
  if (!ready) std::abort();
}

}  // namespace spindrift
