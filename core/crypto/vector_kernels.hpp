#pragma once

#include <algorithm>

#include "core/crypto/kernels.hpp"

// XCTR and POLYVAL, written once for every instruction set and register width. The includer defines
// SPINDRIFT_TARGET, the attribute that enables its instructions, and a `Lanes` type in an unnamed namespace,
// which keeps each back end's code out of the others' reach at link time. A lane holds one block, and
// `Lanes` provides:
//   Vector, kCount           the register type, and its number of lanes
//   One                      the same for a single lane, which also has expand_key() and decrypt()
//   load, store              the first `blocks` lanes, and no other memory; the other lanes load as 0
//   broadcast, widen         a block in every lane; a block in the first lane and zeros in the rest
//   sum                      the XOR of all lanes
//   indices                  0, 1, ... in the low halves of the lanes
//   aes_step                 what AES does with the round key of that number, from 0 to kAesRounds
//   multiply_low, _high      the carry-less product of the low, or the high, 64-bit halves
//   multiply_across          without Karatsuba: the first's low half by the second's high half
//   swap_halves              exchanges the 64-bit halves of each lane
#define SPINDRIFT_INLINE [[gnu::always_inline]] SPINDRIFT_TARGET

namespace spindrift {

// As __m128i, without the aliasing attribute that templates would drop with a warning.
using Vector128 [[gnu::vector_size(16)]] = long long;

inline constexpr std::array<int, kAesRounds> kAesRoundConstants{1,    2,    4,    8,    0x10,
                                                                0x20, 0x40, 0x80, 0x1b, 0x36};

template <class Lanes>
inline constexpr bool kUsesKaratsuba = true;

// A sum of POLYVAL's 256-bit products, as three terms.
template <class Lanes>
class Products {
  using Vector = typename Lanes::Vector;

 public:
  SPINDRIFT_INLINE void add(Vector a, Vector b) {
    low_ ^= Lanes::multiply_low(a, b);
    high_ ^= Lanes::multiply_high(a, b);
    if constexpr (kUsesKaratsuba<Lanes>) {
      crossed_ ^= Lanes::multiply_low(a ^ Lanes::swap_halves(a), b ^ Lanes::swap_halves(b));
    } else {
      crossed_ ^= Lanes::multiply_across(a, b) ^ Lanes::multiply_across(b, a);
    }
  }
  // The sum divided by x^128, in the field.
  [[nodiscard]] SPINDRIFT_INLINE Vector reduced() const {
    const Vector middle = kUsesKaratsuba<Lanes> ? crossed_ ^ low_ ^ high_ : crossed_;
    return high_ ^ fold(middle ^ fold(low_));
  }
  SPINDRIFT_INLINE static Vector dot(Vector a, Vector b) {
    Products product;
    product.add(a, b);
    return product.reduced();
  }

 private:
  // Divides by x^64, modulo x^128 + x^127 + x^126 + x^121 + 1.
  SPINDRIFT_INLINE static Vector fold(Vector value) {
    const Vector middle_terms = Vector{} + static_cast<long long>(0xc200000000000000);
    return Lanes::swap_halves(value) ^ Lanes::multiply_low(value, middle_terms);
  }

  Vector low_{};
  Vector crossed_{};
  Vector high_{};
};

template <class Lanes>
class VectorKernels {
  using Vector = typename Lanes::Vector;
  using One = typename Lanes::One;

 public:
  static constexpr Kernels table() {
    return {One::expand_key, encrypt, One::decrypt, xctr, expand_hash_key, polyval, xctr_polyval};
  }

 private:
  // Data goes through the registers a piece at a time, and POLYVAL reduces once for each piece.
  static constexpr std::size_t kMostVectors = std::min<std::size_t>(8, kHashPowers / Lanes::kCount);
  static constexpr std::size_t kMostBlocks = kMostVectors * Lanes::kCount;
  static constexpr std::size_t kPieceSize = kMostBlocks * kBlockSize;

  // Blocks in N vectors, of which only the last may have empty lanes.
  template <std::size_t N>
  struct Piece {
    SPINDRIFT_INLINE Vector load(const std::uint8_t* from, std::size_t i) const {
      return Lanes::load(from + i * sizeof(Vector), lanes_of(i));
    }
    SPINDRIFT_INLINE void store(std::uint8_t* to, std::size_t i, Vector value) const {
      Lanes::store(to + i * sizeof(Vector), value, lanes_of(i));
    }
    [[nodiscard]] SPINDRIFT_INLINE std::size_t lanes_of(std::size_t i) const {
      return i + 1 < N ? Lanes::kCount : blocks - i * Lanes::kCount;
    }

    std::size_t blocks;
  };

  // HashPowers holds h^16 down to h^1, so n blocks in a row line up with its last n entries.
  struct Hash {
    template <std::size_t N>
    SPINDRIFT_INLINE void take(Piece<N> piece, const std::uint8_t* data) {
#pragma GCC unroll 8
      for (std::size_t step = 0; step < N; ++step) take_step(step, piece, data);
    }

    // One vector in each of N steps. The first vector goes last, since it alone waits for the piece before.
    template <std::size_t N>
    SPINDRIFT_INLINE void take_step(std::size_t step, Piece<N> piece, const std::uint8_t* data) {
      const std::uint8_t* factors = powers.expose().data() + (kHashPowers - piece.blocks) * kBlockSize;
      if (step + 1 < N) {
        products.add(piece.load(data, step + 1), piece.load(factors, step + 1));
      } else if (step + 1 == N) {
        products.add(piece.load(data, 0) ^ Lanes::widen(sum), piece.load(factors, 0));
        sum = Lanes::sum(products.reduced());
        products = {};
      }
    }

    const HashPowers& powers;
    Vector128 sum;
    Products<Lanes> products{};
  };

  class Keystream {
   public:
    // Given a hash, it also hashes the full piece that lies before each of its own, a step with each step of
    // AES. The two run on different units, so together they take less time than apart.
    SPINDRIFT_INLINE Keystream(const RoundKeys& keys, const Block& nonce, std::uint64_t counter,
                               Hash* hash = nullptr)
        : nonce_{Lanes::broadcast(One::load(nonce.data()))},
          counters_{in_low_halves(counter) + Lanes::indices()},
          keys_{keys.expose().data()},
          hash_{hash} {}

    template <std::size_t N>
    SPINDRIFT_INLINE void take(Piece<N> piece, std::uint8_t* data) {
      std::array<Vector, N> states;
      for (Vector& state : states) {
        state = nonce_ ^ counters_;
        counters_ += in_low_halves(Lanes::kCount);
      }
#pragma GCC unroll 11
      for (std::size_t step = 0; step <= kAesRounds; ++step) {
        const Vector key = Lanes::broadcast(One::load(keys_ + step * kBlockSize));
        for (Vector& state : states) state = Lanes::aes_step(step, state, key);
        if (hash_ != nullptr && step >= kFirstHashStep)
          hash_->take_step(step - kFirstHashStep, Piece<kMostVectors>{kMostBlocks}, data - kPieceSize);
      }
      for (std::size_t i = 0; i < N; ++i) piece.store(data, i, states[i] ^ piece.load(data, i));
    }

   private:
    static constexpr std::size_t kFirstHashStep = 2;

    SPINDRIFT_INLINE static Vector in_low_halves(std::uint64_t value) {
      return Lanes::broadcast(Vector128{static_cast<long long>(value), 0});
    }

    Vector nonce_;
    Vector counters_;
    const std::uint8_t* keys_;
    Hash* hash_;
  };

  template <class Work, class Byte>
  SPINDRIFT_INLINE static void feed(Work& work, std::span<Byte> whole_blocks) {
    Byte* data = whole_blocks.data();
    std::size_t blocks = whole_blocks.size() / kBlockSize;
    for (; blocks >= kMostBlocks; blocks -= kMostBlocks, data += kPieceSize) {
      work.take(Piece<kMostVectors>{kMostBlocks}, data);
    }
    feed_rest<kMostVectors>(work, data, blocks);
  }

  // In as few vectors as will hold it.
  template <std::size_t N, class Work, class Byte>
  SPINDRIFT_INLINE static void feed_rest(Work& work, Byte* data, std::size_t blocks) {
    if (blocks > (N - 1) * Lanes::kCount) {
      work.take(Piece<N>{blocks}, data);
    } else if constexpr (N > 1) {
      feed_rest<N - 1>(work, data, blocks);
    }
  }

  SPINDRIFT_TARGET static void encrypt(const RoundKeys& keys, const Block& in, Block& out) {
    Vector128 state = One::load(in.data());
#pragma GCC unroll 11
    for (std::size_t step = 0; step <= kAesRounds; ++step) {
      state = One::aes_step(step, state, One::load(keys.expose().data() + step * kBlockSize));
    }
    One::store(out.data(), state);
  }

  SPINDRIFT_TARGET static void xctr(const RoundKeys& keys, const Block& nonce, std::uint64_t counter,
                                    MutableBytes whole_blocks) {
    Keystream keystream{keys, nonce, counter};
    feed(keystream, whole_blocks);
  }

  // Each step multiplies all the known powers by the highest, so only four products wait for one another.
  SPINDRIFT_TARGET static void expand_hash_key(KeyView key, HashPowers& powers) {
    std::uint8_t* const end = powers.writable().data() + powers.writable().size();
    One::store(end - kBlockSize, One::load(key.data()));
#pragma GCC unroll 4
    for (std::size_t known = 1; known < kMostBlocks; known *= 2) {
      if (known < Lanes::kCount) {
        double_powers<One>(end - known * kBlockSize, known);
      } else {
        double_powers<Lanes>(end - known * kBlockSize, known);
      }
    }
  }

  template <class Width>
  SPINDRIFT_INLINE static void double_powers(std::uint8_t* highest, std::size_t known) {
    const auto factor = Width::broadcast(One::load(highest));
    for (std::size_t i = 0; i < known; i += Width::kCount) {
      const std::uint8_t* power = highest + i * kBlockSize;
      const auto product = Products<Width>::dot(factor, Width::load(power, Width::kCount));
      Width::store(highest - (known - i) * kBlockSize, product, Width::kCount);
    }
  }

  SPINDRIFT_TARGET static void polyval(const HashPowers& powers, Block& accumulator, ByteView whole_blocks) {
    Hash hash{powers, One::load(accumulator.data())};
    feed(hash, whole_blocks);
    One::store(accumulator.data(), hash.sum);
  }

  SPINDRIFT_TARGET static void xctr_polyval(const RoundKeys& keys, const Block& nonce,
                                            const HashPowers& powers, Block& accumulator,
                                            MutableBytes whole_blocks) {
    const std::size_t first_size = std::min(whole_blocks.size(), kPieceSize);
    Keystream alone{keys, nonce, 0};
    feed(alone, whole_blocks.first(first_size));
    // Adding the first block to the sum cancels it.
    Hash hash{powers, One::load(accumulator.data()) ^ One::load(whole_blocks.data())};
    Keystream together{keys, nonce, kMostBlocks, &hash};
    feed(together, whole_blocks.subspan(first_size));
    feed(hash, whole_blocks.last((whole_blocks.size() - 1) % kPieceSize + 1));
    One::store(accumulator.data(), hash.sum);
  }
};

}  // namespace spindrift
