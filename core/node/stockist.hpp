#pragma once

#include "core/node/overlay.hpp"

namespace spindrift {

// Keeps one authority in a service's published tails, at the first of its machines that answers.
class Stockist {
 public:
  struct Shop {
    Overlay& overlay;
    const Identity& identity;
    const Bytes& lease;  // The document.
    std::shared_ptr<Tree> tree;
    TreeRoute& route;  // Issues the tails. Its owner polls it.
  };

  Stockist(Shop shop, std::vector<Authority> machines);
  Stockist(const Stockist&) = delete;
  Stockist& operator=(const Stockist&) = delete;

  Instant poll(Instant now);
  [[nodiscard]] bool stocked() const { return stocked_; }

 private:
  void open(Instant now);
  bool sees_restart();
  void give_up(Instant now);
  void publish(Instant now, std::size_t count, bool replace);
  void on_wanted(Instant now, bool replaced, Duration waited);

  Shop shop_;
  std::vector<Authority> machines_;
  std::size_t machine_ = 0;

  std::unique_ptr<DirectorySession> session_;
  Descriptor::Ptr last_seen_;  // Of the session's machine.
  Instant next_session_ = kLongAgo;
  unsigned failures_ = 0;
  bool refused_ = false;
  bool leased_ = false;
  bool stocked_ = false;

  std::uint64_t publications_ = 0;
  std::uint64_t breakages_seen_ = 0;
  std::size_t batch_;
  Instant next_batch_ = kNever;
  Instant next_replacement_ = kLongAgo;
};

}  // namespace spindrift
