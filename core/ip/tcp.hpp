#pragma once

#include <optional>

#include "core/base/bytes.hpp"

namespace spindrift {

// No SYN, in either direction, offers a larger MSS.
inline constexpr std::uint16_t kMaxSegmentSize = 16000;

inline constexpr std::uint8_t kTcpFin = 0x01;
inline constexpr std::uint8_t kTcpSyn = 0x02;
inline constexpr std::uint8_t kTcpReset = 0x04;
inline constexpr std::uint8_t kTcpPush = 0x08;
inline constexpr std::uint8_t kTcpAck = 0x10;
inline constexpr std::uint8_t kTcpUrgent = 0x20;

inline constexpr std::size_t kTcpFixedSize = 20;
inline constexpr std::size_t kTcpSequenceOffset = 4;
inline constexpr std::size_t kTcpAcknowledgementOffset = 8;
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
  ByteView data;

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
// Of a segment that parse_tcp_header() accepts.
std::size_t tcp_header_size(ByteView segment);
SynOptions syn_options_of(const TcpHeader& header);

// Appends a segment that parse_tcp_header() accepts, less what tells machines apart. A SYN keeps only its
// SynOptions, in one order, and loses any data, which TCP sends again. In other segments every option but
// SACK becomes padding. ECN and reserved bits are cleared in both.
void append_normalised_tcp(ByteView segment, Bytes& out);

// Appends the reset that answers a segment of no known connection (RFC 9293, section 3.10.7.1).
void append_reset(const TcpHeader& stray, Bytes& out);

// These change a normalised segment, and leave its checksum alone.
void set_segment_size(MutableBytes syn, std::uint16_t size);
// Lowers the window to about `most_bytes`, so that the other end sends less. It never raises a window or
// closes one, and does nothing unless the scale is known.
void clamp_window(MutableBytes segment, std::optional<std::uint8_t> scale, std::size_t most_bytes);
// Also in SACK blocks.
void shift_acknowledgements(MutableBytes segment, std::uint32_t by);
// Makes a copy of a long segment's header right for the part of its data that begins at `offset`.
void fit_header_to_piece(MutableBytes header, std::size_t offset, bool last);

}  // namespace spindrift
