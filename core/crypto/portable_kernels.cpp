#include <openssl/evp.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "core/crypto/kernels.hpp"

// The back end for any processor. Expanded keys hold only the key itself, in their first block.
namespace spindrift {
namespace {

// Lends a key to this thread's OpenSSL context. EVP picks AES instructions or constant-time vector code
// where the processor has either; AES_encrypt() would always index tables by secrets.
class Ecb {
 public:
  enum Direction { kDecrypt = 0, kEncrypt = 1 };

  Ecb(const RoundKeys& keys, Direction direction) { set_key(keys.expose().data(), direction); }
  Ecb(const Ecb&) = delete;
  Ecb& operator=(const Ecb&) = delete;
  ~Ecb() { set_key(Block{}.data(), kEncrypt); }

  void apply(ByteView in, MutableBytes out) {
    if (EVP_Cipher(context_, out.data(), in.data(), static_cast<unsigned>(in.size())) <= 0) std::abort();
  }

 private:
  using Context = std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)>;

  static Context make_context() {
    Context context{EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free};
    if (!context || EVP_EncryptInit_ex(context.get(), EVP_aes_128_ecb(), nullptr, nullptr, nullptr) != 1) {
      std::abort();
    }
    return context;
  }
  static EVP_CIPHER_CTX* thread_context() {
    thread_local const Context context = make_context();
    return context.get();
  }
  void set_key(const std::uint8_t* key, Direction direction) {
    if (EVP_CipherInit_ex(context_, nullptr, nullptr, key, nullptr, direction) != 1) std::abort();
  }

  EVP_CIPHER_CTX* context_ = thread_context();
};

void expand_key(KeyView key, RoundKeys& keys) { copy_bytes(key, keys.writable()); }

void encrypt(const RoundKeys& keys, const Block& in, Block& out) { Ecb{keys, Ecb::kEncrypt}.apply(in, out); }

void decrypt(const RoundKeys& keys, const Block& in, Block& out) { Ecb{keys, Ecb::kDecrypt}.apply(in, out); }

void xctr(const RoundKeys& keys, const Block& nonce, std::uint64_t counter, MutableBytes data) {
  constexpr std::size_t kBatchSize = 32 * kBlockSize;
  Ecb ecb{keys, Ecb::kEncrypt};
  Secret<struct KeystreamPurpose, kBatchSize> buffer;
  const MutableBytes keystream = buffer.writable();
  while (!data.empty()) {
    const std::size_t size = std::min(data.size(), kBatchSize);
    for (std::size_t filled = 0; filled < size; filled += kBlockSize) {
      Block input = little_endian_block(counter++);
      xor_into(input, nonce);
      copy_bytes(input, keystream.subspan(filled));
    }
    ecb.apply(keystream.first(size), keystream);
    for (std::size_t i = 0; i < size; ++i) data[i] ^= keystream[i];
    data = data.subspan(size);
  }
}

// A polynomial over GF(2) of degree under 128.
struct Polynomial {
  std::uint64_t low = 0;
  std::uint64_t high = 0;

  Polynomial operator^(const Polynomial& other) const { return {low ^ other.low, high ^ other.high}; }
};

Polynomial load(ByteView block) {
  Polynomial value;
  for (std::size_t i = 0; i < 8; ++i) {
    value.low |= std::uint64_t{block[i]} << (8 * i);
    value.high |= std::uint64_t{block[8 + i]} << (8 * i);
  }
  return value;
}

// A carry-less product from integer products, with no branch or table. Each factor keeps every fourth bit,
// so a column sums at most eight ones and its carries stay in the gap above it.
std::uint64_t multiply32(std::uint32_t a, std::uint32_t b) {
  constexpr std::uint64_t kEveryFourth = 0x1111111111111111;
  std::uint64_t product = 0;
  for (unsigned column = 0; column < 4; ++column) {
    std::uint64_t sum = 0;
    for (unsigned i = 0; i < 4; ++i) sum ^= (a & kEveryFourth << i) * (b & kEveryFourth << (column - i) % 4);
    product |= sum & kEveryFourth << column;
  }
  return product;
}

Polynomial multiply64(std::uint64_t a, std::uint64_t b) {
  const auto bottom = [](std::uint64_t word) { return static_cast<std::uint32_t>(word); };
  const auto top = [](std::uint64_t word) { return static_cast<std::uint32_t>(word >> 32U); };
  const std::uint64_t low = multiply32(bottom(a), bottom(b));
  const std::uint64_t high = multiply32(top(a), top(b));
  const std::uint64_t middle = multiply32(bottom(a) ^ top(a), bottom(b) ^ top(b)) ^ low ^ high;
  return {low ^ middle << 32U, high ^ middle >> 32U};
}

// Divides by x^64, modulo x^128 + x^127 + x^126 + x^121 + 1.
Polynomial fold(const Polynomial& value) {
  const std::uint64_t word = value.low;
  return {value.high ^ word << 63U ^ word << 62U ^ word << 57U, word ^ word >> 1U ^ word >> 2U ^ word >> 7U};
}

// POLYVAL's product, a * b / x^128.
Polynomial dot(const Polynomial& a, const Polynomial& b) {
  const Polynomial low = multiply64(a.low, b.low);
  const Polynomial high = multiply64(a.high, b.high);
  const Polynomial middle = multiply64(a.low ^ a.high, b.low ^ b.high) ^ low ^ high;
  return high ^ fold(middle ^ fold(low));
}

void expand_hash_key(KeyView key, HashPowers& powers) { copy_bytes(key, powers.writable()); }

void polyval(const HashPowers& powers, Block& accumulator, ByteView whole_blocks) {
  const Polynomial key = load(powers.expose());
  Polynomial sum = load(accumulator);
  for (std::size_t at = 0; at < whole_blocks.size(); at += kBlockSize) {
    sum = dot(sum ^ load(whole_blocks.subspan(at, kBlockSize)), key);
  }
  accumulator = little_endian_block(sum.low, sum.high);
}

void xctr_polyval(const RoundKeys& keys, const Block& nonce, const HashPowers& powers, Block& accumulator,
                  MutableBytes whole_blocks) {
  xctr(keys, nonce, 0, whole_blocks);
  polyval(powers, accumulator, Block{});
  polyval(powers, accumulator, whole_blocks.subspan(kBlockSize));
}

}  // namespace

const Kernels* portable_kernels() {
  static constexpr Kernels kKernels{expand_key,      encrypt, decrypt,     xctr,
                                    expand_hash_key, polyval, xctr_polyval};
  return &kKernels;
}

}  // namespace spindrift
