#pragma once

#include "core/ip/packet.hpp"
#include "core/ip/tcp.hpp"

namespace spindrift {

// Joins the small TCP segments of a flow that follow one another, so that the far end has fewer to write and
// to acknowledge. Packets come out in the order in which they went in.
class Merger {
 public:
  using OnPacket = std::function<void(const IpPacket&)>;

  explicit Merger(OnPacket on_packet) : on_packet_{std::move(on_packet)} {}

  void add(const IpPacket& packet);
  void flush();

 private:
  [[nodiscard]] bool continues(const IpPacket& packet, const TcpHeader& next) const;

  OnPacket on_packet_;
  Bytes held_;
  std::size_t tcp_start_ = 0;
  IpAddress source_;
  IpAddress destination_;
};

}  // namespace spindrift
