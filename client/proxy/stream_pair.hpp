#pragma once

#include "core/base/bytes.hpp"
#include "core/runtime/event_loop.hpp"

namespace spindrift {

// Copies between a visitor's TCP connection and one to the target. It reads from one side only when the other
// has taken all that came before, so each way holds at most kChunk bytes and a slow reader slows the writer.
class StreamPair {
 public:
  static constexpr std::size_t kChunk = 32768;

  // `target` may still be connecting. `on_end` must destroy the pair.
  StreamPair(EventLoop& loop, FileDescriptor visitor, FileDescriptor target, std::function<void()> on_end);
  // Resets both connections, unless both had finished.
  ~StreamPair();

 private:
  struct Side {
    Side(EventLoop& loop, FileDescriptor connection, std::function<void(bool, bool)> on_ready)
        : socket{std::move(connection)}, watch{loop, socket.get(), std::move(on_ready)} {}

    FileDescriptor socket;
    FdWatch watch;
    Bytes unsent;  // To this side.
    bool input_ended = false;
  };

  void on_ready(Side& side, Side& other, bool readable);
  [[nodiscard]] static bool flush(Side& side);
  [[nodiscard]] static bool copy(Side& from, Side& to);
  [[nodiscard]] bool finished() const { return visitor_.input_ended && target_.input_ended; }

  std::function<void()> on_end_;
  Side visitor_;
  Side target_;
  bool connected_ = false;
};

}  // namespace spindrift
