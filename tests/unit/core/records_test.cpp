#include <cmath>

#include "core/records/messages.hpp"
#include "core/records/names.hpp"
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

Network network_of(std::size_t authorities) {
  Network network{.name = "test", .puzzle_bits = 8};
  for (std::size_t i = 0; i < authorities; ++i)
    network.authorities.push_back({identity_from(i).public_part()});
  return network;
}

Bytes signed_by(Document document, std::initializer_list<int> signers) {
  for (const int signer : signers) document.sign(identity_from(signer).signing);
  return document.encode();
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

TEST(RelayList, RoundTripsAndRefusesAnyChange) {
  const Network network = network_of(1);
  const RelayList list{kNoon, kNoon + 3h, {{VerifyKey{1}, 500, ListedRelay::kGuard, 7}, {VerifyKey{2}}}};
  const Bytes document = signed_by(list.to_document(), {0});
  const RelayList read = RelayList::verify(document, network).value();
  EXPECT_EQ(read.published, list.published);
  EXPECT_EQ(read.expires, list.expires);
  EXPECT_EQ(read.relays, list.relays);
  expect_refuses_any_change(document, [&](ByteView b) { return RelayList::verify(b, network).has_value(); });
}

TEST(RelayList, NeedsAMajorityOfDifferentAuthorities) {
  const auto holds = [](std::size_t authorities, std::initializer_list<int> signers) {
    return RelayList::verify(signed_by(RelayList{}.to_document(), signers), network_of(authorities))
        .has_value();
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
  EXPECT_FALSE(RelayList::verify(signed_by(RelayList{}.to_document(), {0}), network));
}

TEST(RelayList, RefusesASignedListThatIsTooLongOrOfAnotherKind) {
  const Network network = network_of(1);
  const RelayList overlong{.relays = std::vector<ListedRelay>(kMostRelays + 1)};
  EXPECT_FALSE(RelayList::verify(signed_by(overlong.to_document(), {0}), network));
  EXPECT_TRUE(RelayList::verify(signed_by({DocumentKind::kRelayList, Bytes(14)}, {0}), network));
  EXPECT_FALSE(RelayList::verify(signed_by({DocumentKind::kRelayList, Bytes(13)}, {0}), network));
  Bytes other = signed_by({DocumentKind::kTime, Bytes(14)}, {0});
  EXPECT_FALSE(RelayList::verify(other, network));
  other[1] = static_cast<std::uint8_t>(DocumentKind::kRelayList);
  EXPECT_FALSE(RelayList::verify(other, network));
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
  EXPECT_TRUE(Claim::verify(Claim::sign(service, "").encoded));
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

TEST(Puzzle, IsAsHardAsTheNetworkSaysAndBoundToItAndToTheClaim) {
  const Network network = network_of(1);
  Network renamed = network;
  renamed.name = "other";
  const Claim claim = Claim::sign(identity_from(9), "a.anon");
  const Claim other = Claim::sign(identity_from(9), "b.anon");
  EXPECT_TRUE(solves_puzzle(network, claim, solve_puzzle(network, claim)));
  int solutions = 0;
  int transferable = 0;
  for (std::uint64_t guess = 0; guess < 64 * 256; ++guess) {
    if (!solves_puzzle(network, claim, guess)) continue;
    ++solutions;
    if (solves_puzzle(renamed, claim, guess) || solves_puzzle(network, other, guess)) ++transferable;
  }
  EXPECT_NEAR(solutions, 64, 24);
  EXPECT_LT(transferable, 5);
}

TEST(Lease, RoundTripsAndHoldsOnlyInForceInRangeAndWithASoundClaim) {
  const Network network = network_of(1);
  const Lease lease{Claim::sign(identity_from(9), "a.anon"), 0x0ac10000, kNoon + 1h};
  const Bytes document = signed_by(lease.to_document(), {0});
  const Lease read = Lease::verify(document, network, kNoon).value();
  EXPECT_EQ(read.claim.encoded, lease.claim.encoded);
  EXPECT_EQ(read.ipv4, lease.ipv4);
  EXPECT_EQ(read.expires, lease.expires);
  expect_refuses_any_change(document,
                            [&](ByteView b) { return Lease::verify(b, network, kNoon).has_value(); });

  EXPECT_FALSE(Lease::verify(document, network, lease.expires));
  EXPECT_FALSE(Lease::verify(document, network_of(2), kNoon));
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
  const PublishedTail::Encoded encoded = PublishedTail::sign(tail, service);
  const Tail read = PublishedTail::verify(encoded, service.public_key()).value();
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
                                      RelaysRequest{kNoon, true},
                                      RegisterRequest{{1, 2}, 3, {4}},
                                      ClaimRequest{{1, 2}, 3, {4}},
                                      PublishRequest{{1}, true, {{2}, {3}}, {4}},
                                      LookUpRequest{std::string{"a.anon"}},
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

TEST(Reply, RoundTripsAndRefusesTruncationAndTooManyItems) {
  const Reply reply{Status::kTaken, kNoon, {1, 2}, {{3}, {}, {4, 5}}};
  const Reply read = Reply::parse(reply.encode()).value();
  EXPECT_EQ(read.status, reply.status);
  EXPECT_EQ(read.time, reply.time);
  EXPECT_EQ(read.document, reply.document);
  EXPECT_EQ(read.items, reply.items);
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
    list.relays.push_back({descriptor->identity.signing, i});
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
