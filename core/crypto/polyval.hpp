#pragma once

#include <cstdlib>

#include "core/crypto/kernels.hpp"

namespace spindrift {

// The universal hash of RFC 8452. Its output gives the key away, so encipher it before anyone sees it.
class Polyval {
 public:
  explicit Polyval(KeyView key, CipherBackend backend = best_backend()) : kernels_{&kernels_for(backend)} {
    kernels_->expand_hash_key(key, powers_);
  }

  // The accumulator starts as zeros. Part of a block is a bug in the caller, and stops the program.
  void update(Block& accumulator, ByteView whole_blocks) const {
    if (whole_blocks.size() % kBlockSize != 0) std::abort();
    kernels_->polyval(powers_, accumulator, whole_blocks);
  }

 private:
  alignas(kBlockSize) HashPowers powers_;
  const Kernels* kernels_;
};

}  // namespace spindrift
