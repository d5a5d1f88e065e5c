#include "core/records/service_records.hpp"

#include <algorithm>

#include "core/records/fields.hpp"
#include "core/records/names.hpp"

namespace spindrift {
namespace {

constexpr unsigned kNoIpv6 = 1;
constexpr unsigned kPrivate = 2;
constexpr unsigned kNoPackets = 4;
constexpr std::string_view kClaimLabel = "spindrift v1 claim";
constexpr std::string_view kTailLabel = "spindrift v1 published tail";

}  // namespace

Claim Claim::sign(const Identity& identity, std::string_view name, bool ipv6, bool is_private, bool packets) {
  const PublicIdentity shown = identity.public_part();
  Writer out;
  out.u8(kRecordVersion)
      .bytes(shown.signing)
      .bytes(shown.noise)
      .sized(1, bytes_of(name))
      .u8((ipv6 ? 0 : kNoIpv6) | (is_private ? kPrivate : 0) | (packets ? 0 : kNoPackets));
  const Signature signature = identity.signing.sign(kClaimLabel, out.view());
  return {shown, std::string{name}, out.bytes(signature).finish(), ipv6, is_private, packets};
}

std::optional<Claim> Claim::verify(ByteView bytes) {
  if (bytes.size() < sizeof(Signature) || bytes.size() > kMostBytes) return std::nullopt;
  Reader whole{bytes};
  const ByteView signed_part = whole.take(bytes.size() - sizeof(Signature));
  Reader in{signed_part};
  in.require(in.u8() == kRecordVersion);
  Claim claim{{in.array<32>(), in.array<32>()}, std::string{text_of(in.sized(1))}, to_bytes(bytes)};
  const unsigned flags = in.u8();
  claim.ipv6 = (flags & kNoIpv6) == 0;
  claim.is_private = (flags & kPrivate) != 0;
  claim.packets = (flags & kNoPackets) == 0;
  in.require(claim.name.empty() || (canonical_name(claim.name) == claim.name && is_claimable(claim.name)));
  if (!in.ok() || !spindrift::verify(claim.identity.signing, kClaimLabel, signed_part, whole.array<64>())) {
    return std::nullopt;
  }
  return claim;
}

std::string Claim::shown_name() const { return name.empty() ? key_name_of(identity.signing) : name; }

Document Lease::to_document(DocumentKind kind) const {
  return {kind, Writer{}.sized(2, claim.encoded).u32(ipv4).u48(millis_of(expires)).u16(revision).finish()};
}

std::optional<Lease> Lease::read(const Document& document, const Network& network, WallTime now) {
  if (document.kind() != DocumentKind::kLease && document.kind() != DocumentKind::kLeaseVote)
    return std::nullopt;
  Reader in{document.body()};
  auto claim = Claim::verify(in.sized(2));
  if (!claim) return std::nullopt;
  Lease lease{std::move(*claim), in.u32(), read_time(in), in.u16()};
  if (!in.ok() || lease.expires <= now || !network.is_lease(lease.ipv4)) return std::nullopt;
  return lease;
}

std::optional<Lease> Lease::verify(const Document& document, const Network& network, WallTime now) {
  if (document.kind() != DocumentKind::kLease || !is_granted(document, network, now)) return std::nullopt;
  return read(document, network, now);
}

std::optional<Lease> Lease::verify(ByteView document, const Network& network, WallTime now) {
  const auto parsed = Document::parse(document);
  return parsed ? verify(*parsed, network, now) : std::nullopt;
}

VerifyKey Lease::service_in(const Document& document) {
  Reader claim{Reader{document.body()}.sized(2)};
  claim.u8();
  return claim.array<32>();
}

Digest Lease::puzzle(const Network& network) const {
  return digest("spindrift v1 claim puzzle", {bytes_of(network.name), to_document().body()});
}

bool is_granted(const Document& document, const Network& network, WallTime now) {
  return document.has_majority(network.signers()) ||
         std::ranges::any_of(network.formers, [&](const Network::Former& former) {
           return now < former.until && document.has_majority(former.signers);
         });
}

PublishedTail::Encoded PublishedTail::sign(const SigningKey& service) const {
  Encoded encoded{};
  SpanWriter out{encoded};
  out.u48(millis_of(start_of(tail.expiry))).u8(price);
  tail.write(out);
  const Signature signature = service.sign(kTailLabel, out.written());
  out.bytes(signature);
  return encoded;
}

std::optional<PublishedTail> PublishedTail::verify(const Encoded& encoded, const VerifyKey& service) {
  Reader whole{encoded};
  const ByteView signed_part = whole.take(kSize - sizeof(Signature));
  if (!spindrift::verify(service, kTailLabel, signed_part, whole.array<64>())) return std::nullopt;
  Reader in{signed_part};
  const Step expiry = step_at(read_time(in));
  const std::uint8_t price = in.u8();
  return PublishedTail{Tail::read(in, expiry), price};
}

WallTime PublishedTail::expiry_of(const Encoded& encoded) {
  Reader in{encoded};
  return read_time(in);
}

Document time_document(const TimeNonce& nonce, WallTime now) {
  return {DocumentKind::kTime, Writer{}.bytes(nonce).u48(millis_of(now)).finish()};
}

std::optional<WallTime> verify_time(ByteView document, const TimeNonce& nonce, const Authority& authority) {
  const auto parsed = Document::parse(document);
  if (!parsed || parsed->kind() != DocumentKind::kTime || !parsed->has_majority({&authority.signer(), 1}))
    return std::nullopt;
  Reader in{parsed->body()};
  in.require(in.array<16>() == nonce);
  const WallTime time = read_time(in);
  return in.ok() ? std::optional{time} : std::nullopt;
}

}  // namespace spindrift
