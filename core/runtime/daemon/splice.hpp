#pragma once

#include "core/runtime/daemon/bandwidth.hpp"
#include "core/runtime/event_loop.hpp"
#include "core/session/conduits.hpp"

namespace spindrift {

struct SpliceCounts {
  std::uint64_t from_socket = 0;
  std::uint64_t to_socket = 0;
};

struct SpliceOptions {
  Bytes first_bytes{};  // Already read from the socket.
  // The socket's input counts as ended if it brings more than this.
  std::uint64_t most_from_socket = UINT64_MAX;
  // These two may be shared, and must outlive the splice.
  Bandwidth* bandwidth = nullptr;  // For both ways. Its burst is at least Splice::kLeastBurst.
  SpliceCounts* counts = nullptr;
};

// Copies both ways between a TCP connection and a conduit. A slow reader slows the writer, each direction
// ends by itself, and a cut on either side resets the other.
class Splice {
 public:
  using Options = SpliceOptions;
  static constexpr std::size_t kLeastBurst = 4096;

  // `on_end` must destroy the splice. It never runs inside the constructor.
  Splice(EventLoop& loop, FileDescriptor connected_socket, std::unique_ptr<Conduit> conduit,
         std::function<void()> on_end, Options options = {});
  // Resets both sides, unless both had finished.
  ~Splice();
  Splice(const Splice&) = delete;
  Splice& operator=(const Splice&) = delete;

 private:
  void resume();
  void check();
  void advance(bool readable);
  void end();
  [[nodiscard]] bool copy_to_socket();
  [[nodiscard]] bool copy_from_socket();
  // How much of `wanted` the bandwidth allows now. If none, it books a turn.
  std::size_t affordable(std::size_t wanted);
  void spend(std::size_t bytes);
  [[nodiscard]] bool finished() const { return input_ended_ && output_ended_; }

  FileDescriptor socket_;
  std::unique_ptr<Conduit> conduit_;
  std::function<void()> on_end_;
  Options options_;
  FdWatch watch_;
  Timer resume_;
  Timer check_;
  Conduit::Input for_socket_;
  std::size_t written_ = 0;  // Of that.
  std::size_t booked_ = 0;   // Drawn from the bandwidth, to be spent when the pause is over.
  bool paused_ = false;
  bool reads_first_ = true;
  bool input_ended_ = false;
  bool output_ended_ = false;
};

}  // namespace spindrift
