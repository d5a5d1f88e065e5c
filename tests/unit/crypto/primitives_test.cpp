#include <openssl/evp.h>
#include <sodium.h>

#include <concepts>
#include <memory>

#include "core/crypto/chacha_random.hpp"
#include "core/crypto/hash.hpp"
#include "core/crypto/signing.hpp"
#include "core/crypto/x25519.hpp"
#include "tests/unit/crypto/support.hpp"

namespace spindrift {
namespace {

static_assert(!std::equality_comparable<DhSecret>);
static_assert(!std::is_convertible_v<SharedSecret, DhSecret>);

TEST(Secret, IsWipedOnDestruction) {
  ChaChaRandom random{1};
  ByteArray<sizeof(DhSecret)> storage{};
  auto* secret = new (storage.data()) DhSecret{DhSecret::generate(random)};
  EXPECT_FALSE(secret->equals(DhSecret{}));
  std::destroy_at(secret);
  EXPECT_EQ(sodium_is_zero(storage.data(), storage.size()), 1);
}

TEST(Secret, ComparisonSeesEveryByteAndTheLength) {
  for (std::size_t size = 0; size <= 33; ++size) {
    const Bytes bytes(size, 7);
    EXPECT_TRUE(equal_secret(bytes, bytes));
    EXPECT_FALSE(equal_secret(bytes, Bytes(size + 1, 7)));
    for (std::size_t i = 0; i < size; ++i) {
      Bytes other = bytes;
      other[i] ^= 0x80U;
      EXPECT_FALSE(equal_secret(bytes, other));
    }
  }
}

TEST(ChaChaRandom, IsChaCha20WithTheKeyReplacedAtEachRefill) {
  ChaChaRandom random{0x0102};
  ByteArray<32> key{0, 0, 0, 0, 0, 0, 1, 2};
  Bytes expected;
  for (int refill = 0; refill < 3; ++refill) {
    ByteArray<2048> stream{};
    ASSERT_EQ(crypto_stream_chacha20(stream.data(), stream.size(), ByteArray<8>{}.data(), key.data()), 0);
    key = to_array(std::span{stream}.first<32>());
    append(expected, ByteView{stream}.subspan(32));
  }
  Bytes drawn(expected.size());
  MutableBytes rest = drawn;
  for (std::size_t size = 0; size < 50; ++size) {
    random.fill(rest.first(size));
    rest = rest.subspan(size);
  }
  random.fill(rest);
  EXPECT_EQ(drawn, expected);
}

TEST(ChaChaRandom, SystemSeedsDiffer) { EXPECT_NE(ChaChaRandom{}.array<32>(), ChaChaRandom{}.array<32>()); }

TEST(Derive, IsBlake2bOverTheFramedInput) {
  const Bytes framed{2, 'h', 'i', 0, 0, 0, 1, 'a', 0, 0, 0, 0, 0, 0, 0, 2, 'b', 'c'};
  ByteArray<64> expected{};
  ASSERT_EQ(EVP_Digest(framed.data(), framed.size(), expected.data(), nullptr, EVP_blake2b512(), nullptr), 1);
  ByteArray<64> derived{};
  derive("hi", {bytes_of("a"), {}, bytes_of("bc")}, derived);
  EXPECT_EQ(derived, expected);
}

TEST(Derive, SeparatesLabelsPartsAndSizes) {
  const Digest base = digest("x", {bytes_of("ab"), bytes_of("c")});
  EXPECT_NE(base, digest("y", {bytes_of("ab"), bytes_of("c")}));
  EXPECT_NE(base, digest("x", {bytes_of("a"), bytes_of("bc")}));
  ByteArray<16> shorter{};
  derive("x", {bytes_of("ab"), bytes_of("c")}, shorter);
  EXPECT_NE(shorter, to_array(std::span{base}.first<16>()));
}

TEST(ShortHash, DependsOnKeyAndInput) {
  ChaChaRandom random{1};
  const ShortHash hash{random};
  EXPECT_EQ(hash(bytes_of("a")), ShortHash{hash}(bytes_of("a")));
  EXPECT_NE(hash(bytes_of("a")), hash({}));
  EXPECT_NE(hash(bytes_of("a")), ShortHash{random}(bytes_of("a")));
}

TEST(X25519, BothSidesAgreeWhateverTheTopBit) {
  ChaChaRandom random{1};
  const DhKeyPair alice = DhKeyPair::generate(random);
  DhKeyPair bob = DhKeyPair::generate(random);
  const SharedSecret shared = agree(bob.secret, alice.public_key).value();
  EXPECT_TRUE(shared.equals(agree(alice.secret, bob.public_key).value()));
  bob.public_key.back() ^= 0x80U;
  EXPECT_TRUE(shared.equals(agree(alice.secret, bob.public_key).value()));
  EXPECT_FALSE(shared.equals(agree(alice.secret, alice.public_key).value()));
}

TEST(X25519, RefusesPointsOfLowOrder) {
  ChaChaRandom random{1};
  const DhSecret secret = DhSecret::generate(random);
  const std::string rest_of_prime = std::string(60, 'f') + "7f";
  for (DhPublic point :
       {DhPublic{}, DhPublic{1}, array_from_hex<32>("ec" + rest_of_prime),
        array_from_hex<32>("ed" + rest_of_prime), array_from_hex<32>("ee" + rest_of_prime),
        array_from_hex<32>("e0eb7a7c3b41b8ae1656e3faf19fc46ada098deb9c32b1fd866205165f49b800"),
        array_from_hex<32>("5f9c95bca3508c24b1d0b1559c83ef5b04445cc4581c8e86d8224eddd09f1157")}) {
    EXPECT_FALSE(agree(secret, point));
    point.back() ^= 0x80U;
    EXPECT_FALSE(agree(secret, point));
  }
}

TEST(Signing, IsEd25519OverTheLabelAndMessage) {
  const SigningKey key{ByteArray<32>{1}};
  const Signature signature = key.sign("ab", bytes_of("c"));
  const Bytes framed{2, 'a', 'b', 'c'};
  EXPECT_EQ(
      crypto_sign_verify_detached(signature.data(), framed.data(), framed.size(), key.public_key().data()),
      0);
}

TEST(Signing, BindsKeyLabelAndMessage) {
  const SigningKey key{ByteArray<32>{1}};
  Signature signature = key.sign("ab", bytes_of("c"));
  EXPECT_TRUE(verify(key.public_key(), "ab", bytes_of("c"), signature));
  EXPECT_FALSE(verify(key.public_key(), "a", bytes_of("bc"), signature));
  EXPECT_FALSE(verify(key.public_key(), "ab", bytes_of("d"), signature));
  EXPECT_FALSE(verify(SigningKey{ByteArray<32>{2}}.public_key(), "ab", bytes_of("c"), signature));
  signature[0] ^= 1U;
  EXPECT_FALSE(verify(key.public_key(), "ab", bytes_of("c"), signature));
  // Under the neutral point as key, this would otherwise pass for any message.
  EXPECT_FALSE(verify(VerifyKey{1}, "ab", bytes_of("c"), Signature{1}));
}

}  // namespace
}  // namespace spindrift
