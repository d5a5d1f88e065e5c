#include "core/ip/redirects.hpp"

#include "core/base/writer.hpp"

namespace spindrift {
namespace {

Segment with_ports(Segment segment, std::uint16_t source, std::uint16_t destination, Bytes& storage) {
  segment.source_port = source;
  segment.destination_port = destination;
  if (segment.bytes.empty()) return segment;
  storage.assign(segment.bytes.begin(), segment.bytes.end());
  SpanWriter{storage}.u16(source).u16(destination);  // TCP and UDP both begin so.
  segment.bytes = storage;
  return segment;
}

}  // namespace

void Redirects::add(Protocol protocol, std::uint16_t published, std::uint16_t local) {
  local_of_[{protocol, published}] = local;
  published_of_[{protocol, local}] = published;
}

Segment Redirects::inward(const Segment& segment, Bytes& storage) const {
  const auto found = local_of_.find({segment.flow_protocol(), segment.destination_port});
  return found == local_of_.end() ? segment
                                  : with_ports(segment, segment.source_port, found->second, storage);
}

std::optional<Segment> Redirects::outward(const Segment& segment, Bytes& storage) const {
  const std::pair source{segment.flow_protocol(), segment.source_port};
  if (const auto found = published_of_.find(source); found != published_of_.end())
    return with_ports(segment, found->second, segment.destination_port, storage);
  return local_of_.contains(source) ? std::nullopt : std::optional{segment};
}

}  // namespace spindrift
