#include "core/records/messages.hpp"

#include "core/base/overloaded.hpp"
#include "core/records/fields.hpp"
#include "core/records/relay_list.hpp"

namespace spindrift {
namespace {

constexpr std::string_view kProofLabel = "spindrift v1 proof";

enum RequestType : std::uint8_t { kTime = 1, kRelays, kRegister, kClaim, kPublish, kLookUp };
enum SubjectType : std::uint8_t { kByName = 1, kByKey, kByAddress };

void write_subject(Writer& out, const LookUpRequest::Subject& subject) {
  std::visit(Overloaded{[&](const std::string& name) { out.u8(kByName).sized(1, bytes_of(name)); },
                        [&](const VerifyKey& key) { out.u8(kByKey).bytes(key); },
                        [&](const IpAddress& address) { out.u8(kByAddress).bytes(address.bytes); }},
             subject);
}

LookUpRequest read_look_up(Reader& in) {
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

Request read_request(Reader& in) {
  switch (in.u8()) {
    case kTime:
      return TimeRequest{in.array<16>()};
    case kRelays:
      return RelaysRequest{read_time(in), in.u8() != 0};
    case kRegister:
      return RegisterRequest{to_bytes(in.sized(2)), in.u32(), in.array<64>()};
    case kClaim:
      return ClaimRequest{to_bytes(in.sized(2)), in.u64(), in.array<64>()};
    case kPublish:
      return read_publish(in);
    case kLookUp:
      return read_look_up(in);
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

Bytes encode(const Request& request) {
  Writer out;
  out.u8(kRecordVersion);
  std::visit(
      Overloaded{
          [&](const TimeRequest& r) { out.u8(kTime).bytes(r.nonce); },
          [&](const RelaysRequest& r) { out.u8(kRelays).u48(millis_of(r.since)).u8(r.wait ? 1 : 0); },
          [&](const RegisterRequest& r) {
            out.u8(kRegister).sized(2, r.descriptor).u32(r.capacity_kbit).bytes(r.proof);
          },
          [&](const ClaimRequest& r) { out.u8(kClaim).sized(2, r.claim).u64(r.solution).bytes(r.proof); },
          [&](const PublishRequest& r) {
            out.u8(kPublish).bytes(r.service).u8(r.replace ? 1 : 0).u8(r.tails.size());
            for (const auto& tail : r.tails) out.bytes(tail);
            out.bytes(r.proof);
          },
          [&](const LookUpRequest& r) { write_subject(out.u8(kLookUp), r.subject); }},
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

std::string_view describe(Status status) {
  switch (status) {
    case Status::kOk:
      return "accepted";
    case Status::kMalformed:
      return "the directory could not read the request";
    case Status::kBadSignature:
      return "a signature is wrong";
    case Status::kStale:
      return "the directory holds a newer record for this key";
    case Status::kTaken:
      return "it is registered to another key";
    case Status::kNotFound:
      return "the directory does not know it";
    case Status::kBadPuzzle:
      return "the puzzle's solution is wrong; the network file may be out of date";
    case Status::kFull:
      return "the directory is full";
    case Status::kStorageFailed:
      return "the directory could not write to its disk";
    case Status::kUnreachable:
      return "the directory got no answer at the relay's address; check `addresses`, the firewall and port "
             "forwarding";
  }
  return "refused for a reason that this version does not know";
}

Bytes Reply::encode() const {
  Writer out;
  out.u8(kRecordVersion).u8(static_cast<std::uint8_t>(status)).u48(millis_of(time));
  out.sized(4, document).u16(items.size());
  for (const Bytes& item : items) out.sized(2, item);
  return out.finish();
}

std::optional<Reply> Reply::parse(ByteView bytes) {
  Reader in{bytes};
  in.require(in.u8() == kRecordVersion);
  Reply reply{static_cast<Status>(in.u8()), read_time(in), to_bytes(in.sized(4))};
  const std::size_t count = in.u16();
  in.require(count <= kMostRelays);
  for (std::size_t i = 0; i < count && in.ok(); ++i) reply.items.push_back(to_bytes(in.sized(2)));
  if (!in.ok()) return std::nullopt;
  return reply;
}

}  // namespace spindrift
