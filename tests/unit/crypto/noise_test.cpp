#include "core/crypto/noise.hpp"

#include <sodium.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "core/crypto/chacha_random.hpp"
#include "tests/unit/crypto/support.hpp"

namespace spindrift {
namespace {

Bytes sealed(const CipherKey& key, std::uint64_t nonce, ByteView ad, Bytes text) {
  text.resize(text.size() + kTagSize);
  key.seal(nonce, ad, text);
  return text;
}

TEST(CipherKey, OpensOnlyWhatWasSealedAndKeepsTheBufferOtherwise) {
  const CipherKey key{ByteArray<32>{1}};
  for (const std::size_t size : {0, 1, 64, 912}) {
    const Bytes plain(size, 7);
    const Bytes original = sealed(key, 5, bytes_of("ad"), plain);
    Bytes text = original;
    EXPECT_FALSE(key.open(6, bytes_of("ad"), text));
    EXPECT_FALSE(key.open(5, {}, text));
    EXPECT_FALSE(key.rekeyed().open(5, bytes_of("ad"), text));
    EXPECT_FALSE(key.open(5, bytes_of("ad"), MutableBytes{text}.first(kTagSize - 1)));
    for (std::uint8_t& byte : text) {
      byte ^= 1U;
      EXPECT_FALSE(key.open(5, bytes_of("ad"), text));
      byte ^= 1U;
    }
    ASSERT_EQ(text, original);
    ASSERT_TRUE(key.open(5, bytes_of("ad"), text));
    EXPECT_EQ(to_bytes(ByteView{text}.first(size)), plain);
  }
}

TEST(CipherKey, RekeyIsTheKeystreamOfTheLastNonce) {
  const CipherKey key{ByteArray<32>{1}};
  const auto nonce = array_from_hex<12>("00000000ffffffffffffffff");
  ByteArray<96> stream{};
  ASSERT_EQ(crypto_stream_chacha20_ietf(stream.data(), stream.size(), nonce.data(), key.expose().data()), 0);
  EXPECT_TRUE(equal_secret(key.rekeyed().expose(), ByteView{stream}.last(32)));
}

class Noise : public testing::TestWithParam<NoisePattern> {
 protected:
  static bool is_ik() { return GetParam() == NoisePattern::kIK; }
  [[nodiscard]] Handshake initiator_to(const DhPublic& key) const {
    return Handshake::initiator(bytes_of("prologue"), key, is_ik() ? &client_ : nullptr);
  }

  ChaChaRandom random_{1};
  DhKeyPair client_ = DhKeyPair::generate(random_);
  DhKeyPair server_ = DhKeyPair::generate(random_);
  Handshake initiator_ = initiator_to(server_.public_key);
  Handshake responder_ = Handshake::responder(GetParam(), bytes_of("prologue"), server_);
  Bytes payload_{1, 2, 3};
};

INSTANTIATE_TEST_SUITE_P(Patterns, Noise, testing::Values(NoisePattern::kNK, NoisePattern::kIK),
                         [](const auto& test) { return test.param == NoisePattern::kNK ? "NK" : "IK"; });

TEST_P(Noise, EndsWithMatchingKeys) {
  const Bytes first = initiator_.write(payload_, random_).value();
  EXPECT_EQ(first.size(), payload_.size() + (is_ik() ? kIkOverhead : kNkOverhead));
  EXPECT_EQ(responder_.read(first), payload_);
  EXPECT_EQ(responder_.remote_static(), is_ik() ? client_.public_key : DhPublic{});
  const Bytes reply = responder_.write({}, random_).value();
  EXPECT_EQ(reply.size(), kNkOverhead);
  EXPECT_FALSE(initiator_.finished());
  EXPECT_EQ(initiator_.read(reply), Bytes{});
  ASSERT_TRUE(initiator_.finished() && responder_.finished());

  const TransportKeys ours = initiator_.split();
  const TransportKeys theirs = responder_.split();
  EXPECT_TRUE(equal_secret(ours.send.expose(), theirs.receive.expose()));
  EXPECT_TRUE(equal_secret(ours.receive.expose(), theirs.send.expose()));
  EXPECT_FALSE(equal_secret(ours.send.expose(), ours.receive.expose()));
  EXPECT_EQ(ours.handshake_hash, theirs.handshake_hash);
}

void expect_damage_is_refused(Handshake& reader, const Bytes& message) {
  const DhPublic known = reader.remote_static();
  for (std::size_t i = 0; i < message.size(); ++i) {
    Bytes damaged = message;
    damaged[i] ^= 0x80U;
    EXPECT_FALSE(reader.read(damaged)) << "changed byte " << i;
    EXPECT_FALSE(reader.read(ByteView{message}.first(i))) << "cut at " << i;
  }
  Bytes low_order = message;
  copy_bytes(DhPublic{}, low_order);
  EXPECT_FALSE(reader.read(low_order));
  EXPECT_EQ(reader.remote_static(), known);
}

TEST_P(Noise, FailedReadsDoNoHarm) {
  const Bytes first = initiator_.write(payload_, random_).value();
  expect_damage_is_refused(responder_, first);
  ASSERT_EQ(responder_.read(first), payload_);
  const Bytes reply = responder_.write(payload_, random_).value();
  expect_damage_is_refused(initiator_, reply);
  ASSERT_EQ(initiator_.read(reply), payload_);
  EXPECT_EQ(initiator_.split().handshake_hash, responder_.split().handshake_hash);
}

TEST_P(Noise, BindsThePrologueThePatternAndTheResponder) {
  const Bytes first = initiator_.write(payload_, random_).value();
  const NoisePattern other = is_ik() ? NoisePattern::kNK : NoisePattern::kIK;
  EXPECT_FALSE(Handshake::responder(GetParam(), bytes_of("other"), server_).read(first));
  EXPECT_FALSE(Handshake::responder(other, bytes_of("prologue"), server_).read(first));
  EXPECT_FALSE(Handshake::responder(GetParam(), bytes_of("prologue"), client_).read(first));
}

TEST_P(Noise, RefusesCallsOutOfTurn) {
  EXPECT_FALSE(responder_.write({}, random_));
  const Bytes first = initiator_.write({}, random_).value();
  EXPECT_FALSE(initiator_.write({}, random_));
  ASSERT_TRUE(responder_.read(first));
  EXPECT_FALSE(responder_.read(first));
  const Bytes reply = responder_.write({}, random_).value();
  EXPECT_FALSE(responder_.write({}, random_));
  ASSERT_TRUE(initiator_.read(reply));
  EXPECT_FALSE(initiator_.read(reply));
}

TEST_P(Noise, WritesNothingToALowOrderKeyOrPastTheSizeLimit) {
  EXPECT_FALSE(initiator_to(DhPublic{1}).write(payload_, random_));
  EXPECT_FALSE(initiator_.write(Bytes(kMaxHandshakeMessage), random_));
  EXPECT_TRUE(initiator_.write(payload_, random_));
}

class FixedRandom final : public Random {
 public:
  explicit FixedRandom(Bytes bytes) : bytes_{std::move(bytes)} {}
  void fill(MutableBytes out) override { copy_bytes(bytes_, out); }

 private:
  Bytes bytes_;
};

void check_vector(NoisePattern pattern, const nlohmann::json& vector) {
  const auto field = [&](const char* name) { return from_hex(vector.at(name)); };
  const auto key_pair = [&](const char* name) {
    return DhKeyPair::from_secret(DhSecret{array_from_hex<32>(vector.at(name))});
  };
  const DhKeyPair client = pattern == NoisePattern::kIK ? key_pair("init_static") : DhKeyPair{};
  std::array sides{
      Handshake::initiator(field("init_prologue"), array_from_hex<32>(vector.at("init_remote_static")),
                           pattern == NoisePattern::kIK ? &client : nullptr),
      Handshake::responder(pattern, field("resp_prologue"), key_pair("resp_static"))};
  const nlohmann::json& messages = vector.at("messages");
  for (std::size_t i = 0; i < messages.size(); ++i) {
    const Bytes payload = from_hex(messages[i].at("payload"));
    Bytes ciphertext = from_hex(messages[i].at("ciphertext"));
    Handshake& writer = sides[i % 2];
    Handshake& reader = sides[1 - i % 2];
    if (i < 2) {
      FixedRandom ephemeral{field(i == 0 ? "init_ephemeral" : "resp_ephemeral")};
      ASSERT_EQ(writer.write(payload, ephemeral), ciphertext);
      ASSERT_EQ(reader.read(ciphertext), payload);
    } else {
      const std::uint64_t nonce = i / 2 - 1;
      EXPECT_EQ(sealed(writer.split().send, nonce, {}, payload), ciphertext);
      EXPECT_TRUE(reader.split().receive.open(nonce, {}, ciphertext));
    }
  }
  EXPECT_EQ(to_bytes(sides[0].split().handshake_hash), field("handshake_hash"));
}

TEST_P(Noise, MatchesPublishedVectors) {
  const auto path = vector_file("noise.json");
  if (!std::filesystem::exists(path)) GTEST_SKIP() << "no vectors at " << path;
  const auto file = nlohmann::json::parse(std::ifstream{path});
  const std::string name = std::string{"Noise_"} + (is_ik() ? "IK" : "NK") + "_25519_ChaChaPoly_BLAKE2b";
  int checked = 0;
  for (const auto& vector : file.at("vectors")) {
    if (vector.at("protocol_name") != name) continue;
    check_vector(GetParam(), vector);
    ++checked;
  }
  EXPECT_GT(checked, 0);
}

}  // namespace
}  // namespace spindrift
