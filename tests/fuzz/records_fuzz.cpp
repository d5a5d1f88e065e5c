// The first byte picks a parser. Signed records are parsed as they come, and again under a true signature.
#include <algorithm>

#include "core/base/text.hpp"
#include "core/crypto/chacha_random.hpp"
#include "core/node/name_pins.hpp"
#include "core/path/pins.hpp"
#include "core/records/messages.hpp"
#include "core/records/names.hpp"
#include "core/records/relay_table.hpp"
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
  kKinds
};

constexpr WallTime kNow{1'800'000'000s};
const Identity kSigner{IdentitySeed{}};
const Network kNetwork{.name = "fuzz", .authorities = {{kSigner.public_part(), {}}}};

Descriptor::Ptr descriptor() {
  return Descriptor::sign(kSigner, {*Endpoint::parse("192.0.2.1:1"), *Endpoint::parse("[2001:db8::1]:1")}, {},
                          kNow);
}

Bytes with_signature(std::string_view label, ByteView bytes) {
  return Writer{}.bytes(bytes).bytes(kSigner.signing.sign(label, bytes)).finish();
}
Bytes endorsed(DocumentKind kind, ByteView body) {
  return Document{kind, to_bytes(body)}.sign(kSigner.signing).encode();
}
Bytes unsigned_part(ByteView record) { return to_bytes(record.first(record.size() - sizeof(Signature))); }
Bytes body_of(DocumentKind kind, const Document& document) {
  return to_bytes(*document.verified_body(kind, kNetwork, 0));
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
  REQUIRE(!document->verified_body(DocumentKind::kTime, kNetwork, 2));
  return true;
}

bool check_list(ByteView body) {
  const auto list = RelayList::verify(endorsed(DocumentKind::kRelayList, body), kNetwork);
  if (!list) return false;
  REQUIRE(starts_with(body, body_of(DocumentKind::kRelayList, list->to_document())));
  static const RelayTable::Descriptors kHeld{{kSigner.signing.public_key(), descriptor()}};
  const RelayTable table{*list, kHeld};
  ChaChaRandom random{1};
  REQUIRE(table.usable() == (table.draw(random, [](const Relay&) { return true; }) != nullptr ? 1U : 0U));
  return true;
}

bool check_lease(ByteView body) {
  const auto lease = Lease::verify(endorsed(DocumentKind::kLease, body), kNetwork, kNow);
  if (!lease) return false;
  REQUIRE(lease->expires > kNow && kNetwork.ipv4_range.contains(IpAddress::v4(lease->ipv4)));
  REQUIRE(starts_with(body, body_of(DocumentKind::kLease, lease->to_document())));
  return true;
}

bool check_time(ByteView body) {
  const auto time = verify_time(endorsed(DocumentKind::kTime, body), {}, kNetwork.authorities[0]);
  REQUIRE(!time || starts_with(body, body_of(DocumentKind::kTime, time_document({}, *time))));
  return time.has_value();
}

bool check_tail(ByteView bytes) {
  const auto fields = Reader{bytes}.array<PublishedTail::kSize - sizeof(Signature)>();
  const auto encoded =
      Reader{with_signature("spindrift v1 published tail", fields)}.array<PublishedTail::kSize>();
  const auto tail = PublishedTail::verify(encoded, kSigner.signing.public_key());
  REQUIRE(tail && (!tail->lasts(kNow, 0s) || start_of(tail->expiry) < kNow + 5min));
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
                                                         check_text};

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
  add(kClaim, unsigned_part(claim.encoded));
  add(kDocument, time_document({}, kNow).sign(kSigner.signing).encode());
  add(kList, body_of(DocumentKind::kRelayList, RelayList{kNow, kNow, {{key, 5}, {key, 0}}}.to_document()));
  add(kLease, body_of(DocumentKind::kLease, Lease{claim, 0x0ad00001, kNow + 1h}.to_document()));
  add(kTime, body_of(DocumentKind::kTime, time_document({}, kNow)));
  add(kTail, unsigned_part(PublishedTail::sign({.expiry = step_at(kNow) + 3}, kSigner.signing)));
  for (const Request& request :
       std::vector<Request>{TimeRequest{}, RelaysRequest{kNow, true}, RegisterRequest{{1, 2}},
                            ClaimRequest{{1, 2}}, PublishRequest{key, true, {PublishedTail::Encoded{}}},
                            LookUpRequest{claim.name}, LookUpRequest{key}, LookUpRequest{ipv6_of(key)}}) {
    add(kRequest, encode(request));
  }
  add(kReply, Reply{Status::kOk, kNow, {1}, {{2}, {3, 4}}}.encode());
  const Sample sample{{key, kNow, kNow}};
  add(kPins, PinnedRelays{sample, {{key, sample}}, {{key, sample}}}.encode());
  ChaChaRandom random{1};
  NamePins names{random};
  names.check(claim.name, key);
  add(kNamePins, names.encode());
  add(kText, bytes_of("www." + key_name_of(key)));
  add(kText, bytes_of(kSigner.public_part().to_string()));
  return all;
}

void fuzz(ByteView input) {
  if (!input.empty()) kChecks[input[0] % kKinds](input.subspan(1));
}

}  // namespace spindrift::test
