#include <openssl/evp.h>

#include <algorithm>
#include <bitset>
#include <fstream>
#include <sstream>

#include "core/crypto/chacha_random.hpp"
#include "core/crypto/hctr2.hpp"
#include "tests/unit/crypto/support.hpp"

namespace spindrift {
namespace {

// Past two whole batches of the widest back end, so every kind of tail follows a batch.
constexpr std::size_t kEveryLength = 800;

Block openssl_aes(const Block& key, const Block& in) {
  EVP_CIPHER_CTX* context = EVP_CIPHER_CTX_new();
  Block out{};
  int size = 0;
  EXPECT_EQ(EVP_EncryptInit_ex(context, EVP_aes_128_ecb(), nullptr, key.data(), nullptr), 1);
  EXPECT_EQ(EVP_EncryptUpdate(context, out.data(), &size, in.data(), kBlockSize), 1);
  EVP_CIPHER_CTX_free(context);
  return out;
}

Bytes model_keystream(const Block& key, const Block& nonce, std::uint64_t counter, std::size_t size) {
  Bytes stream;
  for (; stream.size() < size; ++counter) {
    Block input = nonce;
    for (std::size_t i = 0; i < 8; ++i) input[i] ^= static_cast<std::uint8_t>(counter >> (8 * i));
    append(stream, openssl_aes(key, input));
  }
  return stream;
}

using Bits = std::bitset<129>;

Bits bits_of(ByteView block) {
  Bits bits;
  for (std::size_t i = 0; i < 128; ++i) bits[i] = (block[i / 8] >> (i % 8) & 1) != 0;
  return bits;
}

// a * b / x^128, a bit at a time.
Bits model_dot(const Bits& a, const Bits& b) {
  const Bits modulus = Bits{}.set(128).set(127).set(126).set(121).set(0);
  Bits product;
  for (std::size_t i = 0; i < 128; ++i) {
    if (a[i]) product ^= b;
    if (product[0]) product ^= modulus;
    product >>= 1;
  }
  return product;
}

std::vector<std::vector<std::string>> read_cases(const std::filesystem::path& path) {
  std::vector<std::vector<std::string>> cases;
  std::ifstream file{path};
  for (std::string line; std::getline(file, line);) {
    if (line.empty() || line.starts_with('#')) continue;
    std::istringstream fields{line};
    cases.emplace_back();
    for (std::string field; fields >> field;) cases.back().push_back(field);
  }
  EXPECT_FALSE(cases.empty());
  return cases;
}

class Cipher : public testing::TestWithParam<CipherBackend> {
 protected:
  Bytes random_bytes(std::size_t size) {
    Bytes bytes(size);
    random_.fill(bytes);
    return bytes;
  }
  Block random_block() { return random_.array<kBlockSize>(); }

  ChaChaRandom random_{1};
};

INSTANTIATE_TEST_SUITE_P(Backends, Cipher, testing::ValuesIn(available_backends()),
                         [](const auto& test) { return std::string{name_of(test.param)}; });

TEST(Backend, PortableIsAlwaysThereAndTheBestIsLast) {
  EXPECT_EQ(available_backends().front(), CipherBackend::kPortable);
  EXPECT_EQ(available_backends().back(), best_backend());
}

TEST_P(Cipher, AesAgreesWithOpenSsl) {
  for (int i = 0; i < 200; ++i) {
    const Block key = random_block();
    const Block plain = random_block();
    const Block expected = openssl_aes(key, plain);
    ASSERT_EQ(Aes128(key, GetParam()).encrypt(plain), expected);
    ASSERT_EQ(Aes128Inverse(key, GetParam()).decrypt(expected), plain);
  }
}

TEST_P(Cipher, XctrMatchesTheModelAndStaysInBoundsAtEveryLength) {
  for (const std::uint32_t counter : {0U, 1U, 250U, UINT32_MAX - 4}) {
    const Block key = random_block();
    const Block nonce = random_block();
    const Aes128 aes{key, GetParam()};
    const Bytes stream = model_keystream(key, nonce, counter, kEveryLength);
    for (std::size_t size = 0; size <= kEveryLength; ++size) {
      const std::size_t offset = random_.below(32);
      Bytes buffer = random_bytes(offset + size + 32);
      Bytes expected = buffer;
      for (std::size_t i = 0; i < size; ++i) expected[offset + i] ^= stream[i];
      aes.xctr(nonce, MutableBytes{buffer}.subspan(offset, size), counter);
      ASSERT_EQ(buffer, expected) << size << " bytes from counter " << counter;
    }
  }
}

TEST_P(Cipher, PolyvalMatchesTheModelAtEveryLengthAndSplit) {
  const Block key = random_block();
  const Polyval polyval{key, GetParam()};
  Bytes message;
  Bits expected;
  while (message.size() <= kEveryLength) {
    for (std::size_t split = 0; split <= message.size(); split += kBlockSize) {
      Block hash{};
      polyval.update(hash, ByteView{message}.first(split));
      polyval.update(hash, ByteView{message}.subspan(split));
      ASSERT_EQ(bits_of(hash), expected) << message.size() << " bytes split at " << split;
    }
    const Block block = random_block();
    append(message, block);
    expected = model_dot(expected ^ bits_of(block), bits_of(key));
  }
}

// All ones make the most carries in the portable multiplication.
TEST_P(Cipher, PolyvalMultipliesDenseValues) {
  for (const std::size_t ones : {4, 8, 12, 16}) {
    Block dense{};
    std::fill_n(dense.begin(), ones, 0xff);
    Block hash{};
    Polyval{dense, GetParam()}.update(hash, dense);
    EXPECT_EQ(bits_of(hash), model_dot(bits_of(dense), bits_of(dense)));
  }
}

// The definition, from parts that the tests above check.
Bytes model_hctr2(const Block& key, const Bytes& tweak, const Bytes& plain) {
  const Polyval polyval{openssl_aes(key, Block{}), CipherBackend::kPortable};
  const auto hash = [&](ByteView bulk) {
    const bool partial = bulk.size() % kBlockSize != 0;
    Bytes input = to_bytes(little_endian_block(16 * tweak.size() + (partial ? 3 : 2)));
    append(input, tweak);
    while (input.size() % kBlockSize != 0) input.push_back(0);
    append(input, bulk);
    if (partial) input.push_back(1);
    while (input.size() % kBlockSize != 0) input.push_back(0);
    Block sum{};
    polyval.update(sum, input);
    return sum;
  };
  Bytes text = plain;
  const MutableBytes bulk = MutableBytes{text}.subspan(kBlockSize);
  Block mm = hash(bulk);
  xor_into(mm, to_array(ByteView{plain}.first<kBlockSize>()));
  Block uu = openssl_aes(key, mm);
  Block nonce = openssl_aes(key, Block{1});
  xor_into(nonce, mm);
  xor_into(nonce, uu);
  Aes128{key, CipherBackend::kPortable}.xctr(nonce, bulk);
  xor_into(uu, hash(bulk));
  copy_bytes(uu, text);
  return text;
}

TEST_P(Cipher, Hctr2MatchesTheModelAndInvertsAtEveryLength) {
  for (std::size_t size = kBlockSize; size <= 1424; ++size) {
    const Block key = random_block();
    const Bytes tweak = random_bytes(random_.below(50));
    const Bytes plain = random_bytes(size);
    const Hctr2 cipher{key, GetParam()};
    Bytes text = plain;
    cipher.encrypt(tweak, text);
    ASSERT_EQ(text, model_hctr2(key, tweak, plain)) << size << " bytes";
    cipher.decrypt(tweak, text);
    ASSERT_EQ(text, plain) << size << " bytes";
  }
}

TEST_P(Cipher, Hctr2GarblesEveryBlockAfterAnyMark) {
  const Hctr2 cipher{random_block(), GetParam()};
  const Bytes plain = random_bytes(256);
  for (std::size_t mark = 0; mark < plain.size(); ++mark) {
    Bytes text = plain;
    cipher.encrypt({}, text);
    text[mark] ^= 1U;
    cipher.decrypt({}, text);
    for (std::size_t at = 0; at < text.size(); at += kBlockSize) {
      ASSERT_NE(std::memcmp(&text[at], &plain[at], kBlockSize), 0);
    }
  }
}

TEST_P(Cipher, Hctr2JobsMatchTheModel) {
  std::vector<Hctr2> ciphers;
  std::vector<Bytes> texts;
  std::vector<Bytes> expected;
  const Bytes tweak = random_bytes(kBlockSize);
  while (texts.size() < 19) {
    const Block key = random_block();
    ciphers.emplace_back(key, GetParam());
    texts.push_back(random_bytes(kBlockSize + random_.below(600)));
    expected.push_back(model_hctr2(key, tweak, texts.back()));
  }
  const std::vector<Bytes> plain = texts;
  std::vector<Hctr2::Job> jobs;
  for (std::size_t i = 0; i < texts.size(); ++i) jobs.push_back({&ciphers[i], tweak, texts[i]});
  Hctr2::transform(Hctr2::Direction::kEncrypt, jobs);
  EXPECT_EQ(texts, expected);
  Hctr2::transform(Hctr2::Direction::kDecrypt, jobs);
  EXPECT_EQ(texts, plain);
}

TEST_P(Cipher, ACopyOutlivesItsOriginal) {
  const Bytes plain = random_bytes(100);
  Bytes text = plain;
  Hctr2 copy{random_block(), GetParam()};
  {
    const Hctr2 original{random_block(), GetParam()};
    original.encrypt({}, text);
    copy = original;
  }
  copy.decrypt({}, text);
  EXPECT_EQ(text, plain);
}

TEST_P(Cipher, PolyvalMatchesPublishedVectors) {
  const auto path = vector_file("polyval.txt");
  if (!std::filesystem::exists(path)) GTEST_SKIP() << "no vectors at " << path;
  for (const auto& fields : read_cases(path)) {
    Block hash{};
    Polyval{array_from_hex<16>(fields.at(0)), GetParam()}.update(hash, from_hex(fields.at(1)));
    ASSERT_EQ(hash, array_from_hex<16>(fields.at(2)));
  }
}

TEST_P(Cipher, Hctr2MatchesPublishedVectors) {
  const auto path = vector_file("hctr2-aes128.txt");
  if (!std::filesystem::exists(path)) GTEST_SKIP() << "no vectors at " << path;
  for (const auto& fields : read_cases(path)) {
    const Hctr2 cipher{array_from_hex<16>(fields.at(0)), GetParam()};
    const Bytes tweak = from_hex(fields.at(1));
    Bytes text = from_hex(fields.at(2));
    cipher.encrypt(tweak, text);
    ASSERT_EQ(text, from_hex(fields.at(3)));
    cipher.decrypt(tweak, text);
    ASSERT_EQ(text, from_hex(fields.at(2)));
  }
}

TEST(CipherDeathTest, ImpossibleLengthsStopTheProgram) {
  ByteArray<15> bytes{};
  Block hash{};
  EXPECT_DEATH(Hctr2{Block{}}.encrypt({}, bytes), "");
  EXPECT_DEATH(Polyval{Block{}}.update(hash, bytes), "");
}

}  // namespace
}  // namespace spindrift
