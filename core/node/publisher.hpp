#pragma once

#include "core/node/overlay.hpp"

namespace spindrift {

// Keeps a service findable: claims its name and lease, and keeps the directory in published tails.
class Publisher {
 public:
  enum class State : std::uint8_t { kClaiming, kPublished, kRefused };

  // The tails come from `route`, which the caller polls.
  Publisher(Overlay& overlay, const Identity& identity, Claim claim, std::shared_ptr<Tree> tree,
            TreeRoute& route);

  Instant poll(Instant now);

  [[nodiscard]] State state() const { return state_; }
  [[nodiscard]] Status refusal() const { return refusal_; }
  [[nodiscard]] const Claim& claim() const { return claim_; }
  [[nodiscard]] std::optional<std::uint32_t> ipv4() const { return ipv4_; }

 private:
  void claim(Instant now);
  void on_lease(Instant now, const Reply& reply);
  void publish(Instant now, std::size_t count, bool replace);
  void on_wanted(Instant now, bool replaced, Duration waited);

  Overlay& overlay_;
  const Identity& identity_;
  Claim claim_;
  std::uint64_t solution_;
  std::shared_ptr<Tree> tree_;
  TreeRoute& route_;

  std::unique_ptr<DirectorySession> session_;
  Instant next_session_ = kLongAgo;
  Instant renew_at_ = kNever;
  Duration retry_gap_{};
  bool restart_ = false;
  State state_ = State::kClaiming;
  Status refusal_ = Status::kOk;
  std::optional<std::uint32_t> ipv4_;

  bool leased_ = false;
  std::uint64_t publications_ = 0;
  std::uint64_t breakages_seen_ = 0;
  std::size_t batch_;
  Instant next_batch_ = kNever;
  Instant next_replacement_ = kLongAgo;
};

}  // namespace spindrift
