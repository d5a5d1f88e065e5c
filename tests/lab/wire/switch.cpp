#include "tests/lab/wire/switch.hpp"

#include <algorithm>
#include <cerrno>
#include <sstream>
#include <tuple>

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
    if (count == 0) return;
    enqueue(frame.port(), count == frame.packets() ? to_bytes(frame.bytes()) : frame.slice(first, count),
            count, due);
  };
  for (std::size_t packet = 0; loss_.p() > 0 && packet < frame.packets(); ++packet) {
    if (!loss_(random_)) continue;
    pass_until(packet);
    first = packet + 1;
    ++lost_;
  }
  pass_until(frame.packets());
}

bool Switch::later(const Queued& one, const Queued& other) {
  return std::tie(one.due, one.serial) > std::tie(other.due, other.serial);
}

void Switch::enqueue(std::uint8_t port, Bytes bytes, std::size_t packets, Instant due) {
  if (queued_bytes_ + bytes.size() > kMaxQueuedBytes) {
    overflow_ += packets;
    return;
  }
  queued_bytes_ += bytes.size();
  queue_.push_back({due, frames_++, port, packets, std::move(bytes)});
  std::push_heap(queue_.begin(), queue_.end(), later);
}

void Switch::deliver(Instant now) {
  while (deadline() <= now) {
    std::pop_heap(queue_.begin(), queue_.end(), later);
    const Queued& frame = queue_.back();
    const bool written = write(ports_[frame.port].get(), frame.bytes.data(), frame.bytes.size()) >= 0;
    (written ? delivered_ : undeliverable_) += frame.packets;
    if (now - frame.due > 1ms) late_ += frame.packets;
    queued_bytes_ -= frame.bytes.size();
    queue_.pop_back();
  }
}

std::string Switch::counters_as_json() const {
  std::ostringstream json;
  json << R"({"frames":)" << frames_ << R"(,"delivered":)" << delivered_ << R"(,"lost":)" << lost_
       << R"(,"overflow":)" << overflow_ << R"(,"undeliverable":)" << undeliverable_ << R"(,"late":)" << late_
       << R"(,"queued_frames":)" << queue_.size() << '}';
  return json.str();
}

}  // namespace spindrift::wire
