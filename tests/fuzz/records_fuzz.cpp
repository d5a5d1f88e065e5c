// The first byte picks a parser. Signed records are parsed as they come, and again under a true signature.
#include <algorithm>

#include "core/base/text.hpp"
#include "core/crypto/chacha_random.hpp"
#include "core/node/name_pins.hpp"
#include "core/path/pins.hpp"
#include "core/records/catalogue.hpp"
#include "core/records/messages.hpp"
#include "core/records/names.hpp"
#include "core/records/network_history.hpp"
#include "core/records/ranking.hpp"
#include "relay/directory/relay_registry.hpp"
#include "tests/fuzz/support.hpp"

namespace spindrift::test {
namespace {

enum Kind : std::uint8_t {
  kDescriptor,
  kClaim,
  kDocument,
  kList,
  kLease,
  kTime,
  kTail,
  kRequest,
  kReply,
  kPins,
  kNamePins,
  kText,
  kNetworkFile,
  kUpdate,
  kHistory,
  kChanges,
  kListDocument,
  kItem,
  kRelayRecord,
  kKinds
};

constexpr WallTime kNow{1'800'000'000s};
const Identity kSigner{IdentitySeed{}};
const Endpoint kAddress{IpAddress::v4(0xc0000201), 1};
const Network kNetwork{.name = "fuzz", .authorities = {{kSigner.public_part(), {kAddress}}}};
const RelayList kFirstList{kNow, kNow + 1h, {{kSigner.signing.public_key(), 5, 0, 0, kAddress}}};

Descriptor::Ptr descriptor(const OnionSchedule& onion = {.switch_at = kNow + 1h}, WallTime published = kNow) {
  return Descriptor::sign(kSigner, {kAddress, *Endpoint::parse("[2001:db8::1]:1")}, onion, published);
}
// What follows descriptor() by a routine rotation.
Descriptor::Ptr successor() { return descriptor({{DhPublic{1}}, false, kNow + 2h}, kNow + 1s); }

Bytes with_signature(std::string_view label, ByteView bytes) {
  return Writer{}.bytes(bytes).bytes(kSigner.signing.sign(label, bytes)).finish();
}
Bytes endorsed(DocumentKind kind, ByteView body) {
  return Document{kind, to_bytes(body)}.sign(kSigner.signing).encode();
}
Bytes unsigned_part(ByteView record) { return to_bytes(record.first(record.size() - sizeof(Signature))); }
Bytes body_of(const Document& document) { return to_bytes(document.body()); }

Catalogue catalogue() {
  static const Catalogue kHeld = [] {
    Catalogue held;
    REQUIRE(held.take_list(kNow, endorsed(DocumentKind::kRelayList, kFirstList.encode()), kNetwork));
    held.take(descriptor());
    return held;
  }();
  return kHeld;
}

bool starts_with(ByteView whole, ByteView start) { return text_of(whole).starts_with(text_of(start)); }

bool check_descriptor(ByteView bytes) {
  REQUIRE(!Descriptor::parse(bytes));
  const Descriptor::Ptr parsed = Descriptor::parse(with_signature("spindrift v1 descriptor", bytes));
  if (!parsed) return false;
  REQUIRE(parsed->addresses.at(0).address.is_v4() && parsed->addresses.size() <= Descriptor::kMostAddresses);
  REQUIRE(parsed->onion.ends_at() > parsed->onion.switch_at);
  const auto again = Descriptor::sign(kSigner, parsed->addresses, parsed->onion, parsed->published);
  REQUIRE(again && again->addresses == parsed->addresses && again->published == parsed->published);
  if (const auto& policy = parsed->exit) {
    const auto copy = Descriptor::sign(kSigner, parsed->addresses, parsed->onion, parsed->published, *policy);
    REQUIRE(copy && *copy->exit == *policy && ExitPolicy::is_name(policy->name));
    REQUIRE(!policy->allows(IpAddress::v4(0x7f000001)) && !policy->allows(Protocol::kTcp, 0));
    for (const ExitPolicy::PortRange& range : policy->ports)
      REQUIRE(policy->allows(Protocol::kTcp, range.last) == policy->tcp);
    for (const ExitPolicy::Rule& rule : policy->rules) REQUIRE(rule.prefix.contains(rule.prefix.address));
  }
  return true;
}

bool check_claim(ByteView bytes) {
  REQUIRE(!Claim::verify(bytes));
  const auto claim = Claim::verify(with_signature("spindrift v1 claim", bytes));
  REQUIRE(!claim || claim->name.empty() ||
          (canonical_name(claim->name) == claim->name && !key_in_name(claim->name)));
  return claim.has_value();
}

bool check_document(ByteView bytes) {
  const auto document = Document::parse(bytes);
  if (!document) return false;
  REQUIRE(document->encode() == to_bytes(bytes));
  Document merged{document->kind(), body_of(*document)};
  merged.merge(*document, kNetwork.signers());
  REQUIRE(merged.signers(kNetwork.signers()) == document->signers(kNetwork.signers()));
  REQUIRE(Document::parse(Document{*document}.sign(kSigner.signing).encode())
              .value()
              .has_majority(kNetwork.signers()));
  return true;
}

bool check_list(ByteView body) {
  const auto list =
      RelayList::verify(Document{DocumentKind::kRelayList, to_bytes(body)}.sign(kSigner.signing), kNetwork);
  if (!list) return false;
  REQUIRE(list->encode() == to_bytes(body));
  const RelayTable table{*list, catalogue().descriptors()};
  ChaChaRandom random{1};
  const bool drawable = table.usable() == 1 && !table.all()[0].listing.has(ListedRelay::kLeaving);
  REQUIRE(drawable == (table.draw(random, [](const Relay&) { return true; }) != nullptr));
  return true;
}

// The changes go under a true signature on their result.
bool check_changes(ByteView body) {
  const auto changes = ListChanges::parse(body);
  if (!changes) return false;
  REQUIRE(changes->encode() == to_bytes(body));
  const RelayList result = changes->applied_to(kFirstList);
  const Document whole = result.to_document().sign(kSigner.signing);
  Catalogue held = catalogue();
  const bool taken =
      held.take_list(kNow, whole.with_body(DocumentKind::kListChanges, to_bytes(body)).encode(), kNetwork);
  REQUIRE(taken == (result.expires > kNow));
  REQUIRE(held.list().encode() == (taken && result.published > kNow ? result : kFirstList).encode());
  REQUIRE(held.wanted(kNow).size() + held.descriptors().size() == held.list().relays.size());
  return true;
}

bool check_list_document(ByteView bytes) {
  Catalogue held = catalogue();
  const bool sound = held.take_list(kNow, bytes, kNetwork);
  REQUIRE(RelayList::verify(held.document(), kNetwork).value().encode() == held.list().encode());
  REQUIRE(held.list().published >= kNow && (sound || held.list().published == kNow));
  return held.list().published > kNow;
}

// A descriptor or a patch. Only one successor has ever been signed.
bool check_item(ByteView bytes) {
  static const Descriptor::Ptr kNext = successor();
  Catalogue held = catalogue();
  const Descriptor::Ptr before = held.descriptors().begin()->second;
  const Descriptor::Ptr patched = before->patched(bytes);
  REQUIRE(!patched || patched->encoded == kNext->encoded);
  held.take_item(bytes);
  const Descriptor::Ptr after = held.descriptors().begin()->second;
  REQUIRE(held.descriptors().size() == 1 && (after == before || after->encoded == kNext->encoded));
  return after != before;
}

bool check_network(ByteView bytes) {
  const auto network = Network::parse(bytes);
  if (!network) return false;
  REQUIRE(Network::parse(network->encode()).value().encode() == network->encode());
  REQUIRE(network->witnesses() >= 1 && rank_authorities(*network, {}).size() == network->signers().size());
  const std::uint32_t start = network->ipv4_range.address.v4_value();
  REQUIRE(!network->is_lease(start) && network->is_lease(start + network->range_size() - 1));
  return true;
}

bool check_update(ByteView body) {
  NetworkHistory history{kNetwork};
  REQUIRE(history.apply(Document{DocumentKind::kNetworkUpdate, to_bytes(body)}.encode()) != Status::kOk);
  const bool applied = history.apply(endorsed(DocumentKind::kNetworkUpdate, body)) == Status::kOk;
  const Network& now = history.current();
  REQUIRE(now.serial == (applied ? 1U : 0U) && now.name == kNetwork.name && now.flaw().empty());
  NetworkHistory again{kNetwork};
  REQUIRE(again.restore(history.encode()) && again.current().encode() == now.encode());
  return applied;
}

bool check_history(ByteView bytes) {
  NetworkHistory history{kNetwork};
  const bool sound = history.restore(bytes);
  REQUIRE(history.updates_after(0).size() == history.current().serial && history.current().flaw().empty());
  return sound;
}

bool check_relay_record(ByteView bytes) {
  const auto record = RelayRegistry::Record::parse(bytes);
  if (!record) return false;
  REQUIRE(RelayRegistry::Record::parse(record->encode()).value().encode() == record->encode());
  const Network others;
  RelayRegistry registry{others};
  registry.restore(kNow, *record);
  registry.sweep(kNow);
  for (const ListedRelay& relay : registry.vote())
    REQUIRE(relay.weight >= 1 && relay.weight <= others.weight_cap_kbit);
  return true;
}

bool check_lease(ByteView body) {
  REQUIRE(!Lease::verify(endorsed(DocumentKind::kLeaseVote, body), kNetwork, kNow));
  const auto lease = Lease::verify(endorsed(DocumentKind::kLease, body), kNetwork, kNow);
  if (!lease) return false;
  REQUIRE(Lease::service_in(lease->to_document()) == lease->claim.identity.signing);
  REQUIRE(lease->expires > kNow && kNetwork.ipv4_range.contains(IpAddress::v4(lease->ipv4)));
  REQUIRE(starts_with(body, body_of(lease->to_document())));
  return true;
}

bool check_time(ByteView body) {
  const auto time = verify_time(endorsed(DocumentKind::kTime, body), {}, kNetwork.authorities[0]);
  REQUIRE(!time || starts_with(body, body_of(time_document({}, *time))));
  return time.has_value();
}

bool check_tail(ByteView bytes) {
  const auto fields = Reader{bytes}.array<PublishedTail::kSize - sizeof(Signature)>();
  const auto encoded =
      Reader{with_signature("spindrift v1 published tail", fields)}.array<PublishedTail::kSize>();
  const Tail tail = PublishedTail::verify(encoded, kSigner.signing.public_key()).value().tail;
  REQUIRE(!tail.lasts(kNow, 0s) || start_of(tail.expiry) < kNow + 5min);
  return true;
}

bool check_request(ByteView bytes) {
  const auto request = parse_request(bytes);
  if (!request) return false;
  const Bytes encoded = encode(*request);
  REQUIRE(encoded.size() <= bytes.size() && encode(parse_request(encoded).value()) == encoded);
  return true;
}

bool check_reply(ByteView bytes) {
  const auto reply = Reply::parse(bytes);
  REQUIRE(!reply || (starts_with(bytes, reply->encode()) && !describe(reply->status).empty()));
  return reply.has_value();
}

template <class Stored>
bool check_stored(ByteView bytes) {
  const auto stored = Stored::parse(bytes);
  if (!stored) return false;
  const Bytes encoded = stored->encode();
  REQUIRE(encoded.size() <= bytes.size() && Stored::parse(encoded).value().encode() == encoded);
  return true;
}

bool check_text(ByteView bytes) {
  const auto identity = PublicIdentity::parse(text_of(bytes));
  REQUIRE(!identity || identity->to_string() == to_lower(text_of(bytes)));
  const auto name = canonical_name(text_of(bytes));
  if (!name) return identity.has_value();
  REQUIRE(canonical_name(*name) == name && name->find('/') == std::string::npos);
  const auto key = key_in_name(*name);
  REQUIRE(!key || (name->ends_with(key_name_of(*key)) && !is_claimable(*name)));
  return true;
}

// In the order of Kind. Each returns whether its parser accepted the bytes.
constexpr std::array<bool (*)(ByteView), kKinds> kChecks{check_descriptor,
                                                         check_claim,
                                                         check_document,
                                                         check_list,
                                                         check_lease,
                                                         check_time,
                                                         check_tail,
                                                         check_request,
                                                         check_reply,
                                                         check_stored<PinnedRelays>,
                                                         check_stored<NamePins>,
                                                         check_text,
                                                         check_network,
                                                         check_update,
                                                         check_history,
                                                         check_changes,
                                                         check_list_document,
                                                         check_item,
                                                         check_relay_record};

}  // namespace

std::vector<Bytes> seeds() {
  std::vector<Bytes> all;
  const auto add = [&](Kind kind, ByteView bytes) {
    REQUIRE(kChecks[kind](bytes));
    all.push_back(Writer{}.u8(kind).bytes(bytes).finish());
  };
  const VerifyKey& key = kSigner.signing.public_key();
  const Claim claim = Claim::sign(kSigner, "www.example.anon");
  add(kDescriptor, unsigned_part(descriptor()->encoded));
  const ExitPolicy exit{.name = "x", .rules = {{{kAddress.address, 24}, true}, {{IpAddress{}, 0}, false}}};
  add(kDescriptor, unsigned_part(Descriptor::sign(kSigner, {kAddress}, {}, kNow, exit)->encoded));
  add(kClaim, unsigned_part(claim.encoded));
  add(kDocument, time_document({}, kNow).sign(kSigner.signing).encode());
  add(kList, kFirstList.encode());
  add(kLease, body_of(Lease{claim, 0x0ad00001, kNow + 1h}.to_document()));
  add(kTime, body_of(time_document({}, kNow)));
  add(kTail, unsigned_part(PublishedTail{{.expiry = step_at(kNow) + 3}, 9}.sign(kSigner.signing)));
  for (const Request& request : std::vector<Request>{
           TimeRequest{}, RelaysRequest{kNow, true, kNow, 1, {RelayId{2}}}, VoteRequest{{1, 2}},
           HolderRequest{claim.name, 1}, LeasesRequest{{1, 2}}, RegisterRequest{{1, 2}}, ClaimRequest{{1, 2}},
           PublishRequest{key, true, {PublishedTail::Encoded{}}}, LookUpRequest{claim.name},
           LookUpRequest{key}, LookUpRequest{ipv6_of(key)}}) {
    add(kRequest, encode(request));
  }
  add(kReply, Reply{Status::kOk, kNow, {1}, {{2}, {3, 4}}, 5, 6, {{7}}}.encode());
  const Sample sample{{key, kNow, kNow}};
  add(kPins, PinnedRelays{sample, {{key, sample}}, {{key, sample}}}.encode());
  ChaChaRandom random{1};
  NamePins names{random};
  names.check(claim.name, key);
  add(kNamePins, names.encode());
  add(kText, bytes_of("www." + key_name_of(key)));
  add(kText, bytes_of(kSigner.public_part().to_string()));

  Network next = kNetwork;
  next.serial = 1;
  next.authorities.push_back({{{1}, {2}}, descriptor()->addresses, key});
  next.authorities.push_back({{{3}, {4}}, {kAddress}});
  const Document update = NetworkUpdate{kNow, next}.to_document().sign(kSigner.signing);
  add(kNetworkFile, next.encode());
  add(kUpdate, update.body());
  add(kHistory, Writer{}.u8(1).sized(2, update.encode()).view());
  const ListChanges changes{{VerifyKey{1}}, {kNow + 1s, kNow + 1h, {{VerifyKey{2}, 7}}}};
  const Document later = changes.applied_to(kFirstList).to_document().sign(kSigner.signing);
  add(kChanges, changes.encode());
  add(kListDocument, later.encode());
  add(kListDocument, later.with_body(DocumentKind::kListChanges, changes.encode()).encode());
  add(kItem, successor()->encoded);
  add(kItem, successor()->patch_from(*descriptor()));
  add(kRelayRecord, RelayRegistry::Record{descriptor(), 1, 2, false, 3, 4s, true, kNow}.encode());
  return all;
}

void fuzz(ByteView input) {
  if (!input.empty()) kChecks[input[0] % kKinds](input.subspan(1));
}

}  // namespace spindrift::test
