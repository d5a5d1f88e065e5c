#include "tests/bench/relay_traffic.hpp"

namespace spindrift {

RelayTraffic::RelayTraffic(const OnionSchedule& onion, std::size_t keys) {
  const OnionKey ours = onion.current(kNow);
  RelayList list;
  RelayTable::Descriptors descriptors;
  for (std::uint32_t i = 0; i < kNeighbours; ++i) {
    const Identity identity{IdentitySeed::generate(random_)};
    const OnionKeys secrets{kNow, random_};
    const Endpoint address{IpAddress::v4(0x0a000001 + (i << 16U)), kDefaultPort};
    list.relays.push_back({identity.signing.public_key(), 1, 0, 0, address});
    descriptors[identity.signing.public_key()] =
        Descriptor::sign(identity, {address}, secrets.schedule(), kNow);
    const OnionKey theirs = secrets.schedule().current(kNow);
    const SharedSecret shared = agree(secrets.secret(theirs.bit), ours.public_key).value();
    masks_.push_back({"spindrift v1 relay link", {shared.expose(), theirs.public_key, ours.public_key}});
  }
  relays_ = std::make_shared<RelayTable>(list, descriptors);
  keys_.reserve(keys);
  while (keys_.size() < keys) keys_.push_back(SlotKey::generate(ours, random_).value());
}

// Only the first slot is built. To one relay, the rest of a real cell looks just as random.
void RelayTraffic::make(Arrival& arrival, std::size_t key) {
  const std::uint64_t kind = random_.below(6);
  const Routing routing{
      .section = kind < 3 ? Section::kHead : Section::kTail,
      .command = kind == 0 ? Command::kJoin : Command::kForward,
      .expiry = draw_expiry(kNow, Lifetime::kBrief, random_),
      .target = static_cast<std::uint64_t>(relays_->all()[random_.below(kNeighbours)].id())};
  const HopKeys& keys = keys_[key].keys;
  const CellView cell{arrival.bytes};
  random_.fill(cell.bytes());
  HopKeys::HeaderStream hidden{};
  SpanWriter out{hidden};
  routing.write(out);
  keys.xor_header_stream(to_array(cell.nonce()), hidden);
  copy_bytes(keys_[key].public_key, cell.slot_key());
  copy_bytes(out.written(), cell.header().subspan<kHiddenOffset>());
  const ByteView covered = routing.section == Section::kHead ? ByteView{cell.body()} : ByteView{};
  copy_bytes(keys.mac(cell.header(), routing.section, routing.expiry, covered), cell.mac());

  const std::size_t from = random_.below(kNeighbours);
  arrival.from = &relays_->all()[from];
  masks_[from].apply(LinkType::kCell, cell);
}

}  // namespace spindrift
