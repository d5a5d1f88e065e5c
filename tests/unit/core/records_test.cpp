#include <cmath>

#include "core/records/messages.hpp"
#include "core/records/names.hpp"
#include "core/records/puzzle.hpp"
#include "tests/unit/core/support.hpp"

namespace spindrift {
namespace {

using Accepts = std::function<bool(ByteView)>;

void expect_refuses_truncation(const Bytes& bytes, const Accepts& accepts) {
  ASSERT_TRUE(accepts(bytes));
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_FALSE(accepts(ByteView{bytes}.first(size))) << "cut to " << size;
  }
}

void expect_refuses_any_change(Bytes bytes, const Accepts& accepts) {
  expect_refuses_truncation(bytes, accepts);
  for (std::size_t i = 0; i < bytes.size(); ++i) EXPECT_FALSE(accepts(flipped(bytes, 8 * i + i % 8))) << i;
  bytes.push_back(0);
  EXPECT_FALSE(accepts(bytes));
}

std::optional<RelayList> list_in(ByteView bytes, const Network& network) {
  const std::optional<Document> document = Document::parse(bytes);
  return document ? RelayList::verify(*document, network) : std::nullopt;
}

TEST(PublicIdentity, RoundTripsAsTextOfOneLength) {
  const PublicIdentity identity = identity_from(1).public_part();
  const std::string text = identity.to_string();
  EXPECT_EQ(PublicIdentity::parse(text), identity);
  for (const std::string& bad : {std::string{}, text.substr(8), "aaaaaaaa" + text, text + "\n"}) {
    EXPECT_FALSE(PublicIdentity::parse(bad)) << bad;
  }
}

TEST(Descriptor, RoundTripsAndRefusesAnyChange) {
  const Identity identity = identity_from(1);
  const std::vector addresses{host(1), endpoint("[fd00:1::1]:9")};
  const OnionSchedule onion{{DhPublic{1}, DhPublic{2}}, false, kNoon + 1h};
  const Bytes encoded = Descriptor::sign(identity, addresses, onion, kNoon + 1ms)->encoded;
  const Descriptor::Ptr parsed = Descriptor::parse(encoded);
  ASSERT_TRUE(parsed);
  EXPECT_EQ(parsed->identity, identity.public_part());
  EXPECT_EQ(parsed->id, relay_id_of(identity.signing.public_key()));
  EXPECT_EQ(parsed->published, kNoon + 1ms);
  EXPECT_EQ(parsed->addresses, addresses);
  EXPECT_EQ(parsed->onion.keys, onion.keys);
  EXPECT_EQ(parsed->onion.newer_bit, onion.newer_bit);
  EXPECT_EQ(parsed->onion.switch_at, onion.switch_at);
  expect_refuses_any_change(encoded, [](ByteView bytes) { return Descriptor::parse(bytes) != nullptr; });
}

TEST(Descriptor, NeedsOneIpv4AddressAndAtMostOneIpv6) {
  const Endpoint v6 = endpoint("fd00:1::1");
  for (const auto& addresses : std::vector<std::vector<Endpoint>>{
           {}, {v6}, {v6, host(1)}, {host(1), host(2)}, {host(1), v6, v6}, {host(1, 0)}}) {
    EXPECT_FALSE(descriptor_at(identity_from(1), addresses));
  }
}

TEST(Descriptor, SkipsSignedFieldsOfLaterVersionsUpToItsBound) {
  const Identity identity = identity_from(1);
  for (const std::size_t size : {Descriptor::kMostBytes, Descriptor::kMostBytes + 1}) {
    Bytes bytes = descriptor_at(identity, {host(1)})->encoded;
    bytes.resize(size - sizeof(Signature));
    append(bytes, identity.signing.sign("spindrift v1 descriptor", bytes));
    EXPECT_EQ(Descriptor::parse(bytes) != nullptr, size == Descriptor::kMostBytes);
  }
}

TEST(Descriptor, TravelsAsAPatchOnlyAfterARoutineRotation) {
  ChaChaRandom random{1};
  const Identity identity = identity_from(1);
  OnionKeys keys{kNoon, random};
  const auto next = [&](const Endpoint& address) {
    const WallTime now = keys.rotates_at();
    keys.rotate(now, random);
    return Descriptor::sign(identity, {address}, keys.schedule(), now);
  };
  const Descriptor::Ptr first = Descriptor::sign(identity, {host(1)}, keys.schedule(), kNoon);
  const Descriptor::Ptr second = next(host(1));
  const Descriptor::Ptr third = next(host(1));
  const Bytes patch = second->patch_from(*first);
  ASSERT_TRUE(first->patched(patch));
  EXPECT_EQ(first->patched(patch)->encoded, second->encoded);
  EXPECT_EQ(Descriptor::label_of(patch).value().id, first->id);
  EXPECT_EQ(Descriptor::label_of(patch).value().published, second->published);
  EXPECT_FALSE(Descriptor::label_of(second->encoded));
  expect_refuses_any_change(patch, [&](ByteView bytes) {
    const auto label = Descriptor::label_of(bytes);
    return label && label->id == first->id && first->patched(bytes);
  });

  EXPECT_FALSE(second->patched(patch)) << "applied twice";
  EXPECT_FALSE(first->patched(third->patch_from(*second))) << "one was missed";
  EXPECT_TRUE(third->patch_from(*first).empty());
  EXPECT_TRUE(next(host(2))->patch_from(*third).empty()) << "moved";
  EXPECT_TRUE(descriptor_at(identity, {host(1)}, kNoon + 1s)->patch_from(*first).empty()) << "restarted";
}

TEST(Document, MergesOnlyTrueSignaturesByTheGivenKeysAndInOneOrder) {
  const std::vector<VerifyKey> keys = network_of(3).signers();
  const Document plain{DocumentKind::kLease, {1}};
  const auto merged = [&](const std::vector<Bytes>& others) {
    Document document = plain;
    for (const Bytes& other : others) document.merge(Document::parse(other).value(), keys);
    return document.encode();
  };
  EXPECT_EQ(merged({signed_by(plain, {2}), signed_by(plain, {0, 9, 2})}), signed_by(plain, {0, 2}));
  EXPECT_EQ(merged({signed_by({DocumentKind::kLeaseVote, {1}}, {0})}), plain.encode());
  EXPECT_EQ(merged({signed_by({DocumentKind::kLease, {2}}, {0})}), plain.encode());
  const Bytes sound = signed_by(plain, {1});
  EXPECT_EQ(merged({sound, flipped(sound, 8 * sound.size() - 100)}), sound);
  EXPECT_EQ(merged({Document::parse(sound)->with_body(DocumentKind::kTime, {}).encode()}), sound);
}

TEST(RelayList, RefusesEntriesThatAreRepeatedOrOutOfOrder) {
  EXPECT_TRUE(RelayList::parse(RelayList{.relays = {{VerifyKey{1}}, {VerifyKey{2}}}}.encode()));
  EXPECT_FALSE(RelayList::parse(RelayList{.relays = {{VerifyKey{2}}, {VerifyKey{1}}}}.encode()));
  EXPECT_FALSE(RelayList::parse(RelayList{.relays = {{VerifyKey{1}}, {VerifyKey{1}}}}.encode()));
}

TEST(ListChanges, RemoveAndThenAddOrReplace) {
  const RelayList before{
      kNoon, kNoon + 1h, {{VerifyKey{1}, 1}, {VerifyKey{3}, 3}, {VerifyKey{4}, 4}, {VerifyKey{5}, 5}}};
  const ListChanges changes{
      {VerifyKey{1}, VerifyKey{4}, VerifyKey{9}},
      {kNoon + 1s, kNoon + 2h, {{VerifyKey{2}, 20}, {VerifyKey{3}, 30}, {VerifyKey{4}, 40}}}};
  RelayList after = changes.changed;
  after.relays.push_back(before.relays.back());
  EXPECT_EQ(ListChanges::parse(changes.encode()).value().applied_to(before).encode(), after.encode());
  expect_refuses_truncation(changes.encode(), [](ByteView b) { return ListChanges::parse(b).has_value(); });
}

TEST(Families, GoByNameInAnyCase) {
  EXPECT_EQ(family_id_of(""), 0U);
  EXPECT_EQ(family_id_of("Ours"), family_id_of("ours"));
  EXPECT_NE(family_id_of("ours"), family_id_of("theirs"));
}

TEST(RelayList, RoundTripsAndRefusesAnyChange) {
  const Network network = network_of(1);
  const RelayList list{
      kNoon, kNoon + 3h, {{VerifyKey{1}, 500, ListedRelay::kGuard, 7, host(1)}, {VerifyKey{2}}}, {9}};
  const Bytes document = signed_by(list.to_document(), {0});
  const RelayList read = list_in(document, network).value();
  EXPECT_EQ(read.published, list.published);
  EXPECT_EQ(read.expires, list.expires);
  EXPECT_EQ(read.relays, list.relays);
  EXPECT_EQ(read.extension, list.extension);
  expect_refuses_any_change(document, [&](ByteView b) { return list_in(b, network).has_value(); });
}

TEST(RelayList, NeedsAMajorityOfDifferentAuthorities) {
  const auto holds = [](std::uint32_t authorities, std::initializer_list<int> signers) {
    return list_in(signed_by(RelayList{}.to_document(), signers), network_of(authorities)).has_value();
  };
  EXPECT_FALSE(holds(1, {}));
  EXPECT_FALSE(holds(1, {1}));
  EXPECT_FALSE(holds(2, {0}));
  EXPECT_FALSE(holds(3, {0, 0, 0}));
  EXPECT_FALSE(holds(3, {0, 8, 9}));
  EXPECT_FALSE(holds(4, {0, 1}));
  EXPECT_TRUE(holds(3, {2, 9, 0}));
  EXPECT_TRUE(holds(4, {0, 1, 3}));
}

TEST(RelayList, CountsASigningKeyOnceThoughTheNetworkNamesItTwice) {
  Network network = network_of(3);
  network.authorities[1].identity.signing = network.authorities[0].identity.signing;
  EXPECT_FALSE(list_in(signed_by(RelayList{}.to_document(), {0}), network));
}

TEST(RelayList, RefusesASignedListThatIsTooLongOrOfAnotherKind) {
  const Network network = network_of(1);
  RelayList list{.relays = std::vector<ListedRelay>(kMostRelays + 1)};
  for (std::size_t i = 0; i <= kMostRelays; ++i) SpanWriter{list.relays[i].identity}.u32(i);
  EXPECT_FALSE(list_in(signed_by(list.to_document(), {0}), network));
  list.relays.pop_back();
  EXPECT_TRUE(list_in(signed_by(list.to_document(), {0}), network));
  EXPECT_TRUE(list_in(signed_by({DocumentKind::kRelayList, Bytes(14)}, {0}), network));
  EXPECT_FALSE(list_in(signed_by({DocumentKind::kRelayList, Bytes(13)}, {0}), network));
  Bytes other = signed_by({DocumentKind::kTime, Bytes(14)}, {0});
  EXPECT_FALSE(list_in(other, network));
  other[1] = static_cast<std::uint8_t>(DocumentKind::kRelayList);
  EXPECT_FALSE(list_in(other, network));
}

TEST(Time, HoldsOnlyForTheNonceAndTheAuthorityThatWereAsked) {
  const Network network = network_of(2);
  const Authority& asked = network.authorities[0];
  const TimeNonce nonce{7};
  const Bytes document = signed_by(time_document(nonce, kNoon + 5ms), {0});
  EXPECT_EQ(verify_time(document, nonce, asked), kNoon + 5ms);
  EXPECT_FALSE(verify_time(document, TimeNonce{8}, asked));
  EXPECT_FALSE(verify_time(document, nonce, network.authorities[1]));
  expect_refuses_any_change(document, [&](ByteView b) { return verify_time(b, nonce, asked).has_value(); });
}

TEST(Claim, RoundTripsAndRefusesAnyChange) {
  const Identity service = identity_from(9);
  const Claim claim = Claim::verify(Claim::sign(service, "www.a.anon").encoded).value();
  EXPECT_EQ(claim.name, "www.a.anon");
  EXPECT_EQ(claim.identity, service.public_part());
  EXPECT_TRUE(claim.ipv6 && !claim.is_private);
  const Claim other = Claim::verify(Claim::sign(service, "", false, true).encoded).value();
  EXPECT_TRUE(!other.ipv6 && other.is_private);
  EXPECT_EQ(other.shown_name(), key_name_of(service.signing.public_key()));
  expect_refuses_any_change(claim.encoded, [](ByteView bytes) { return Claim::verify(bytes).has_value(); });
}

TEST(Claim, RefusesNamesThatAreNotCanonicalOrLookLikeAKey) {
  const std::string key_name = key_name_of(identity_from(1).signing.public_key());
  for (const std::string& name :
       std::vector<std::string>{"A.anon", "a.anon.", "a.com", "a b.anon", key_name, "www." + key_name,
                                key_name.substr(2), "a" + key_name}) {
    EXPECT_FALSE(Claim::verify(Claim::sign(identity_from(9), name).encoded)) << name;
  }
}

TEST(Puzzle, IsAsHardAsItsBitsSayAndBoundToTheNetworkAndTheTerms) {
  const Network network = network_of(1);
  const Lease terms{Claim::sign(identity_from(9), "a.anon"), 0x0ac10000, kNoon};
  const Digest seed = terms.puzzle(network);
  const std::array others{terms.puzzle({.name = "other"}),
                          Lease{Claim::sign(identity_from(9), "b.anon"), terms.ipv4, kNoon}.puzzle(network),
                          Lease{terms.claim, terms.ipv4 + 1, kNoon}.puzzle(network)};
  EXPECT_GE(Puzzle::worth(seed, Puzzle{seed, 8}.solve()), 8U);
  int solutions = 0;
  int transferable = 0;
  for (std::uint64_t guess = 0; guess < 64 * 256; ++guess) {
    if (Puzzle::worth(seed, guess) < 8) continue;
    ++solutions;
    for (const Digest& other : others) transferable += Puzzle::worth(other, guess) >= 8 ? 1 : 0;
  }
  EXPECT_NEAR(solutions, 64, 24);
  EXPECT_LT(transferable, 5);
}

TEST(Lease, RoundTripsAndHoldsOnlyInForceInRangeAndWithASoundClaim) {
  const Network network = network_of(1);
  const Lease lease{Claim::sign(identity_from(9), "a.anon"), 0x0ac10000, kNoon + 1h, 3};
  const Bytes document = signed_by(lease.to_document(), {0});
  const Lease read = Lease::verify(document, network, kNoon).value();
  EXPECT_EQ(read.claim.encoded, lease.claim.encoded);
  EXPECT_EQ(read.ipv4, lease.ipv4);
  EXPECT_EQ(read.expires, lease.expires);
  EXPECT_EQ(read.revision, lease.revision);
  EXPECT_EQ(Lease::service_in(lease.to_document()), key_of(9));
  expect_refuses_any_change(document,
                            [&](ByteView b) { return Lease::verify(b, network, kNoon).has_value(); });

  EXPECT_FALSE(Lease::verify(document, network, lease.expires));
  EXPECT_FALSE(Lease::verify(document, network_of(2), kNoon));
  EXPECT_FALSE(Lease::verify(signed_by(lease.to_document(DocumentKind::kLeaseVote), {0}), network, kNoon));
  for (const std::uint32_t outside : {0x0ac0ffffU, 0x0b000000U, 0x0abfffffU}) {
    const Lease astray{lease.claim, outside, lease.expires};
    EXPECT_FALSE(Lease::verify(signed_by(astray.to_document(), {0}), network, kNoon));
  }
  Lease forged = lease;
  forged.claim.encoded = flipped(forged.claim.encoded, 8 * 40);
  EXPECT_FALSE(Lease::verify(signed_by(forged.to_document(), {0}), network, kNoon));
}

TEST(PublishedTail, RoundTripsAndRefusesAnyChangeOrAnotherService) {
  ChaChaRandom random{1};
  const SigningKey service = identity_from(9).signing;
  const Tail tail{RelayId{77}, step_at(kNoon) + 7, PayloadKey::generate(random), random.array<kHeaderSize>()};
  const PublishedTail::Encoded encoded = PublishedTail{tail, 11}.sign(service);
  const auto [read, price] = PublishedTail::verify(encoded, service.public_key()).value();
  EXPECT_EQ(price, 11);
  EXPECT_EQ(read.first, tail.first);
  EXPECT_EQ(read.expiry, tail.expiry);
  EXPECT_TRUE(read.payload_key.equals(tail.payload_key));
  EXPECT_EQ(read.header, tail.header);
  EXPECT_EQ(PublishedTail::expiry_of(encoded), start_of(tail.expiry));
  EXPECT_FALSE(PublishedTail::verify(encoded, identity_from(8).signing.public_key()));
  for (std::size_t i = 0; i < encoded.size(); ++i) {
    EXPECT_FALSE(PublishedTail::verify(flipped(encoded, 8 * i + i % 8), service.public_key())) << i;
  }
}

TEST(Proof, HoldsForOneKeyInOneSession) {
  const SigningKey key = identity_from(1).signing;
  const Signature proof = prove(key, {1});
  EXPECT_TRUE(is_proof(proof, key.public_key(), {1}));
  EXPECT_FALSE(is_proof(proof, key.public_key(), {2}));
  EXPECT_FALSE(is_proof(proof, identity_from(2).signing.public_key(), {1}));
}

TEST(Request, RoundTripsAndRefusesTruncationAndUnknownForms) {
  const std::vector<Request> requests{TimeRequest{{1}},
                                      RelaysRequest{kNoon, true, kNoon + 1s, 2, {RelayId{3}}},
                                      VoteRequest{{1, 2}},
                                      HolderRequest{"a.anon", 1},
                                      LeasesRequest{{1, 2}},
                                      RegisterRequest{{1, 2}, 3, {4}, 5, true},
                                      ClaimRequest{{1, 2}, 3, {4}},
                                      PublishRequest{{1}, true, {{2}, {3}}, {4}},
                                      LookUpRequest{std::string{"a.anon"}, 7},
                                      LookUpRequest{VerifyKey{1}},
                                      LookUpRequest{IpAddress::v4(1)}};
  for (const Request& request : requests) {
    const Bytes bytes = encode(request);
    EXPECT_EQ(encode(parse_request(bytes).value()), bytes);
    EXPECT_FALSE(parse_request(flipped(bytes, 1))) << "version";
    EXPECT_FALSE(parse_request(flipped(bytes, 15))) << "type";
    expect_refuses_truncation(bytes, [](ByteView b) { return parse_request(b).has_value(); });
  }
  EXPECT_FALSE(parse_request(flipped(encode(requests.back()), 23))) << "subject";
}

TEST(Request, CarriesABoundedNumberOfTails) {
  PublishRequest request{.tails = std::vector<PublishedTail::Encoded>(kMostTailsPublished)};
  EXPECT_TRUE(parse_request(encode(request)));
  EXPECT_LE(encode(request).size(), kMostRequestBytes);
  request.tails.emplace_back();
  EXPECT_FALSE(parse_request(encode(request)));
}

TEST(Request, WantsABoundedNumberOfDescriptors) {
  RelaysRequest request{.wanted = std::vector<RelayId>(kMostWanted)};
  EXPECT_TRUE(parse_request(encode(request)));
  EXPECT_LE(encode(request).size(), kMostRequestBytes);
  request.wanted.emplace_back();
  EXPECT_FALSE(parse_request(encode(request)));
}

TEST(Reply, RoundTripsAndRefusesTruncationAndTooManyItems) {
  const Reply reply{Status::kTaken, kNoon, {1, 2}, {{3}, {}, {4, 5}}, 6, 7, {{8}, {9}}};
  const Reply read = Reply::parse(reply.encode()).value();
  EXPECT_EQ(read.status, reply.status);
  EXPECT_EQ(read.time, reply.time);
  EXPECT_EQ(read.document, reply.document);
  EXPECT_EQ(read.items, reply.items);
  EXPECT_EQ(read.price, reply.price);
  EXPECT_EQ(read.serial, reply.serial);
  EXPECT_EQ(read.updates, reply.updates);
  expect_refuses_truncation(reply.encode(), [](ByteView b) { return Reply::parse(b).has_value(); });
  EXPECT_FALSE(Reply::parse(Reply{.items = std::vector<Bytes>(kMostRelays + 1)}.encode()));
}

TEST(Names, AreHostNamesUnderAnon) {
  EXPECT_EQ(canonical_name("WWW.Free-Speech1.ANON."), "www.free-speech1.anon");
  const std::string label(63, 'a');
  const std::string longest = label + "." + label + "." + label + "." + std::string(56, 'a') + ".anon";
  EXPECT_EQ(canonical_name(longest), longest);
  for (const std::string& name :
       std::vector<std::string>{"", ".", "anon", ".anon", "a..anon", "a.anon..", "aanon", "a.anon.com",
                                "-a.anon", "a-.anon", "a_b.anon", "\xc3\xa9.anon",
                                std::string{"a\0b.anon", 8}, label + "a.anon", "a." + longest.substr(1)}) {
    EXPECT_FALSE(canonical_name(name)) << name;
  }
}

TEST(Names, OfKeysGiveTheKeyBackAndAnAddressOutsideTheLocalRange) {
  ChaChaRandom random{1};
  for (int i = 0; i < 20; ++i) {
    const VerifyKey key = random.array<32>();
    const std::string name = key_name_of(key);
    EXPECT_EQ(canonical_name(name), name);
    EXPECT_EQ(key_in_name(name), key);
    EXPECT_EQ(key_in_name("www." + name), key);
    EXPECT_FALSE(key_in_name(name.substr(1)));
    EXPECT_FALSE(key_in_name(name.substr(0, 52) + ".other.anon"));
    EXPECT_TRUE(overlay_ipv6_range().contains(ipv6_of(key)));
    EXPECT_FALSE(local_ipv6_range().contains(ipv6_of(key)));
  }
}

// Relay i has weight i, and is at host(i).
RelayTable weighted_table(std::uint32_t count) {
  RelayList list;
  RelayTable::Descriptors descriptors;
  for (std::uint32_t i = 0; i < count; ++i) {
    const Descriptor::Ptr descriptor = descriptor_at(identity_from(i), {host(i)});
    list.relays.push_back({descriptor->identity.signing, i, 0, 0, host(i)});
    descriptors[descriptor->identity.signing] = descriptor;
  }
  list.relays.push_back(list.relays.back());
  list.relays.push_back({VerifyKey{1}, 1000});
  return {list, descriptors};
}

TEST(RelayTable, HoldsEachListedRelayOnceIfItsDescriptorIsKnown) {
  const RelayTable table = weighted_table(5);
  EXPECT_EQ(table.usable(), 4U);
  const Relay* relay = table.find(host(0));
  ASSERT_NE(relay, nullptr);
  EXPECT_EQ(table.find(relay->id()), relay);
  EXPECT_EQ(table.find(relay->listing.identity), relay);
  EXPECT_EQ(table.find(host(0, 1)), nullptr);
  EXPECT_EQ(table.find(VerifyKey{1}), nullptr);
}

TEST(RelayTable, LeavesOutARelayThatHasMovedAndNeverDrawsOneThatIsLeaving) {
  ChaChaRandom random{1};
  const RelayList list{
      .relays = {{key_of(1), 5, 0, 0, host(1)}, {key_of(2), 5, ListedRelay::kLeaving, 0, host(2)}}};
  const RelayTable table{list,
                         {{key_of(1), descriptor_at(identity_from(1), {host(9)})},
                          {key_of(2), descriptor_at(identity_from(2), {host(2)})}}};
  EXPECT_EQ(table.find(key_of(1)), nullptr);
  EXPECT_NE(table.find(key_of(2)), nullptr);
  EXPECT_EQ(table.draw(random, [](const Relay&) { return true; }), nullptr);
}

TEST(RelayTable, DrawsInProportionToWeightHoweverFewAreAcceptable) {
  constexpr int kDraws = 3000;
  ChaChaRandom random{1};
  const RelayTable table = weighted_table(40);
  for (const std::uint32_t heaviest : {39U, 3U}) {
    std::vector<int> counts(heaviest + 1);
    const auto acceptable = [&](const Relay& relay) { return relay.listing.weight <= heaviest; };
    for (int i = 0; i < kDraws; ++i) ++counts.at(table.draw(random, acceptable)->listing.weight);
    for (std::uint32_t weight = 0; weight <= heaviest; ++weight) {
      const double expected = 2.0 * kDraws * weight / (heaviest * (heaviest + 1));
      EXPECT_NEAR(counts[weight], expected, 4 * std::sqrt(expected)) << weight;
    }
  }
  EXPECT_EQ(table.draw(random, [](const Relay& relay) { return relay.listing.weight == 0; }), nullptr);
  EXPECT_EQ(RelayTable{}.draw(random, [](const Relay&) { return true; }), nullptr);
}

TEST(Kinship, ComesFromIdentityFamilyOrSubnet) {
  const auto relay = [](int seed, const char* v4, const char* v6, std::uint32_t family = 0) {
    return Relay{{.family = family}, descriptor_at(identity_from(seed), {endpoint(v4), endpoint(v6)})};
  };
  const Relay ours = relay(1, "10.1.0.1", "fd00:1::1", 5);
  EXPECT_EQ(kinship(ours, relay(1, "10.2.0.1", "fd00:2::1")), Kinship::kSame);
  EXPECT_EQ(kinship(ours, relay(2, "10.2.0.1", "fd00:2::1", 5)), Kinship::kRelated);
  EXPECT_EQ(kinship(ours, relay(2, "10.1.255.1", "fd00:2::1")), Kinship::kRelated);
  EXPECT_EQ(kinship(ours, relay(2, "10.2.0.1", "fd00:1:ffff::1")), Kinship::kRelated);
  EXPECT_EQ(kinship(ours, relay(2, "10.0.0.1", "fd00:0::1", 6)), Kinship::kNone);
  EXPECT_EQ(kinship(relay(3, "10.3.0.1", "fd00:3::1"), relay(2, "10.2.0.1", "fd00:2::1")), Kinship::kNone);
}

}  // namespace
}  // namespace spindrift
