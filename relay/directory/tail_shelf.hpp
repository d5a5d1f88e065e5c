#pragma once

#include <deque>
#include <map>

#include "core/records/messages.hpp"
#include "core/records/puzzle.hpp"

namespace spindrift {

// Services' published tails, each handed out once. They die within two minutes, so they are kept in memory.
class TailShelf {
 public:
  static constexpr std::size_t kMostPerService = 2 * kMostTailsPublished;
  static constexpr std::size_t kMostTails = 500'000;

  // A request's place among those of its session.
  struct Order {
    std::uint64_t session;
    std::uint64_t position;
  };

  // Returns false if the shelf is full. A request that a replacement has overtaken is ignored.
  bool put(WallTime now, const PublishRequest& request, Order order = {});
  // In bits. It holds those who ask to the rate at which the service has been supplying.
  unsigned price(Instant now, const VerifyKey& service);
  std::vector<Bytes> take(WallTime now, const VerifyKey& service);
  [[nodiscard]] bool runs_low(const VerifyKey& service) const;
  void forget_expired(Instant now, WallTime wall);

 private:
  struct Stock {
    std::deque<PublishedTail::Encoded> tails;
    std::size_t last_batch = 0;
    Order replaced{};
    Price price{{.per_second = 4, .free_burst = 24, .per_bit = 2}};
  };

  void forget_expired(WallTime now, Stock& stock);

  std::map<VerifyKey, Stock> stocks_;
  std::size_t total_ = 0;
};

}  // namespace spindrift
