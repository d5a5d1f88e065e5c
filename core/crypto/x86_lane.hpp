#pragma once

#include <immintrin.h>

#include "core/crypto/vector_kernels.hpp"

namespace spindrift {

// A single lane on x86-64. `Owner` gives each back end a copy that is compiled for its own instructions.
template <class Owner>
struct X86Lane {
  using Vector = Vector128;
  using One = X86Lane;
  static constexpr std::size_t kCount = 1;

  SPINDRIFT_INLINE static Vector load(const std::uint8_t* from, std::size_t /*blocks*/ = 1) {
    return _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
  }
  SPINDRIFT_INLINE static void store(std::uint8_t* to, Vector value, std::size_t /*blocks*/ = 1) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to), value);
  }
  SPINDRIFT_INLINE static Vector broadcast(Vector128 block) { return block; }
  SPINDRIFT_INLINE static Vector widen(Vector128 block) { return block; }
  SPINDRIFT_INLINE static Vector128 sum(Vector value) { return value; }
  SPINDRIFT_INLINE static Vector indices() { return Vector{0, 0}; }
  SPINDRIFT_INLINE static Vector aes_step(std::size_t step, Vector state, Vector key) {
    if (step == 0) return state ^ key;
    return step < kAesRounds ? _mm_aesenc_si128(state, key) : _mm_aesenclast_si128(state, key);
  }
  SPINDRIFT_INLINE static Vector multiply_low(Vector a, Vector b) { return _mm_clmulepi64_si128(a, b, 0x00); }
  SPINDRIFT_INLINE static Vector multiply_high(Vector a, Vector b) {
    return _mm_clmulepi64_si128(a, b, 0x11);
  }
  SPINDRIFT_INLINE static Vector multiply_across(Vector a, Vector b) {
    return _mm_clmulepi64_si128(a, b, 0x10);
  }
  SPINDRIFT_INLINE static Vector swap_halves(Vector value) { return _mm_shuffle_epi32(value, 0x4e); }

  // AESKEYGENASSIST is slow. With the rotated last word in all four columns ShiftRows does nothing, so
  // AESENCLAST gives the same SubWord and round constant.
  SPINDRIFT_TARGET static void expand_key(KeyView key, RoundKeys& keys) {
    const Vector rotate_last_word = _mm_set1_epi32(0x0c0f0e0d);
    std::uint8_t* out = keys.writable().data();
    Vector words = load(key.data());
    store(out, words);
    for (const int constant : kAesRoundConstants) {
      const Vector substituted =
          _mm_aesenclast_si128(_mm_shuffle_epi8(words, rotate_last_word), _mm_set1_epi32(constant));
      words ^= _mm_slli_si128(words, 4);
      words ^= _mm_slli_si128(words, 8);
      words ^= substituted;
      out += kBlockSize;
      store(out, words);
    }
  }

  SPINDRIFT_TARGET static void decrypt(const RoundKeys& keys, const Block& in, Block& out) {
    const std::uint8_t* const key = keys.expose().data();
    Vector state = load(in.data()) ^ load(key + kAesRounds * kBlockSize);
    for (std::size_t round = kAesRounds - 1; round > 0; --round) {
      state = _mm_aesdec_si128(state, _mm_aesimc_si128(load(key + round * kBlockSize)));
    }
    store(out.data(), _mm_aesdeclast_si128(state, load(key)));
  }
};

}  // namespace spindrift
