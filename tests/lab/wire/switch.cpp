#include "tests/lab/wire/switch.hpp"

#include <cerrno>
#include <sstream>

#include "core/base/reader.hpp"

namespace spindrift::wire {

int Switch::add_port(std::uint8_t port) {
  ports_[port] = open_tap("port" + std::to_string(port));
  return ports_[port].get();
}

void Switch::set_delay(std::uint8_t one, std::uint8_t other, Duration delay) {
  delays_[one][other] = delay;
  delays_[other][one] = delay;
}

void Switch::receive(std::uint8_t port, Instant now) {
  for (int i = 0; i < kMaxFramesPerTurn; ++i) {
    const ssize_t size = read(ports_[port].get(), scratch_.data(), scratch_.size());
    if (size < 0) {
      // A deleted device would otherwise stay readable for ever.
      if (errno == EBADFD) ports_[port] = {};
      return;
    }
    const auto frame = Frame::parse(ByteView{scratch_}.first(static_cast<std::size_t>(size)));
    if (frame && frame->port() != port && ports_[frame->port()].is_open()) {
      carry(*frame, now + delays_[port][frame->port()]);
    } else {
      undeliverable_ += frame ? frame->packets() : 1;
    }
  }
}

// A run stays whole unless a loss falls inside it; then the stretches between the losses go on.
void Switch::carry(const Frame& frame, Instant due) {
  std::size_t first = 0;
  const auto pass_until = [&](std::size_t end) {
    const std::size_t count = end - first;
    if (count == frame.packets()) {
      enqueue(frame.port(), frame.bytes(), count, due);
    } else if (count > 0) {
      enqueue(frame.port(), frame.slice(first, count), count, due);
    }
  };
  for (std::size_t packet = 0; loss_.p() > 0 && packet < frame.packets(); ++packet) {
    if (!loss_(random_)) continue;
    pass_until(packet);
    first = packet + 1;
    ++lost_;
  }
  pass_until(frame.packets());
}

void Switch::enqueue(std::uint8_t port, ByteView bytes, std::size_t packets, Instant due) {
  if (queued_bytes_ + bytes.size() > kMaxQueuedBytes) {
    overflow_ += packets;
    return;
  }
  Slot& slot = slot_at(std::chrono::floor<Tick>(due));
  slot.entries.push_back({port, packets, bytes.size()});
  append(slot.bytes, bytes);
  queued_bytes_ += bytes.size();
  ++frames_;
}

Switch::Slot& Switch::slot_at(Instant tick) {
  const auto next = slots_.lower_bound(tick);
  if (next != slots_.end() && next->first == tick) return next->second;
  if (spare_slots_.empty()) return slots_[tick];
  Slots::node_type spare = std::move(spare_slots_.back());
  spare_slots_.pop_back();
  spare.key() = tick;
  return slots_.insert(next, std::move(spare))->second;
}

void Switch::deliver(Instant now) {
  while (deadline() <= now) {
    Slots::node_type slot = slots_.extract(slots_.begin());
    empty_slot(slot.mapped(), now - slot.key() > 1ms);
    if (spare_slots_.size() < kMaxSpareSlots) spare_slots_.push_back(std::move(slot));
  }
}

void Switch::empty_slot(Slot& slot, bool late) {
  Reader frames{slot.bytes};
  for (const Slot::Entry& entry : slot.entries) {
    const bool written = write(ports_[entry.port].get(), frames.take(entry.size).data(), entry.size) >= 0;
    (written ? delivered_ : undeliverable_) += entry.packets;
    if (late) late_ += entry.packets;
  }
  queued_bytes_ -= slot.bytes.size();
  slot.entries.clear();
  slot.bytes.clear();
}

std::string Switch::counters_as_json() const {
  std::ostringstream json;
  json << R"({"frames":)" << frames_ << R"(,"delivered":)" << delivered_ << R"(,"lost":)" << lost_
       << R"(,"overflow":)" << overflow_ << R"(,"undeliverable":)" << undeliverable_ << R"(,"late":)" << late_
       << R"(,"queued_bytes":)" << queued_bytes_ << '}';
  return json.str();
}

}  // namespace spindrift::wire
