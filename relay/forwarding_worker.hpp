#pragma once

#include "relay/conveyor.hpp"
#include "relay/parcel_queue.hpp"

namespace spindrift {

// A further thread's part in forwarding. It does no I/O, and starts no thread itself. The public methods are
// for that thread alone; ForwardingCommons gives the rules.
class ForwardingWorker final : Conveyor::Desk {
 public:
  ForwardingWorker(ForwardingCommons& commons, DatagramSink& socket, std::unique_ptr<Random> random);

  void receive(Instant now, std::span<const Received> datagrams);
  Instant poll(Instant now);
  // True once after each posting. The main thread must then be made to call Forwarder::collect_parcels().
  [[nodiscard]] bool has_posted() { return std::exchange(posted_, false); }

 private:
  friend class Forwarder;

  void take_other(const Endpoint& from, MutableBytes datagram) override;
  void take_delivery(const Peeler::ToRole& to, CellView cell) override;
  bool catches(std::size_t line, CellView cell) override;
  void post(const ParcelQueue::Label& label, ByteView bytes, bool from_stranger);

  ForwardingCommons& commons_;
  std::unique_ptr<Random> random_;
  DropCounts drops_;
  Egress egress_;
  Conveyor conveyor_;
  ParcelQueue parcels_;
  bool posted_ = false;
};

}  // namespace spindrift
