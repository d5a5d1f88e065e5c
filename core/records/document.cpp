#include "core/records/document.hpp"

#include <algorithm>

#include "core/records/fields.hpp"

namespace spindrift {
namespace {

constexpr std::string_view kDocumentLabel = "spindrift v1 document";
// Room for the authorities before and after an update.
constexpr std::size_t kMostEndorsements = 2 * kMostAuthorities;

}  // namespace

std::optional<Document> Document::parse(ByteView bytes) {
  Reader in{bytes};
  in.require(in.u8() == kRecordVersion);
  const auto kind = static_cast<DocumentKind>(in.u8());
  Document document{kind, to_bytes(in.sized(4))};
  const std::size_t count = in.u8();
  in.require(count <= kMostEndorsements);
  for (std::size_t i = 0; i < count && in.ok(); ++i) {
    document.endorsements_.push_back({RelayId{in.u48()}, in.array<64>()});
  }
  if (!in.done()) return std::nullopt;
  return document;
}

Bytes Document::signed_part() const {
  return Writer{}.u8(kRecordVersion).u8(static_cast<std::uint8_t>(kind_)).sized(4, body_).finish();
}

Bytes Document::encode() const {
  Writer out;
  out.bytes(signed_part()).u8(endorsements_.size());
  for (const Endorsement& each : endorsements_) {
    out.u48(static_cast<std::uint64_t>(each.authority)).bytes(each.signature);
  }
  return out.finish();
}

void Document::put(const Endorsement& endorsement) {
  std::erase_if(endorsements_,
                [&](const Endorsement& each) { return each.authority == endorsement.authority; });
  if (endorsements_.size() == kMostEndorsements) endorsements_.erase(endorsements_.begin());
  endorsements_.push_back(endorsement);
  // One order, so that authorities who hold the same signatures hold the same bytes.
  std::ranges::sort(endorsements_, {}, &Endorsement::authority);
}

Document& Document::sign(const SigningKey& authority) {
  put({relay_id_of(authority.public_key()), authority.sign(kDocumentLabel, signed_part())});
  return *this;
}

void Document::merge(const Document& other, std::span<const VerifyKey> keys) {
  const Bytes message = signed_part();
  for (const VerifyKey& key : keys) {
    const auto found = std::ranges::find(other.endorsements_, relay_id_of(key), &Endorsement::authority);
    if (found != other.endorsements_.end() && verify(key, kDocumentLabel, message, found->signature))
      put(*found);
  }
}

Document Document::with_body(DocumentKind kind, Bytes body) const {
  Document other{kind, std::move(body)};
  other.endorsements_ = endorsements_;
  return other;
}

std::vector<VerifyKey> Document::signers(std::span<const VerifyKey> keys) const {
  const Bytes message = signed_part();
  std::vector<VerifyKey> found;
  for (const VerifyKey& key : keys) {
    const auto at = std::ranges::find(endorsements_, relay_id_of(key), &Endorsement::authority);
    if (at != endorsements_.end() && verify(key, kDocumentLabel, message, at->signature))
      found.push_back(key);
  }
  return found;
}

}  // namespace spindrift
