#include "core/records/document.hpp"

#include <algorithm>
#include <set>

#include "core/records/fields.hpp"

namespace spindrift {
namespace {
constexpr std::string_view kLabel = "spindrift v1 document";
}

std::optional<Document> Document::parse(ByteView bytes) {
  Reader in{bytes};
  in.require(in.u8() == kRecordVersion);
  const auto kind = static_cast<DocumentKind>(in.u8());
  Document document{kind, to_bytes(in.sized(4))};
  const std::size_t count = in.u8();
  in.require(count <= kMostAuthorities);
  for (std::size_t i = 0; i < count && in.ok(); ++i) {
    document.endorsements_.push_back({RelayId{in.u48()}, in.array<64>()});
  }
  if (!in.done()) return std::nullopt;
  return document;
}

Bytes Document::signed_part() const {
  return Writer{}.u8(kRecordVersion).u8(static_cast<std::uint8_t>(kind_)).sized(4, body_).finish();
}

Document& Document::sign(const SigningKey& authority) {
  endorsements_.push_back({relay_id_of(authority.public_key()), authority.sign(kLabel, signed_part())});
  return *this;
}

Bytes Document::encode() const {
  Writer out;
  out.bytes(signed_part()).u8(endorsements_.size());
  for (const Endorsement& each : endorsements_) {
    out.u48(static_cast<std::uint64_t>(each.authority)).bytes(each.signature);
  }
  return out.finish();
}

std::optional<ByteView> Document::verified_body(DocumentKind kind, const Network& network,
                                                std::size_t needed) const {
  if (kind != kind_) return std::nullopt;
  const Bytes message = signed_part();
  std::set<VerifyKey> signers;
  for (const Authority& authority : network.authorities) {
    const VerifyKey& key = authority.identity.signing;
    const auto found = std::ranges::find(endorsements_, relay_id_of(key), &Endorsement::authority);
    if (found != endorsements_.end() && verify(key, kLabel, message, found->signature)) signers.insert(key);
  }
  if (signers.size() < needed) return std::nullopt;
  return body_;
}

}  // namespace spindrift
