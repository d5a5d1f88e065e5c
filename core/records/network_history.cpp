#include "core/records/network_history.hpp"

#include <algorithm>

#include "core/records/fields.hpp"

namespace spindrift {
namespace {
constexpr Duration kFormerSignersLast = 24h;
constexpr std::size_t kMostFormers = 4;
constexpr std::size_t kUpdatesAtOnce = 32;
}  // namespace

Document NetworkUpdate::to_document() const {
  return {DocumentKind::kNetworkUpdate, Writer{}.u48(millis_of(proposed)).bytes(network.encode()).finish()};
}

std::optional<NetworkUpdate> NetworkUpdate::read(const Document& document) {
  Reader in{document.body()};
  const WallTime proposed = read_time(in);
  std::optional<Network> network = Network::parse(in.rest());
  if (!network || document.kind() != DocumentKind::kNetworkUpdate) return std::nullopt;
  return NetworkUpdate{proposed, std::move(*network)};
}

Status NetworkHistory::apply(ByteView document) {
  const auto parsed = document.size() <= kMostUpdateBytes ? Document::parse(document) : std::nullopt;
  std::optional<NetworkUpdate> update = parsed ? NetworkUpdate::read(*parsed) : std::nullopt;
  if (!update) return Status::kMalformed;
  Network& next = update->network;
  if (next.name != current_.name || next.ipv4_range != current_.ipv4_range) return Status::kMalformed;
  if (next.serial != current_.serial + 1) return Status::kStale;
  if (!parsed->has_majority(current_.signers())) return Status::kBadSignature;
  if (updates_.size() == kMostUpdates) return Status::kFull;
  next.formers = current_.formers;
  if (!std::ranges::is_permutation(next.signers(), current_.signers()))
    next.formers.push_back({current_.signers(), update->proposed + kFormerSignersLast});
  if (next.formers.size() > kMostFormers) next.formers.erase(next.formers.begin());
  current_ = std::move(next);
  updates_.push_back(to_bytes(document));
  return Status::kOk;
}

std::vector<Bytes> NetworkHistory::updates_after(std::uint32_t serial) const {
  if (serial < root_serial_ || serial >= current_.serial) return {};
  const auto rest = std::span{updates_}.subspan(serial - root_serial_);
  const auto first = rest.first(std::min(rest.size(), kUpdatesAtOnce));
  return {first.begin(), first.end()};
}

Bytes NetworkHistory::encode() const {
  Writer out;
  out.u8(kRecordVersion);
  for (const Bytes& update : updates_) out.sized(2, update);
  return out.finish();
}

bool NetworkHistory::restore(ByteView stored) {
  Reader in{stored};
  in.require(in.u8() == kRecordVersion);
  while (in.remaining() > 0) {
    const ByteView bytes = in.sized(2);
    const std::optional<Document> document = Document::parse(bytes);
    const std::optional<NetworkUpdate> update = document ? NetworkUpdate::read(*document) : std::nullopt;
    in.require(update && (update->network.serial <= current_.serial || apply(bytes) == Status::kOk));
  }
  return in.ok();
}

}  // namespace spindrift
