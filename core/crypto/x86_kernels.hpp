#pragma once

#include <immintrin.h>

#include <algorithm>

#include "core/crypto/kernels.hpp"

// AES and POLYVAL for x86-64, written once for any register width. The includer defines SPINDRIFT_TARGET, the
// attribute that enables its instructions, and a `Lanes` type in an unnamed namespace, which keeps each
// width's code out of the other's reach at link time. A lane holds one block. `Lanes` provides:
//   Vector, kCount           the register type, and its number of lanes
//   broadcast, widen         a block in every lane; a block in the first lane and zeros in the rest
//   first, last, sum         the first lane; the last lane; the XOR of all lanes
//   indices                  0, 1, ... in the low halves of the lanes
//   round, last_round        AES rounds
//   multiply<Halves>         the carry-less product of the chosen 64-bit halves
//   swap_halves              exchanges the 64-bit halves of each lane
namespace spindrift {

// As __m128i and __m256i, without the aliasing attribute that templates would drop with a warning.
using Vector128 [[gnu::vector_size(16)]] = long long;
using Vector256 [[gnu::vector_size(32)]] = long long;

template <class Lanes>
class X86Memory {
 protected:
  using Vector = typename Lanes::Vector;

  template <class Value = Vector>
  SPINDRIFT_TARGET static Value load(const std::uint8_t* from) {
    Value value;
    std::memcpy(&value, from, sizeof value);
    return value;
  }
  template <class Value>
  SPINDRIFT_TARGET static void store(std::uint8_t* to, Value value) {
    std::memcpy(to, &value, sizeof value);
  }
  template <class Value>
  SPINDRIFT_TARGET static void xor_at(std::uint8_t* at, Value mask) {
    store(at, load<Value>(at) ^ mask);
  }
};

template <class Lanes>
class X86Aes : X86Memory<Lanes> {
  using Memory = X86Memory<Lanes>;
  using Vector = typename Lanes::Vector;

 public:
  // AESKEYGENASSIST is slow. With the rotated last word in all four columns ShiftRows does nothing, so
  // AESENCLAST gives the same SubWord and round constant.
  SPINDRIFT_TARGET static void expand_key(KeyView key, RoundKeys& keys) {
    constexpr std::array<int, kAesRounds> kRoundConstants{1, 2, 4, 8, 0x10, 0x20, 0x40, 0x80, 0x1b, 0x36};
    const Vector128 rotate_last_word = _mm_set1_epi32(0x0c0f0e0d);
    std::uint8_t* out = keys.writable().data();
    auto words = Memory::template load<Vector128>(key.data());
    Memory::store(out, words);
    for (const int constant : kRoundConstants) {
      const Vector128 substituted =
          _mm_aesenclast_si128(_mm_shuffle_epi8(words, rotate_last_word), _mm_set1_epi32(constant));
      words ^= _mm_slli_si128(words, 4);
      words ^= _mm_slli_si128(words, 8);
      words ^= substituted;
      out += kBlockSize;
      Memory::store(out, words);
    }
  }

  SPINDRIFT_TARGET static void encrypt(const RoundKeys& keys, const Block& in, Block& out) {
    Vector128 state = Memory::template load<Vector128>(in.data()) ^ round_key(keys, 0);
    for (std::size_t round = 1; round < kAesRounds; ++round)
      state = _mm_aesenc_si128(state, round_key(keys, round));
    Memory::store(out.data(), _mm_aesenclast_si128(state, round_key(keys, kAesRounds)));
  }

  SPINDRIFT_TARGET static void decrypt(const RoundKeys& keys, const Block& in, Block& out) {
    Vector128 state = Memory::template load<Vector128>(in.data()) ^ round_key(keys, kAesRounds);
    for (std::size_t round = kAesRounds - 1; round > 0; --round) {
      state = _mm_aesdec_si128(state, _mm_aesimc_si128(round_key(keys, round)));
    }
    Memory::store(out.data(), _mm_aesdeclast_si128(state, round_key(keys, 0)));
  }

  SPINDRIFT_TARGET static void xctr(const RoundKeys& keys, const Block& nonce, std::uint64_t counter,
                                    MutableBytes data) {
    const Vector whitened =
        Lanes::broadcast(Memory::template load<Vector128>(nonce.data()) ^ round_key(keys, 0));
    Vector counters = in_low_halves(counter) + Lanes::indices();
    constexpr std::size_t kBatchSize = 8 * sizeof(Vector);
    for (; data.size() >= kBatchSize; data = data.subspan(kBatchSize)) {
      xctr_batch<8>(keys, whitened, counters, data.first(kBatchSize));
      counters += in_low_halves(8 * Lanes::kCount);
    }
    // The tail is one more batch. Spare vectors cost less than waiting for each block in turn.
    if (data.size() > 6 * sizeof(Vector)) {
      xctr_batch<8>(keys, whitened, counters, data);
    } else if (data.size() > 4 * sizeof(Vector)) {
      xctr_batch<6>(keys, whitened, counters, data);
    } else if (!data.empty()) {
      xctr_batch<4>(keys, whitened, counters, data);
    }
  }

 private:
  SPINDRIFT_TARGET static Vector128 round_key(const RoundKeys& keys, std::size_t round) {
    return Memory::template load<Vector128>(keys.expose().data() + round * kBlockSize);
  }

  SPINDRIFT_TARGET static Vector in_low_halves(std::uint64_t value) {
    return Lanes::broadcast(_mm_cvtsi64_si128(static_cast<long long>(value)));
  }

  // Covers up to `Count` vectors of data. `whitened` is the nonce XOR the first round key.
  template <std::size_t Count>
  [[gnu::always_inline]] SPINDRIFT_TARGET static void xctr_batch(const RoundKeys& keys, Vector whitened,
                                                                 Vector counters, MutableBytes data) {
    std::array<Vector, Count> states;
    for (Vector& state : states) {
      state = whitened ^ counters;
      counters += in_low_halves(Lanes::kCount);
    }
    for (std::size_t round = 1; round < kAesRounds; ++round) {
      const Vector key = Lanes::broadcast(round_key(keys, round));
      for (Vector& state : states) state = Lanes::round(state, key);
    }
    const Vector last_key = Lanes::broadcast(round_key(keys, kAesRounds));
#pragma GCC unroll 8
    for (std::size_t i = 0; i < Count; ++i) {
      const Vector keystream = Lanes::last_round(states[i], last_key);
      if (data.size() < sizeof(Vector)) return xor_short(keystream, data);
      Memory::xor_at(data.data(), keystream);
      data = data.subspan(sizeof(Vector));
    }
  }

  // For less than a vector of data.
  SPINDRIFT_TARGET static void xor_short(Vector keystream, MutableBytes data) {
    static_assert(Lanes::kCount <= 2);
    Vector128 block = Lanes::first(keystream);
    if (data.size() >= kBlockSize) {
      Memory::xor_at(data.data(), block);
      data = data.subspan(kBlockSize);
      block = Lanes::last(keystream);
    }
    auto word = static_cast<std::uint64_t>(block[0]);
    if (data.size() >= sizeof word) {
      Memory::xor_at(data.data(), word);
      data = data.subspan(sizeof word);
      word = static_cast<std::uint64_t>(block[1]);
    }
    for (std::uint8_t& byte : data) {
      byte ^= static_cast<std::uint8_t>(word);
      word >>= 8U;
    }
  }
};

// HashPowers holds h^16 down to h^1, so n blocks in a row line up with its last n entries.
template <class Lanes>
class X86Polyval : X86Memory<Lanes> {
  using Memory = X86Memory<Lanes>;
  using Vector = typename Lanes::Vector;

 public:
  // Each step multiplies all the known powers by the highest, so only four products wait for one another.
  SPINDRIFT_TARGET static void expand_hash_key(KeyView key, HashPowers& powers) {
    std::uint8_t* const end = powers.writable().data() + powers.writable().size();
    const Vector h = Lanes::broadcast(Memory::template load<Vector128>(key.data()));
    Memory::store(end - kBlockSize, Lanes::first(h));
    Memory::store(end - 2 * kBlockSize, Lanes::first(dot(h, h)));
    for (std::size_t known = 2 * kBlockSize; known < kBatchSize; known *= 2) {
      const Vector highest = Lanes::broadcast(Memory::template load<Vector128>(end - known));
      for (std::size_t at = 0; at < known; at += sizeof(Vector)) {
        Memory::store(end - 2 * known + at, dot(highest, Memory::load(end - known + at)));
      }
    }
  }

  SPINDRIFT_TARGET static void update(const HashPowers& powers, Block& accumulator, ByteView whole_blocks) {
    auto sum = Memory::template load<Vector128>(accumulator.data());
    while (!whole_blocks.empty()) {
      const ByteView batch = whole_blocks.first(std::min(whole_blocks.size(), kBatchSize));
      sum = absorb(powers, sum, batch);
      whole_blocks = whole_blocks.subspan(batch.size());
    }
    Memory::store(accumulator.data(), sum);
  }

 private:
  static constexpr std::size_t kBatchSize = kHashPowers * kBlockSize;
  static constexpr int kLowHalves = 0x00;
  static constexpr int kHighHalves = 0x11;

  // A sum of 256-bit products, as Karatsuba's three terms.
  struct Products {
    Vector low{};
    Vector crossed{};
    Vector high{};

    SPINDRIFT_TARGET void add(Vector a, Vector b) {
      low ^= Lanes::template multiply<kLowHalves>(a, b);
      high ^= Lanes::template multiply<kHighHalves>(a, b);
      crossed ^= Lanes::template multiply<kLowHalves>(a ^ Lanes::swap_halves(a), b ^ Lanes::swap_halves(b));
    }
    // The sum divided by x^128, in the field.
    [[nodiscard]] SPINDRIFT_TARGET Vector reduced() const {
      return high ^ fold(crossed ^ low ^ high ^ fold(low));
    }
  };

  // Divides by x^64, modulo x^128 + x^127 + x^126 + x^121 + 1.
  SPINDRIFT_TARGET static Vector fold(Vector value) {
    const Vector middle_terms = Lanes::broadcast(_mm_set1_epi64x(static_cast<long long>(0xc200000000000000)));
    return Lanes::swap_halves(value) ^ Lanes::template multiply<kLowHalves>(value, middle_terms);
  }

  SPINDRIFT_TARGET static Vector dot(Vector a, Vector b) {
    Products product;
    product.add(a, b);
    return product.reduced();
  }

  SPINDRIFT_TARGET static Vector load_block(const std::uint8_t* from) {
    return Lanes::widen(Memory::template load<Vector128>(from));
  }

  // Takes 1 to kHashPowers blocks with one reduction. The first vector goes last, since it alone has to wait
  // for the batch before.
  SPINDRIFT_TARGET static Vector128 absorb(const HashPowers& powers, Vector128 sum, ByteView blocks) {
    const std::uint8_t* const data = blocks.data();
    const std::uint8_t* const factors = powers.expose().last(blocks.size()).data();
    if (blocks.size() < sizeof(Vector)) {
      return Lanes::first(dot(load_block(data) ^ Lanes::widen(sum), load_block(factors)));
    }
    Products products;
    std::size_t at = sizeof(Vector);
    for (; at + sizeof(Vector) <= blocks.size(); at += sizeof(Vector)) {
      products.add(Memory::load(data + at), Memory::load(factors + at));
    }
    if (at < blocks.size()) products.add(load_block(data + at), load_block(factors + at));
    products.add(Memory::load(data) ^ Lanes::widen(sum), Memory::load(factors));
    return Lanes::sum(products.reduced());
  }
};

template <class Lanes>
constexpr Kernels x86_kernels() {
  return {.expand_key = X86Aes<Lanes>::expand_key,
          .encrypt = X86Aes<Lanes>::encrypt,
          .decrypt = X86Aes<Lanes>::decrypt,
          .xctr = X86Aes<Lanes>::xctr,
          .expand_hash_key = X86Polyval<Lanes>::expand_hash_key,
          .polyval = X86Polyval<Lanes>::update};
}

}  // namespace spindrift
