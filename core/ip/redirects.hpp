#pragma once

#include <map>

#include "core/ip/segment.hpp"

namespace spindrift {

// The ports of a service whose traffic goes to another port of this machine. Visitors see only the former.
class Redirects {
 public:
  void add(Protocol protocol, std::uint16_t published, std::uint16_t local);

  // A changed segment borrows `storage`, and has a stale checksum.
  [[nodiscard]] Segment inward(const Segment& segment, Bytes& storage) const;
  // Nothing for a segment from whatever else holds a redirected port, which visitors must never hear.
  [[nodiscard]] std::optional<Segment> outward(const Segment& segment, Bytes& storage) const;

 private:
  using Ports = std::map<std::pair<Protocol, std::uint16_t>, std::uint16_t>;

  Ports local_of_;
  Ports published_of_;
};

}  // namespace spindrift
