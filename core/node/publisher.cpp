#include "core/node/publisher.hpp"

#include <algorithm>

#include "core/records/ranking.hpp"

namespace spindrift {

Publisher::Publisher(Overlay& overlay, const Identity& identity, Claim claim,
                     const std::shared_ptr<Tree>& tree, TreeRoute& route)
    : claimer_{overlay, identity, std::move(claim), tree},
      shop_{overlay, identity, claimer_.document(), tree, route} {}

Instant Publisher::poll(Instant now) {
  Instant next = claimer_.poll(now);
  const Network& network = shop_.overlay.network();
  if (claimer_.lease() && std::exchange(serial_, network.serial) != network.serial) {
    stockists_.clear();
    const Ranking ranking = rank_authorities(network, bytes_of(claim().shown_name()));
    for (const auto& machines : std::span{ranking}.first(network.witnesses()))
      stockists_.emplace_back(shop_, machines);
  }
  for (Stockist& stockist : stockists_) next = std::min(next, stockist.poll(now));
  return next;
}

Publisher::State Publisher::state() const {
  if (std::ranges::any_of(stockists_, &Stockist::stocked)) return State::kPublished;
  return refusal() == Status::kOk ? State::kClaiming : State::kRefused;
}

std::optional<std::uint32_t> Publisher::ipv4() const {
  return claimer_.lease() ? std::optional{claimer_.lease()->ipv4} : std::nullopt;
}

}  // namespace spindrift
