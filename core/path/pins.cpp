#include "core/path/pins.hpp"

#include <algorithm>

#include "core/records/fields.hpp"

namespace spindrift {
namespace {

constexpr std::uint8_t kPinsVersion = 1;

void write_sample(Writer& out, const Sample& sample) {
  out.u8(sample.size());
  for (const Pin& pin : sample)
    out.bytes(pin.identity).u48(millis_of(pin.expires)).u48(millis_of(pin.last_listed));
}

Sample read_sample(Reader& in) {
  Sample sample;
  for (std::size_t left = in.u8(); left > 0 && in.ok(); --left) {
    sample.push_back({in.array<32>(), read_time(in), read_time(in)});
  }
  return sample;
}

}  // namespace

void maintain(Sample& sample, const SampleRules& rules, const RelayTable& relays, WallTime now,
              Random& random, const std::function<const Relay*()>& draw) {
  // Coarse, so that the file changes seldom and does not record when the node was in use.
  const WallTime hour = std::chrono::floor<std::chrono::hours>(now);
  std::erase_if(sample, [&](const Pin& pin) { return now >= pin.expires; });
  std::size_t listed = 0;
  for (Pin& pin : sample) {
    const Relay* relay = relays.find(pin.identity);
    if (relay == nullptr || relay->listing.weight == 0) continue;
    pin.last_listed = hour;
    ++listed;
  }
  std::erase_if(sample, [&](const Pin& pin) { return hour - pin.last_listed > rules.unlisted_life; });
  for (; listed < rules.listed && sample.size() < rules.most; ++listed) {
    const Relay* relay = draw();
    if (relay == nullptr) return;
    const WallTime expires = now + random.between(rules.least_life, rules.most_life);
    sample.push_back({relay->listing.identity, std::chrono::floor<std::chrono::seconds>(expires), hour});
  }
}

bool holds(const Sample& sample, const Relay& relay) {
  return std::ranges::find(sample, relay.listing.identity, &Pin::identity) != sample.end();
}

Bytes PinnedRelays::encode() const {
  Writer out;
  write_sample(out.u8(kPinsVersion), guards);
  for (const auto* samples : {&middles, &outers}) {
    out.u16(samples->size());
    for (const auto& [owner, sample] : *samples) write_sample(out.bytes(owner), sample);
  }
  return out.finish();
}

std::optional<PinnedRelays> PinnedRelays::parse(ByteView bytes) {
  Reader in{bytes};
  in.require(in.u8() == kPinsVersion);
  PinnedRelays pinned{read_sample(in)};
  for (auto* samples : {&pinned.middles, &pinned.outers}) {
    for (std::size_t left = in.u16(); left > 0 && in.ok(); --left) {
      const VerifyKey owner = in.array<32>();
      samples->emplace(owner, read_sample(in));
    }
  }
  if (!in.done()) return std::nullopt;
  return pinned;
}

}  // namespace spindrift
