#pragma once

#include "core/crypto/secret.hpp"
#include "core/crypto/sodium_ready.hpp"

namespace spindrift {

// Plain unkeyed BLAKE2b, for building constructions in this folder. Other code uses hash.hpp.
class Blake2b {
 public:
  static constexpr std::size_t kInputBlockSize = 128;

  // finish() writes to `out`, which may overlap the input.
  explicit Blake2b(MutableBytes out) : out_{out} {
    ready_sodium();
    if (out.size() < crypto_generichash_blake2b_BYTES_MIN) std::abort();
    must_succeed(crypto_generichash_blake2b_init(&state_, nullptr, 0, out.size()));
  }
  Blake2b(const Blake2b&) = delete;
  Blake2b& operator=(const Blake2b&) = delete;
  ~Blake2b() { sodium_memzero(&state_, sizeof state_); }

  Blake2b& add(ByteView bytes) {
    if (!bytes.empty()) must_succeed(crypto_generichash_blake2b_update(&state_, bytes.data(), bytes.size()));
    return *this;
  }
  void finish() { must_succeed(crypto_generichash_blake2b_final(&state_, out_.data(), out_.size())); }

 private:
  crypto_generichash_blake2b_state state_{};
  MutableBytes out_;
};

}  // namespace spindrift
