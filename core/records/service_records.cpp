#include "core/records/service_records.hpp"

#include <bit>

#include "core/crypto/hash.hpp"
#include "core/records/fields.hpp"
#include "core/records/names.hpp"

namespace spindrift {
namespace {

constexpr unsigned kNoIpv6 = 1;
constexpr std::string_view kClaimLabel = "spindrift v1 claim";
constexpr std::string_view kTailLabel = "spindrift v1 published tail";

Digest puzzle_of(const Network& network, const Claim& claim) {
  return digest("spindrift v1 puzzle", {bytes_of(network.name), claim.encoded});
}

bool solves(const Digest& puzzle, std::uint64_t solution, unsigned bits) {
  ByteArray<8> encoded{};
  SpanWriter{encoded}.u64(solution);
  const std::uint64_t top = Reader{digest("spindrift v1 solution", {puzzle, encoded})}.u64();
  return static_cast<unsigned>(std::countl_zero(top)) >= bits;
}

}  // namespace

Claim Claim::sign(const Identity& identity, std::string_view name, bool ipv6) {
  const PublicIdentity shown = identity.public_part();
  Writer out;
  out.u8(kRecordVersion)
      .bytes(shown.signing)
      .bytes(shown.noise)
      .sized(1, bytes_of(name))
      .u8(ipv6 ? 0 : kNoIpv6);
  const Signature signature = identity.signing.sign(kClaimLabel, out.view());
  return {shown, std::string{name}, out.bytes(signature).finish(), ipv6};
}

std::optional<Claim> Claim::verify(ByteView bytes) {
  if (bytes.size() < sizeof(Signature) || bytes.size() > kMostBytes) return std::nullopt;
  Reader whole{bytes};
  const ByteView signed_part = whole.take(bytes.size() - sizeof(Signature));
  Reader in{signed_part};
  in.require(in.u8() == kRecordVersion);
  Claim claim{{in.array<32>(), in.array<32>()},
              std::string{text_of(in.sized(1))},
              to_bytes(bytes),
              (in.u8() & kNoIpv6) == 0};
  in.require(claim.name.empty() || (canonical_name(claim.name) == claim.name && is_claimable(claim.name)));
  if (!in.ok() || !spindrift::verify(claim.identity.signing, kClaimLabel, signed_part, whole.array<64>())) {
    return std::nullopt;
  }
  return claim;
}

bool solves_puzzle(const Network& network, const Claim& claim, std::uint64_t solution) {
  return solves(puzzle_of(network, claim), solution, network.puzzle_bits);
}

std::uint64_t solve_puzzle(const Network& network, const Claim& claim) {
  const Digest puzzle = puzzle_of(network, claim);
  std::uint64_t solution = 0;
  while (!solves(puzzle, solution, network.puzzle_bits)) ++solution;
  return solution;
}

Document Lease::to_document() const {
  return {DocumentKind::kLease, Writer{}.sized(2, claim.encoded).u32(ipv4).u48(millis_of(expires)).finish()};
}

std::optional<Lease> Lease::verify(ByteView document, const Network& network, WallTime now) {
  const auto parsed = Document::parse(document);
  if (!parsed) return std::nullopt;
  const auto body = parsed->verified_body(DocumentKind::kLease, network, network.majority());
  if (!body) return std::nullopt;
  Reader in{*body};
  auto claim = Claim::verify(in.sized(2));
  if (!claim) return std::nullopt;
  Lease lease{std::move(*claim), in.u32(), read_time(in)};
  if (!in.ok() || lease.expires <= now || !network.is_lease(lease.ipv4)) return std::nullopt;
  return lease;
}

PublishedTail::Encoded PublishedTail::sign(const Tail& tail, const SigningKey& service) {
  Encoded encoded{};
  SpanWriter out{encoded};
  out.u48(millis_of(start_of(tail.expiry)));
  tail.write(out);
  const Signature signature = service.sign(kTailLabel, out.written());
  out.bytes(signature);
  return encoded;
}

std::optional<Tail> PublishedTail::verify(const Encoded& encoded, const VerifyKey& service) {
  Reader whole{encoded};
  const ByteView signed_part = whole.take(kSize - sizeof(Signature));
  if (!spindrift::verify(service, kTailLabel, signed_part, whole.array<64>())) return std::nullopt;
  Reader in{signed_part};
  const Step expiry = step_at(read_time(in));
  return Tail::read(in, expiry);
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
  if (!parsed) return std::nullopt;
  const auto body = parsed->verified_body(DocumentKind::kTime, Network{.authorities = {authority}}, 1);
  if (!body) return std::nullopt;
  Reader in{*body};
  in.require(in.array<16>() == nonce);
  const WallTime time = read_time(in);
  return in.ok() ? std::optional{time} : std::nullopt;
}

}  // namespace spindrift
