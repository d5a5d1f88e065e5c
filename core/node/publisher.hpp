#pragma once

#include "core/node/claimer.hpp"
#include "core/node/stockist.hpp"

namespace spindrift {

// Keeps a service findable: holds its name and lease, and keeps enough authorities in its published tails
// that one of them is honest and alive.
class Publisher {
 public:
  enum class State : std::uint8_t { kClaiming, kPublished, kRefused };

  // The tails come from `route`, which the caller polls.
  Publisher(Overlay& overlay, const Identity& identity, Claim claim, const std::shared_ptr<Tree>& tree,
            TreeRoute& route);

  Instant poll(Instant now);

  [[nodiscard]] State state() const;
  [[nodiscard]] Status refusal() const { return claimer_.refusal(); }
  [[nodiscard]] const Claim& claim() const { return claimer_.claim(); }
  [[nodiscard]] std::optional<std::uint32_t> ipv4() const;

 private:
  Claimer claimer_;
  Stockist::Shop shop_;
  std::list<Stockist> stockists_;
  std::optional<std::uint32_t> serial_;  // Of the network file by which they were chosen.
};

}  // namespace spindrift
