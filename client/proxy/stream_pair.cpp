#include "client/proxy/stream_pair.hpp"

#include "core/runtime/sockets.hpp"

namespace spindrift {

StreamPair::StreamPair(EventLoop& loop, FileDescriptor visitor, FileDescriptor target,
                       std::function<void()> on_end)
    : on_end_{std::move(on_end)},
      visitor_{loop, std::move(visitor),
               [this](bool readable, bool) { on_ready(visitor_, target_, readable); }},
      target_{loop, std::move(target),
              [this](bool readable, bool) { on_ready(target_, visitor_, readable); }} {
  target_.watch.want(false, true);
}

StreamPair::~StreamPair() {
  if (finished()) return;
  reset_on_close(visitor_.socket);
  reset_on_close(target_.socket);
}

void StreamPair::on_ready(Side& side, Side& other, bool readable) {
  connected_ = connected_ || is_connected(target_.socket);
  const bool may_read = readable && !side.input_ended && other.unsent.empty();
  if (!connected_ || !flush(side) || (may_read && !copy(side, other)) || finished()) {
    const auto on_end = std::move(on_end_);  // It must outlive this object.
    return on_end();
  }
  side.watch.want(!side.input_ended && other.unsent.empty(), !side.unsent.empty());
  other.watch.want(!other.input_ended && side.unsent.empty(), !other.unsent.empty());
}

bool StreamPair::flush(Side& side) {
  if (side.unsent.empty()) return true;
  const Transfer sent = transmit(side.socket, side.unsent);
  side.unsent = to_bytes(ByteView{side.unsent}.subspan(sent.size));
  return sent.result != Transfer::Result::kFailed;
}

bool StreamPair::copy(Side& from, Side& to) {
  ByteArray<kChunk> buffer;
  const Transfer read = receive(from.socket, buffer);
  if (read.result != Transfer::Result::kDone) return read.result == Transfer::Result::kWouldBlock;
  if (read.size == 0) {
    from.input_ended = true;
    end_output(to.socket);
    return true;
  }
  const ByteView chunk = ByteView{buffer}.first(read.size);
  const Transfer sent = transmit(to.socket, chunk);
  to.unsent = to_bytes(chunk.subspan(sent.size));
  return sent.result != Transfer::Result::kFailed;
}

}  // namespace spindrift
