#pragma once

#include "core/base/bytes.hpp"
#include "core/runtime/event_loop.hpp"

namespace spindrift {

// One asker's TCP connection (RFC 7766). Queries may be pipelined, and replies leave as they are ready. It
// reads no more while kMaxAwaited queries are open or replies are unsent, which bounds both buffers.
class DnsConnection {
 public:
  static constexpr std::size_t kMaxAwaited = 16;

  // Each message must get one reply(), at once or later. `on_end` must destroy the connection.
  DnsConnection(EventLoop& loop, FileDescriptor socket, Duration idle_timeout,
                std::function<void(ByteView)> on_message, std::function<void()> on_end);

  // An empty message means that the asker does not speak DNS, and ends the reading.
  void reply(ByteView message);

 private:
  void on_ready(bool readable);
  void on_idle();
  [[nodiscard]] bool receive();
  [[nodiscard]] bool send();
  void deliver();
  [[nodiscard]] bool has_room() const { return awaited_ < kMaxAwaited && output_.empty(); }
  void end();

  FileDescriptor socket_;
  Duration idle_timeout_;
  std::function<void(ByteView)> on_message_;
  std::function<void()> on_end_;
  FdWatch watch_;
  Timer idle_;
  Bytes input_;
  Bytes output_;
  std::size_t awaited_ = 0;
  bool input_ended_ = false;
};

}  // namespace spindrift
