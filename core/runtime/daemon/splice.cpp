#include "core/runtime/daemon/splice.hpp"

#include <algorithm>

#include "core/runtime/clock.hpp"
#include "core/runtime/sockets.hpp"

namespace spindrift {
namespace {
constexpr std::size_t kLongestSocketRead = std::size_t{64} << 10U;
constexpr Duration kSocketCheckInterval = 1min;
}  // namespace

Splice::Splice(EventLoop& loop, FileDescriptor connected_socket, std::unique_ptr<Conduit> conduit,
               std::function<void()> on_end, Options options)
    : socket_{std::move(connected_socket)},
      conduit_{std::move(conduit)},
      on_end_{std::move(on_end)},
      options_{std::move(options)},
      watch_{loop, socket_.get(), [this](bool readable, bool) { advance(readable); }},
      resume_{loop, [this] { resume(); }},
      check_{loop, [this] { check(); }} {
  probe_when_idle(socket_);
  limit_unsent(socket_);
  // From now on, so that not even the death of this process passes for the end of the data.
  reset_on_close(socket_);
  // A cut may be told while the session's owner is being destroyed, which is no time to call on_end.
  conduit_->on_ready([this] { conduit_->is_cut() ? resume_.start({}) : advance(false); });
  resume_.start({});
  check_.start(kSocketCheckInterval);
}

Splice::~Splice() {
  if (finished()) finish_on_close(socket_);
}

void Splice::end() {
  const auto on_end = std::move(on_end_);  // It must outlive this object.
  on_end();
}

void Splice::resume() {
  paused_ = false;
  // The two directions take turns at scarce bandwidth.
  if (std::exchange(reads_first_, !reads_first_) && !copy_from_socket()) return end();
  advance(true);
}

// A socket that is neither read nor written reports no failure by itself.
void Splice::check() { is_connected(socket_) ? check_.start(kSocketCheckInterval) : end(); }

void Splice::advance(bool readable) {
  if (conduit_->is_cut() || !copy_to_socket() || (readable && !copy_from_socket()) || finished())
    return end();
  const bool has_room = !input_ended_ && conduit_->room() > 0;
  if (has_room && !paused_ && !options_.first_bytes.empty()) resume_.start({});
  watch_.want(has_room && !paused_, written_ < for_socket_.bytes.size() && !paused_);
}

bool Splice::copy_to_socket() {
  while (!output_ended_) {
    const ByteView rest = ByteView{for_socket_.bytes}.subspan(written_);
    if (!rest.empty()) {
      const ByteView part = rest.first(affordable(rest.size()));
      if (part.empty()) return true;
      const Transfer sent = transmit(socket_, part);
      spend(sent.size);
      written_ += sent.size;
      if (options_.counts != nullptr) options_.counts->to_socket += sent.size;
      if (sent.size < part.size()) return sent.result != Transfer::Result::kFailed;
    } else if (for_socket_.ended) {
      end_output(socket_);
      output_ended_ = true;
    } else {
      for_socket_ = conduit_->read();
      written_ = 0;
      if (for_socket_.bytes.empty() && !for_socket_.ended) break;
    }
  }
  return true;
}

bool Splice::copy_from_socket() {
  const std::size_t room = input_ended_ ? 0 : std::min(conduit_->room(), kLongestSocketRead);
  if (Bytes& first = options_.first_bytes; room > 0 && !first.empty()) {
    const std::size_t size = std::min(room, first.size());
    conduit_->write(to_bytes(ByteView{first}.first(size)));
    first = to_bytes(ByteView{first}.subspan(size));
    return true;
  }
  ByteArray<kLongestSocketRead> storage;
  const MutableBytes buffer = MutableBytes{storage}.first(room > 0 ? affordable(room) : 0);
  if (buffer.empty()) return true;
  const Transfer read = receive(socket_, buffer);
  if (read.result != Transfer::Result::kDone) return read.result == Transfer::Result::kWouldBlock;
  const std::size_t size = std::min<std::uint64_t>(read.size, options_.most_from_socket);
  options_.most_from_socket -= size;
  spend(size);
  if (options_.counts != nullptr) options_.counts->from_socket += size;
  if (size > 0) conduit_->write(to_bytes(buffer.first(size)));
  input_ended_ = read.size == 0 || size < read.size;
  if (input_ended_) conduit_->end_output();
  return true;
}

std::size_t Splice::affordable(std::size_t wanted) {
  Bandwidth* bandwidth = options_.bandwidth;
  if (bandwidth == nullptr) return wanted;
  if (paused_) return 0;
  const Instant now = monotonic_now();
  const std::size_t allowed = booked_ + static_cast<std::size_t>(bandwidth->available(now));
  const std::size_t least = std::min(wanted, kLeastBurst);
  if (allowed >= least) return std::min(wanted, allowed);
  paused_ = true;
  resume_.start(bandwidth->draw(now, least - std::exchange(booked_, least)));
  return 0;
}

void Splice::spend(std::size_t bytes) {
  const std::size_t paid = std::min(booked_, bytes);
  booked_ -= paid;
  if (options_.bandwidth != nullptr) options_.bandwidth->draw(monotonic_now(), bytes - paid);
}

}  // namespace spindrift
