#pragma once

#include "core/path/address_book.hpp"
#include "core/records/descriptor.hpp"

namespace spindrift {

// A client's Carrier: it also takes in the cells that come by the tails it issued, and has timers.
class Route : public Carrier {
 public:
  // Yields the current descriptor of a public peer, or null if there is none.
  using PublicPeer = std::function<Descriptor::Ptr()>;

  void on_arrival(ArrivalHandler handler) { handler_ = std::move(handler); }
  virtual Instant poll(Instant now) = 0;

 protected:
  bool pass_on(Instant now, Arrival& arrival) const { return handler_ && handler_(now, arrival); }

 private:
  ArrivalHandler handler_;
};

}  // namespace spindrift
