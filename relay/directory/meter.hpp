#pragma once

#include "core/path/key_ring.hpp"
#include "core/path/uplink.hpp"

namespace spindrift {

// Measures what one relay forwards, by loops of ordinary cells at rising rates. A relay can hide capacity,
// but cannot show more than it has: only cells that come back intact count.
class Meter {
 public:
  Meter(Instant now, Uplink& uplink, const Descriptor& relay, std::uint32_t most_kbit);

  Instant poll(Instant now);

  [[nodiscard]] const VerifyKey& relay() const { return link_->guard().signing; }
  // In kbit/s, once it is known.
  [[nodiscard]] std::optional<std::uint32_t> result() const { return result_; }

 private:
  struct Burst {
    double kbit;
    Instant began = kNever;
    std::size_t sent = 0;
    std::size_t returned = 0;
    Instant first_return{};
    Instant last_return{};

    [[nodiscard]] std::size_t size() const;
  };

  void send(Instant now);
  bool on_return(Instant now, const Arrival& arrival);
  void judge();

  Uplink& uplink_;
  std::shared_ptr<Attachment> link_;
  KeyRing keys_;
  Mailbox mailbox_;
  double most_kbit_;
  Instant attach_by_;
  Burst burst_;
  std::uint64_t number_ = 0;  // Of the burst.
  double best_kbit_ = 0;
  std::optional<std::uint32_t> result_;
};

}  // namespace spindrift
