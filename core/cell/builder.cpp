#include "core/cell/builder.hpp"

#include <algorithm>

namespace spindrift {
namespace {

// A section ready to be sealed: the nonce that each relay will see, and what the last one is to do.
struct Plan {
  std::span<const Hop> hops;
  Section section;
  Command last_command;
  std::uint64_t last_target;
  std::array<Block, kSlots> nonces{};

  [[nodiscard]] Routing routing(std::size_t i) const {
    if (i + 1 == hops.size()) return {section, last_command, hops[i].expiry, last_target};
    return {section, Command::kForward, hops[i].expiry, static_cast<std::uint64_t>(hops[i + 1].relay)};
  }
};

void xor_bytes(MutableBytes data, ByteView mask) {
  using Word = std::uint64_t;
  static_assert(kRoutingSize % sizeof(Word) == 0 && kSlotSize % sizeof(Word) == 0);
  mask = mask.first(data.size());
  for (std::size_t at = 0; at + sizeof(Word) <= data.size(); at += sizeof(Word)) {
    std::array<Word, 2> words{};
    std::memcpy(&words.front(), data.data() + at, sizeof(Word));
    std::memcpy(&words.back(), mask.data() + at, sizeof(Word));
    words.front() ^= words.back();
    std::memcpy(data.data() + at, &words.front(), sizeof(Word));
  }
}

// Builds the header from the last relay's view back to the first's. A head also wraps `body`, which a tail
// leaves empty.
void seal_section(const Plan& plan, Random& random, std::span<std::uint8_t, kHeaderSize> header,
                  MutableBytes body) {
  const std::size_t count = plan.hops.size();
  std::array<HopKeys::HeaderStream, kSlots> streams{};
  for (std::size_t i = 0; i < count; ++i)
    plan.hops[i].key->keys.xor_header_stream(plan.nonces[i], streams[i]);

  // The slots behind the last relay's own: random, then the filler that the earlier relays shift in.
  const MutableBytes behind = header.subspan<kNonceSize + kSlotSize>();
  const MutableBytes filler = behind.last((count - 1) * kSlotSize);
  random.fill(behind.first(behind.size() - filler.size()));
  std::ranges::fill(filler, 0);
  for (std::size_t i = 1; i < count; ++i) {
    xor_bytes(filler.first(i * kSlotSize),
              ByteView{streams[i - 1]}.first(HopKeys::kHeaderStreamUsed).last(i * kSlotSize));
  }

  for (std::size_t i = count; i-- > 0;) {
    const SlotKey& key = *plan.hops[i].key;
    const bool last = i + 1 == count;
    if (!last) copy_bytes(header.subspan(kNonceSize, behind.size()), behind);
    SpanWriter front{header};
    front.bytes(plan.nonces[i]).bytes(key.public_key).claim(kMacSize);
    plan.routing(i).write(front);
    xor_bytes(header.subspan(kHiddenOffset, last ? kRoutingSize : kHiddenSize), streams[i]);
    if (!body.empty()) key.keys.xor_body_stream(plan.nonces[i], body.first<kBodySize>());
    copy_bytes(key.keys.mac(header, plan.section, plan.hops[i].expiry, body), header.subspan<kMacOffset>());
  }
}

Tail seal_tail(const Plan& plan, const PayloadKey& payload_key, Random& random) {
  Tail tail{.first = plan.hops.front().relay,
            .expiry = std::ranges::min(plan.hops, {}, &Hop::expiry).expiry,
            .payload_key = payload_key};
  seal_section(plan, random, tail.header, {});
  return tail;
}

}  // namespace

TailLayers::TailLayers(std::span<const Hop> hops) : count_{static_cast<std::uint8_t>(hops.size())} {
  SpanWriter out{keys_.writable()};
  for (const Hop& hop : hops) out.bytes(hop.key->secrets.step()).bytes(hop.key->secrets.wide());
}

void TailLayers::undo(Block arrived_nonce, BodyView body) const {
  Block nonce = arrived_nonce;
  for (std::size_t i = count_; i-- > 0;) {
    const ByteView layer = keys_.expose().subspan(i * kLayerSize, kLayerSize);
    nonce = Aes128Inverse{layer.first<16>()}.decrypt(nonce);
    Hctr2{layer.last<16>()}.decrypt(nonce, body);
  }
}

Tail build_tail(std::span<const Hop> hops, Handle handle, const Block& arriving_nonce,
                const PayloadKey& payload_key, Random& random) {
  const auto target = static_cast<std::uint64_t>(handle);
  const Command last = (target & kRelayHandleBit) != 0 ? Command::kForward : Command::kHandOver;
  Plan plan{hops, Section::kTail, last, target & ~kRelayHandleBit};
  Block nonce = arriving_nonce;
  for (std::size_t i = hops.size(); i-- > 0;) plan.nonces[i] = nonce = hops[i].key->step_back.decrypt(nonce);
  return seal_tail(plan, payload_key, random);
}

Tail build_deliver_tail(const Hop& hop, Role role, Random& random) {
  Plan plan{{&hop, 1}, Section::kTail, Command::kDeliver, static_cast<std::uint64_t>(role)};
  random.fill(plan.nonces[0]);
  return seal_tail(plan, hop.key->keys.deliver_key(plan.nonces[0]), random);
}

void build_cell(std::span<const Hop> head, const Tail& tail, const Payload& payload, Random& random,
                CellView cell) {
  const MutableBytes inner = head.empty() ? cell.payload() : cell.body().last<kPayloadSize>();
  copy_bytes(payload, inner);
  Hctr2{tail.payload_key.expose()}.encrypt({}, inner);
  if (head.empty()) {
    copy_bytes(tail.header, cell.header());
    random.fill(cell.body().last<kHeaderSize>());
    return;
  }
  copy_bytes(tail.header, cell.body());
  Plan plan{head, Section::kHead, Command::kJoin, static_cast<std::uint64_t>(tail.first)};
  random.fill(plan.nonces[0]);
  for (std::size_t i = 1; i < head.size(); ++i) {
    plan.nonces[i] = head[i - 1].key->keys.next_nonce(plan.nonces[i - 1]);
  }
  seal_section(plan, random, cell.header(), cell.body());
}

Payload open_payload(const PayloadKey& key, CellView cell) {
  Payload payload = to_array(cell.payload());
  Hctr2{key.expose()}.decrypt({}, payload);
  return payload;
}

}  // namespace spindrift
