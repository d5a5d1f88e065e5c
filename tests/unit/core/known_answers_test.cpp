// Pins the released formats to the bytes in known_answers.txt. If one changes, so must its version.
#include <fmt/format.h>

#include <fstream>

#include "core/cell/builder.hpp"
#include "core/link/attach_wire.hpp"
#include "core/link/halves.hpp"
#include "core/link/relay_links.hpp"
#include "core/records/messages.hpp"
#include "core/records/names.hpp"
#include "core/records/network_history.hpp"
#include "core/records/puzzle.hpp"
#include "core/records/ranking.hpp"
#include "core/session/session.hpp"
#include "tests/unit/core/support.hpp"

namespace spindrift {
namespace {

void expect_known(std::string_view name, ByteView bytes) {
  std::ifstream file{SPINDRIFT_SOURCE_DIR "/tests/unit/core/known_answers.txt"};
  std::map<std::string, std::string, std::less<>> known;
  for (std::string key, hex; file >> key >> hex;) known[key] = hex;
  const std::string hex = fmt::format("{:02x}", fmt::join(bytes, ""));
  const auto found = known.find(name);
  EXPECT_TRUE(found != known.end() && found->second == hex) << "now: " << name << " " << hex;
}

TEST(KnownAnswers, Cell) {
  ChaChaRandom random{1};
  std::vector<SlotKey> keys;
  std::vector<Hop> hops;
  keys.reserve(6);
  for (std::uint64_t i = 0; i < 6; ++i) {
    keys.push_back(SlotKey::generate({DhKeyPair::generate(random).public_key, i % 2 == 0}, random).value());
    hops.push_back({RelayId{0xa0a1a2a3a400 + i}, &keys.back(), step_at(kNoon) + 3 + static_cast<Step>(i)});
  }
  const PayloadKey payload_key = PayloadKey::generate(random);
  const Tail tail = build_tail(std::span{hops}.last(3), Handle{0xb0b1b2b3b4b5}, {1}, payload_key, random);
  Datagram cell{};
  build_cell(std::span{hops}.first(3), tail, {2}, random, CellView{cell});
  expect_known("cell", CellView{cell}.after_prefix());

  TailLayers{std::span{hops}.last(3)}.undo({1}, CellView{cell}.body());
  expect_known("tail_layers", CellView{cell}.body().first<32>());
  Writer out;
  build_deliver_tail(hops[0], Role::kDirectory, random).write(out);
  expect_known("deliver_tail", out.view());
}

TEST(KnownAnswers, Links) {
  ChaChaRandom random{2};
  const auto expect_mask = [](std::string_view name, const LinkMask& mask, LinkType type) {
    Datagram datagram{};
    mask.apply(type, CellView{datagram});
    expect_known(name, ByteView{datagram}.first(32));
  };
  const DhPublic guard = identity_from(1).noise.public_key;
  expect_mask("hello_mask", hello_mask(guard), LinkType::kHello);
  expect_mask("welcome_mask", welcome_mask(guard), LinkType::kWelcome);
  expect_mask("attached_mask", attached_masks({CipherKey{random.array<32>()}}).send, LinkType::kPing);

  const OnionKeys own{kNoon, random};
  Datagram datagram{};
  Outbox outbox;
  Halves{guard, 1}.send({}, CellView{datagram}, random, outbox);
  expect_known("half_label", ByteView{outbox.sent.at(1).bytes}.last(kBlockSize));
  ASSERT_TRUE(
      RelayLinks{own}.apply({{}, descriptor_at(identity_from(1), {host(1)})}, kNoon, CellView{datagram}));
  expect_known("relay_mask", ByteView{datagram}.first(32));
}

TEST(KnownAnswers, Records) {
  ChaChaRandom random{3};
  const Identity identity = identity_from(1);
  const VerifyKey& key = identity.signing.public_key();
  const auto signed_form = [](Document document) { return document.sign(identity_from(2).signing).encode(); };
  const Claim claim = Claim::sign(identity, "www.freespeech.anon");
  const Tail tail{RelayId{7}, step_at(kNoon), PayloadKey::generate(random), random.array<kHeaderSize>()};

  expect_known("key_name", bytes_of(key_name_of(key)));
  expect_known("ipv6", ipv6_of(key).bytes);
  expect_known("descriptor", descriptor_at(identity, {host(1), endpoint("fd00:1::1")})->encoded);
  const RelayList list{kNoon, kNoon + 3h, {{key, 500, 1, family_id_of("Ours"), host(1)}}};
  expect_known("relay_list", signed_form(list.to_document()));
  expect_known("list_changes", ListChanges{{VerifyKey{1}}, list}.encode());
  expect_known("time", signed_form(time_document({1}, kNoon)));
  expect_known("claim", claim.encoded);
  expect_known("private_claim", Claim::sign(identity, "", false, true).encoded);
  const Lease lease{claim, 0x0ac10203, kNoon, 2};
  expect_known("puzzle", Writer{}.u64(Puzzle{lease.puzzle({.name = "test"}), 10}.solve()).view());
  expect_known("lease", signed_form(lease.to_document()));
  expect_known("lease_vote", signed_form(lease.to_document(DocumentKind::kLeaseVote)));
  expect_known("published_tail", PublishedTail{tail, 9}.sign(identity.signing));
  expect_known("handshake_puzzle", Opening::puzzle(tail.payload_key));
  expect_known("look_up_puzzle", look_up_puzzle({1}));
  expect_known("client_key", client_key_for(IdentitySeed::generate(random), claim.name).public_key);

  OnionKeys keys{kNoon, random};
  const Descriptor::Ptr before = Descriptor::sign(identity, {host(1)}, keys.schedule(), kNoon);
  keys.rotate(kNoon + 65min, random);
  expect_known("patch",
               Descriptor::sign(identity, {host(1)}, keys.schedule(), kNoon + 65min)->patch_from(*before));
}

TEST(KnownAnswers, Networks) {
  Network network = network_of(2);
  network.serial = 3;
  network.authorities[1].front_end_of = key_of(0);
  network.authorities[1].addresses.push_back(endpoint("fd00:1::1"));
  expect_known("network_update", signed_by(NetworkUpdate{kNoon, network}.to_document(), {0}));
  Writer order;
  for (const auto& machines : rank_authorities(network_of(7), bytes_of("a.anon")))
    order.u48(static_cast<std::uint64_t>(relay_id_of(machines.front().signer())));
  expect_known("ranking", order.view());
}

TEST(KnownAnswers, Messages) {
  const Signature proof = prove(identity_from(1).signing, {1});
  expect_known("time_request", encode(TimeRequest{{1}}));
  expect_known("relays_request", encode(RelaysRequest{kNoon, true, kNoon + 1s, 2, {RelayId{3}}}));
  expect_known("register_request", encode(RegisterRequest{{1, 2}, 3, proof, 4, true}));
  expect_known("claim_request", encode(ClaimRequest{{1, 2}, 3, proof}));
  expect_known("publish_request", encode(PublishRequest{{1}, true, {{2}}, proof}));
  expect_known("look_up_name", encode(LookUpRequest{std::string{"a.anon"}, 7}));
  expect_known("look_up_key", encode(LookUpRequest{VerifyKey{1}}));
  expect_known("look_up_address", encode(LookUpRequest{IpAddress::v4(0x0ac10203)}));
  expect_known("vote_request", encode(VoteRequest{{1, 2}}));
  expect_known("holder_request", encode(HolderRequest{"a.anon", 0x0ac10203}));
  expect_known("leases_request", encode(LeasesRequest{{1, 2}}));
  expect_known("reply", Reply{Status::kTaken, kNoon, {1, 2}, {{3}, {4, 5}}, 6, 7, {{8}}}.encode());
}

}  // namespace
}  // namespace spindrift
