#include "relay/directory/meter.hpp"

#include <algorithm>

namespace spindrift {
namespace {

constexpr Duration kAttachTimeout = 4s;
// Longer than a relay's queue, and short enough that its users hardly notice.
constexpr Duration kBurstLength = 250ms;
constexpr Duration kLongestReturn = 1s;
constexpr double kFirstKbit = 1000;
constexpr double kStep = 3;
constexpr double kShareToPass = 0.75;
// With Ethernet, IPv4 and UDP, as a relay's cap counts.
constexpr double kCellKbit = (kDatagramSize + 42) * 8 / 1000.0;

}  // namespace

std::size_t Meter::Burst::size() const {
  return std::max<std::size_t>(4, static_cast<std::size_t>(kbit * seconds_of(kBurstLength) / kCellKbit));
}

Meter::Meter(Instant now, Uplink& uplink, const Descriptor& relay, std::uint32_t most_kbit)
    : uplink_{uplink},
      link_{uplink.attach(now, relay.identity, {relay.addresses.front()})},
      keys_{uplink.context(), 1},
      mailbox_{uplink.book(), [this](Instant at, Arrival& arrival) { return on_return(at, arrival); }},
      most_kbit_{static_cast<double>(most_kbit)},
      attach_by_{now + kAttachTimeout},
      burst_{std::min(kFirstKbit, most_kbit_)} {}

Instant Meter::poll(Instant now) {
  if (result_) return kNever;
  if (!link_->descriptor()) {
    if (now >= attach_by_) result_ = 0;
    return attach_by_;
  }
  burst_.began = std::min(burst_.began, now);
  const double share = std::min(1.0, seconds_of(now - burst_.began) / seconds_of(kBurstLength));
  while (static_cast<double>(burst_.sent) < share * static_cast<double>(burst_.size())) send(now);
  if (burst_.sent < burst_.size()) return now + 1ms;
  const Instant verdict_at = burst_.began + kBurstLength + kLongestReturn;
  if (burst_.returned < burst_.sent && now < verdict_at) return verdict_at;
  judge();
  return now;
}

void Meter::send(Instant now) {
  ++burst_.sent;
  const Descriptor::Ptr relay = link_->descriptor();
  Path path;
  path.add(*relay);
  const auto head = keys_.hops(now, Section::kHead, path, Lifetime::kBrief);
  const auto tail = keys_.hops(now, Section::kTail, path, Lifetime::kBrief);
  if (!head || !tail) return;
  Payload payload{};
  SpanWriter{payload}.u64(number_);
  uplink_.send(now, *link_, head->hops(), mailbox_.issue(now, tail->hops(), link_->handle(), 0), payload);
}

bool Meter::on_return(Instant now, const Arrival& arrival) {
  // Only we knew the payload key, so zeros that survive the wide-block cipher are proof enough.
  Reader in{arrival.payload};
  if (in.u64() != number_ || !equal_secret(in.take(sizeof(Block)), Block{})) return false;
  if (burst_.returned++ == 0) burst_.first_return = now;
  burst_.last_return = now;
  return true;
}

void Meter::judge() {
  const double share = static_cast<double>(burst_.returned) / static_cast<double>(burst_.sent);
  const Duration spread = std::max(kBurstLength, burst_.last_return - burst_.first_return);
  const double kbit = burst_.kbit * share * seconds_of(kBurstLength) / seconds_of(spread);
  const bool passed = kbit >= kShareToPass * burst_.kbit;
  best_kbit_ = std::max(best_kbit_, passed ? burst_.kbit : kbit);
  if (!passed || burst_.kbit >= most_kbit_) result_ = static_cast<std::uint32_t>(best_kbit_);
  burst_ = {std::min(most_kbit_, kStep * burst_.kbit)};
  ++number_;
}

}  // namespace spindrift
