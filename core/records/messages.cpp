#include "core/records/messages.hpp"

#include "core/base/overloaded.hpp"
#include "core/records/fields.hpp"
#include "core/records/names.hpp"
#include "core/records/relay_list.hpp"

namespace spindrift {
namespace {

constexpr std::string_view kProofLabel = "spindrift v1 proof";

enum RequestType : std::uint8_t {
  kTime = 1,
  kRelays,
  kRegister,
  kClaim,
  kPublish,
  kLookUp,
  kVote,
  kHolder,
  kLeases
};
enum SubjectType : std::uint8_t { kByName = 1, kByKey, kByAddress };

void write_subject(Writer& out, const LookUpRequest::Subject& subject) {
  std::visit(Overloaded{[&](const std::string& name) { out.u8(kByName).sized(1, bytes_of(name)); },
                        [&](const VerifyKey& key) { out.u8(kByKey).bytes(key); },
                        [&](const IpAddress& address) { out.u8(kByAddress).bytes(address.bytes); }},
             subject);
}

LookUpRequest::Subject read_subject(Reader& in) {
  const std::uint8_t type = in.u8();
  if (type == kByName) return {std::string{text_of(in.sized(1))}};
  if (type == kByKey) return {in.array<32>()};
  in.require(type == kByAddress);
  return {IpAddress{in.array<16>()}};
}

PublishRequest read_publish(Reader& in) {
  PublishRequest request{in.array<32>(), in.u8() != 0};
  const std::size_t count = in.u8();
  in.require(count <= kMostTailsPublished);
  for (std::size_t i = 0; i < count && in.ok(); ++i)
    request.tails.push_back(in.array<PublishedTail::kSize>());
  request.proof = in.array<64>();
  return request;
}

RelaysRequest read_relays(Reader& in) {
  RelaysRequest request{read_time(in), in.u8() != 0, read_time(in), in.u32()};
  const std::size_t count = in.u16();
  in.require(count <= kMostWanted);
  for (std::size_t i = 0; i < count && in.ok(); ++i) request.wanted.push_back(RelayId{in.u48()});
  return request;
}

void write_items(Writer& out, const std::vector<Bytes>& items) {
  out.u16(items.size());
  for (const Bytes& item : items) out.sized(2, item);
}

std::vector<Bytes> read_items(Reader& in) {
  std::vector<Bytes> items;
  const std::size_t count = in.u16();
  in.require(count <= kMostRelays);
  for (std::size_t i = 0; i < count && in.ok(); ++i) items.push_back(to_bytes(in.sized(2)));
  return items;
}

Request read_request(Reader& in) {
  switch (in.u8()) {
    case kTime:
      return TimeRequest{in.array<16>()};
    case kRelays:
      return read_relays(in);
    case kRegister:
      return RegisterRequest{to_bytes(in.sized(2)), in.u32(), in.array<64>(), in.u32(), in.u8() != 0};
    case kClaim:
      return ClaimRequest{to_bytes(in.sized(2)), in.u64(), in.array<64>()};
    case kPublish:
      return read_publish(in);
    case kLookUp:
      return LookUpRequest{read_subject(in), in.u64()};
    case kVote:
      return VoteRequest{to_bytes(in.sized(4))};
    case kHolder:
      return HolderRequest{std::string{text_of(in.sized(1))}, in.u32()};
    case kLeases:
      return LeasesRequest{to_bytes(in.sized(1))};
    default:
      in.fail();
      return TimeRequest{};
  }
}

}  // namespace

Signature prove(const SigningKey& key, const SessionBinding& binding) {
  return key.sign(kProofLabel, binding);
}

bool is_proof(const Signature& proof, const VerifyKey& key, const SessionBinding& binding) {
  return verify(key, kProofLabel, binding, proof);
}

Digest look_up_puzzle(const SessionBinding& binding) {
  return digest("spindrift v1 look-up puzzle", {binding});
}

bool answers(const Lease& lease, const LookUpRequest::Subject& subject) {
  const VerifyKey& key = lease.claim.identity.signing;
  return std::visit(Overloaded{[&](const std::string& name) { return name == lease.claim.name; },
                               [&](const VerifyKey& asked) { return asked == key; },
                               [&](const IpAddress& address) {
                                 return address == IpAddress::v4(lease.ipv4) || address == ipv6_of(key);
                               }},
                    subject);
}

Bytes encode(const Request& request) {
  Writer out;
  out.u8(kRecordVersion);
  std::visit(
      Overloaded{
          [&](const TimeRequest& r) { out.u8(kTime).bytes(r.nonce); },
          [&](const RelaysRequest& r) {
            out.u8(kRelays).u48(millis_of(r.since)).u8(r.wait ? 1 : 0);
            out.u48(millis_of(r.until)).u32(r.serial).u16(r.wanted.size());
            for (const RelayId id : r.wanted) out.u48(static_cast<std::uint64_t>(id));
          },
          [&](const RegisterRequest& r) {
            out.u8(kRegister).sized(2, r.descriptor).u32(r.capacity_kbit).bytes(r.proof);
            out.u32(r.family).u8(r.leaving ? 1 : 0);
          },
          [&](const ClaimRequest& r) { out.u8(kClaim).sized(2, r.document).u64(r.solution).bytes(r.proof); },
          [&](const PublishRequest& r) {
            out.u8(kPublish).bytes(r.service).u8(r.replace ? 1 : 0).u8(r.tails.size());
            for (const auto& tail : r.tails) out.bytes(tail);
            out.bytes(r.proof);
          },
          [&](const LookUpRequest& r) {
            write_subject(out.u8(kLookUp), r.subject);
            out.u64(r.solution);
          },
          [&](const VoteRequest& r) { out.u8(kVote).sized(4, r.document); },
          [&](const HolderRequest& r) { out.u8(kHolder).sized(1, bytes_of(r.name)).u32(r.ipv4); },
          [&](const LeasesRequest& r) { out.u8(kLeases).sized(1, r.from); }},
      request);
  return out.finish();
}

std::optional<Request> parse_request(ByteView bytes) {
  Reader in{bytes};
  in.require(in.u8() == kRecordVersion);
  Request request = read_request(in);
  // What follows is for later versions.
  if (!in.ok()) return std::nullopt;
  return request;
}

Bytes Reply::encode() const {
  Writer out;
  out.u8(kRecordVersion).u8(static_cast<std::uint8_t>(status)).u48(millis_of(time));
  write_items(out.sized(4, document), items);
  write_items(out.u8(price).u32(serial), updates);
  return out.finish();
}

std::optional<Reply> Reply::parse(ByteView bytes) {
  Reader in{bytes};
  in.require(in.u8() == kRecordVersion);
  Reply reply{static_cast<Status>(in.u8()),
              read_time(in),
              to_bytes(in.sized(4)),
              read_items(in),
              in.u8(),
              in.u32(),
              read_items(in)};
  if (!in.ok()) return std::nullopt;
  return reply;
}

}  // namespace spindrift
