#pragma once

#include <optional>

#include "core/base/bytes.hpp"

namespace spindrift {

// No SYN, in either direction, offers a larger MSS.
inline constexpr std::uint16_t kMaxSegmentSize = 16000;

inline constexpr std::uint8_t kTcpFin = 0x01;
inline constexpr std::uint8_t kTcpSyn = 0x02;
inline constexpr std::uint8_t kTcpReset = 0x04;
inline constexpr std::uint8_t kTcpAck = 0x10;

inline constexpr std::size_t kTcpFlagsOffset = 13;
inline constexpr std::size_t kTcpWindowOffset = 14;
inline constexpr std::size_t kTcpChecksumOffset = 16;

struct TcpHeader {
  std::uint16_t source_port = 0;
  std::uint16_t destination_port = 0;
  std::uint32_t sequence = 0;
  std::uint32_t acknowledgement = 0;
  std::uint8_t flags = 0;
  std::uint16_t window = 0;
  ByteView options;

  [[nodiscard]] bool has(std::uint8_t any_of) const { return (flags & any_of) != 0; }
};

// All that a SYN may offer across the overlay, each value within its limit.
struct SynOptions {
  std::optional<std::uint16_t> segment_size;
  bool selective_ack = false;
  std::optional<std::uint8_t> window_scale;
};

// Refuses port 0, broken options, and SYN together with FIN or RST.
std::optional<TcpHeader> parse_tcp_header(ByteView segment);
SynOptions syn_options_of(const TcpHeader& header);

// Appends a segment that parse_tcp_header() accepts, less what tells machines apart. A SYN keeps only its
// SynOptions, in one order, and loses any data, which TCP sends again. In other segments every option but
// SACK becomes padding. ECN and reserved bits are cleared in both.
void append_normalised_tcp(ByteView segment, Bytes& out);

}  // namespace spindrift
