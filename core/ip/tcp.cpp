#include "core/ip/tcp.hpp"

#include <algorithm>

#include "core/base/reader.hpp"
#include "core/base/writer.hpp"

namespace spindrift {
namespace {

constexpr std::size_t kUrgentPointerOffset = 18;
constexpr std::size_t kDataOffsetOffset = 12;
constexpr std::size_t kLongestSyn = kTcpFixedSize + 12;
constexpr std::uint8_t kLargestScale = 14;  // RFC 7323, section 2.3.

enum OptionKind : std::uint8_t {
  kEnd = 0,
  kPadding = 1,
  kSegmentSize = 2,
  kWindowScale = 3,
  kSackPermitted = 4,
  kSack = 5,
};

// Calls visit(kind, offset, value) for each option that has a length. False if one is broken.
template <class Visit>
bool visit_options(ByteView options, Visit visit) {
  Reader reader{options};
  while (reader.remaining() > 0) {
    const std::size_t offset = options.size() - reader.remaining();
    const std::uint8_t kind = reader.u8();
    if (kind == kEnd) break;
    if (kind == kPadding) continue;
    const std::size_t length = reader.u8();
    if (length < 2) return false;
    const ByteView value = reader.take(length - 2);
    if (reader.ok()) visit(kind, offset, value);
  }
  return reader.ok();
}

void add_to_number(MutableBytes field, std::uint32_t amount) {
  SpanWriter{field}.u32(Reader{field}.u32() + amount);
}

MutableBytes options_in(MutableBytes segment) {
  return segment.first(tcp_header_size(segment)).subspan(kTcpFixedSize);
}

void append_syn(const TcpHeader& header, Bytes& out) {
  ByteArray<kLongestSyn> syn{};
  SpanWriter writer{syn};
  writer.u16(header.source_port).u16(header.destination_port);
  writer.u32(header.sequence).u32(header.has(kTcpAck) ? header.acknowledgement : 0);
  writer.u8(0).u8(header.flags & (kTcpSyn | kTcpAck)).u16(header.window).u32(0);
  const SynOptions options = syn_options_of(header);
  if (options.segment_size) writer.u8(kSegmentSize).u8(4).u16(*options.segment_size);
  if (options.selective_ack) writer.u8(kPadding).u8(kPadding).u8(kSackPermitted).u8(2);
  if (options.window_scale) writer.u8(kPadding).u8(kWindowScale).u8(3).u8(*options.window_scale);
  syn[kDataOffsetOffset] = static_cast<std::uint8_t>(writer.written().size() / 4 << 4U);
  append(out, writer.written());
}

}  // namespace

std::optional<TcpHeader> parse_tcp_header(ByteView segment) {
  Reader reader{segment};
  TcpHeader header;
  header.source_port = reader.u16();
  header.destination_port = reader.u16();
  header.sequence = reader.u32();
  header.acknowledgement = reader.u32();
  const std::size_t size = (std::size_t{reader.u8()} >> 4U) * 4;
  header.flags = reader.u8();
  header.window = reader.u16();
  reader.take(4);  // Checksum and urgent pointer.
  if (size < kTcpFixedSize) return std::nullopt;
  header.options = reader.take(size - kTcpFixedSize);
  header.data = reader.rest();
  reader.require(header.source_port != 0 && header.destination_port != 0);
  reader.require(!header.has(kTcpSyn) || !header.has(kTcpFin | kTcpReset));
  reader.require(visit_options(header.options, [](std::uint8_t, std::size_t, ByteView) {}));
  if (!reader.ok()) return std::nullopt;
  return header;
}

std::size_t tcp_header_size(ByteView segment) { return (std::size_t{segment[kDataOffsetOffset]} >> 4U) * 4; }

SynOptions syn_options_of(const TcpHeader& header) {
  SynOptions options;
  visit_options(header.options, [&](std::uint8_t kind, std::size_t, ByteView value) {
    if (kind == kSegmentSize && value.size() == 2) {
      options.segment_size = std::min(Reader{value}.u16(), kMaxSegmentSize);
    } else if (kind == kWindowScale && value.size() == 1) {
      options.window_scale = std::min(Reader{value}.u8(), kLargestScale);
    } else if (kind == kSackPermitted && value.empty()) {
      options.selective_ack = true;
    }
  });
  return options;
}

void append_normalised_tcp(ByteView segment, Bytes& out) {
  const auto header = parse_tcp_header(segment);
  if (!header) std::abort();  // A bug in the caller: only checked segments come here.
  if (header->has(kTcpSyn)) {
    append_syn(*header, out);
    return;
  }
  append(out, segment);
  const MutableBytes copy = MutableBytes{out}.last(segment.size());
  copy[kDataOffsetOffset] &= 0xf0U;  // Reserved bits.
  copy[kTcpFlagsOffset] &= 0x3fU;    // ECE and CWR.
  const MutableBytes options = copy.subspan(kTcpFixedSize, header->options.size());
  std::fill(options.begin(), options.end(), kPadding);
  visit_options(header->options, [&](std::uint8_t kind, std::size_t offset, ByteView value) {
    if (kind == kSack) SpanWriter{options.subspan(offset)}.u8(kSack).u8(value.size() + 2).bytes(value);
  });
}

void append_reset(const TcpHeader& stray, Bytes& out) {
  ByteArray<kTcpFixedSize> reset{};
  SpanWriter writer{reset};
  writer.u16(stray.destination_port).u16(stray.source_port);
  if (stray.has(kTcpAck)) {
    writer.u32(stray.acknowledgement).u32(0).u8(0x50).u8(kTcpReset);
  } else {
    writer.u32(0).u32(stray.sequence + stray.data.size() + (stray.has(kTcpSyn | kTcpFin) ? 1 : 0));
    writer.u8(0x50).u8(kTcpReset | kTcpAck);
  }
  append(out, reset);
}

void set_segment_size(MutableBytes syn, std::uint16_t size) {
  const MutableBytes options = options_in(syn);
  if (!options.empty() && options[0] == kSegmentSize) SpanWriter{options.subspan(2)}.u16(size);
}

void clamp_window(MutableBytes segment, std::optional<std::uint8_t> scale, std::size_t most_bytes) {
  if (!scale) return;
  const unsigned shift = (segment[kTcpFlagsOffset] & kTcpSyn) != 0 ? 0 : *scale;  // RFC 7323, section 2.2.
  const std::size_t lower = std::max<std::size_t>(most_bytes >> shift, 1);
  const MutableBytes window = segment.subspan(kTcpWindowOffset);
  if (lower < Reader{window}.u16()) SpanWriter{window}.u16(lower);
}

void shift_acknowledgements(MutableBytes segment, std::uint32_t by) {
  if ((segment[kTcpFlagsOffset] & kTcpAck) != 0)
    add_to_number(segment.subspan(kTcpAcknowledgementOffset), by);
  const MutableBytes options = options_in(segment);
  visit_options(options, [&](std::uint8_t kind, std::size_t offset, ByteView value) {
    for (std::size_t at = 0; kind == kSack && at + 4 <= value.size(); at += 4)
      add_to_number(options.subspan(offset + 2 + at), by);
  });
}

void fit_header_to_piece(MutableBytes header, std::size_t offset, bool last) {
  add_to_number(header.subspan(kTcpSequenceOffset), static_cast<std::uint32_t>(offset));
  std::uint8_t& flags = header[kTcpFlagsOffset];
  if (!last) flags &= static_cast<std::uint8_t>(~(kTcpFin | kTcpPush));
  if ((flags & kTcpUrgent) == 0) return;
  const MutableBytes pointer = header.subspan(kUrgentPointerOffset);
  const std::size_t urgent = Reader{pointer}.u16();
  if (urgent <= offset) flags &= static_cast<std::uint8_t>(~kTcpUrgent);
  SpanWriter{pointer}.u16(urgent - std::min(urgent, offset));
}

}  // namespace spindrift
