#include "relay/forwarding_worker.hpp"

namespace spindrift {

ForwardingWorker::ForwardingWorker(ForwardingCommons& commons, DatagramSink& socket,
                                   std::unique_ptr<Random> random)
    : commons_{commons},
      random_{std::move(random)},
      egress_{socket, 0, drops_},
      conveyor_{commons, *this, egress_, *random_, drops_} {}

void ForwardingWorker::receive(Instant now, std::span<const Received> datagrams) {
  const std::shared_lock reading{commons_.gate};
  conveyor_.set_time(now, commons_.clock.at(now));
  conveyor_.receive(datagrams);
}

Instant ForwardingWorker::poll(Instant now) {
  const std::shared_lock reading{commons_.gate};
  conveyor_.set_time(now, commons_.clock.at(now));
  return conveyor_.poll();
}

void ForwardingWorker::take_other(const Endpoint& from, MutableBytes datagram) {
  post(ParcelQueue::Other{from}, datagram, commons_.clients.find(from) == nullptr);
}

void ForwardingWorker::take_delivery(const Peeler::ToRole& to, CellView cell) {
  post(to, cell.bytes(), false);
}

bool ForwardingWorker::catches(std::size_t line, CellView cell) {
  post(ParcelQueue::Unpeeled{line}, cell.bytes(), false);
  return true;
}

void ForwardingWorker::post(const ParcelQueue::Label& label, ByteView bytes, bool from_stranger) {
  if (!parcels_.post(label, bytes, from_stranger)) return drops_.count(Drop::kCongested);
  posted_ = true;
}

}  // namespace spindrift
