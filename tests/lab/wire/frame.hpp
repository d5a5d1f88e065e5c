#pragma once

#include <optional>

#include "core/base/bytes.hpp"

namespace spindrift::wire {

// What a TAP device reads or writes at once: a virtio-net header and an Ethernet frame, which is either one
// packet or a GSO run of TCP or UDP packets behind one set of headers. The bytes are borrowed.
class Frame {
 public:
  static constexpr std::size_t kMaxSize = 65536 + 64;

  static std::optional<Frame> parse(ByteView bytes);

  // The last byte of the destination's MAC address; zero for multicast.
  [[nodiscard]] std::uint8_t port() const { return port_; }
  [[nodiscard]] std::size_t packets() const { return packets_; }
  [[nodiscard]] ByteView bytes() const { return bytes_; }

  // A frame with `count` of a run's packets, starting at `first`.
  [[nodiscard]] Bytes slice(std::size_t first, std::size_t count) const;

 private:
  void fix_ip_header(MutableBytes slice, std::size_t first) const;
  void fix_transport_header(MutableBytes slice, std::size_t first, bool last) const;

  ByteView bytes_;
  std::uint8_t port_ = 0;
  bool udp_ = false;
  bool ipv6_ = false;
  std::size_t packets_ = 1;
  std::size_t segment_size_ = 0;
  std::size_t transport_at_ = 0;
  std::size_t payload_at_ = 0;
};

}  // namespace spindrift::wire
