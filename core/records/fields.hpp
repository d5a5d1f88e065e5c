#pragma once

#include "core/base/address.hpp"
#include "core/base/reader.hpp"
#include "core/base/time.hpp"
#include "core/base/writer.hpp"

// Fields that several records share.
namespace spindrift {

inline constexpr std::uint8_t kRecordVersion = 1;

inline WallTime read_time(Reader& in) { return WallTime{std::chrono::milliseconds{in.u48()}}; }

inline std::uint64_t millis_of(WallTime time) {
  return std::chrono::floor<std::chrono::milliseconds>(time.time_since_epoch()).count();
}

inline Endpoint read_endpoint(Reader& in) {
  const ByteView octets = in.sized(1);
  in.require(octets.size() == 4 || octets.size() == 16);
  Endpoint endpoint{IpAddress::v4(0), in.u16()};
  if (in.ok()) copy_bytes(octets, MutableBytes{endpoint.address.bytes}.last(octets.size()));
  return endpoint;
}

inline void write_endpoint(Writer& out, const Endpoint& endpoint) {
  out.sized(1, endpoint.address.octets()).u16(endpoint.port);
}

}  // namespace spindrift
