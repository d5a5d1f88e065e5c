#include "dns/message.hpp"

#include <algorithm>

#include "core/base/reader.hpp"
#include "core/base/text.hpp"
#include "core/base/writer.hpp"

namespace spindrift {
namespace {

constexpr unsigned kReply = 0x8000;
constexpr unsigned kOpcode = 0x7800;
constexpr unsigned kTruncated = 0x0200;
constexpr unsigned kRecursionDesired = 0x0100;
constexpr unsigned kRecursionAvailable = 0x0080;
constexpr unsigned kAuthenticData = 0x0020;
constexpr unsigned kCheckingDisabled = 0x0010;
constexpr unsigned kRcode = 0x000f;

constexpr std::uint16_t kTypeOpt = 41;
constexpr unsigned kDnssecOk = 0x8000;
constexpr std::size_t kHeaderSize = 12;
constexpr std::uint16_t kPlainUdpSize = 512;
constexpr std::size_t kLongestLabel = 63;
constexpr std::size_t kLongestName = 255;
constexpr unsigned kPointer = 0xc0;

struct Header {
  std::uint16_t id = 0;
  std::uint16_t flags = 0;
  std::uint16_t questions = 0;
  std::size_t records = 0;
};

Header read_header(Reader& reader) {
  Header header{.id = reader.u16(), .flags = reader.u16(), .questions = reader.u16()};
  for (int section = 0; section < 3; ++section) header.records += reader.u16();
  return header;
}

DnsQuestion read_question(Reader& reader) {
  DnsQuestion question;
  std::size_t size = 1;
  for (ByteView label = reader.sized(1); !label.empty(); label = reader.sized(1)) {
    size += 1 + label.size();
    reader.require(label.size() <= kLongestLabel && size <= kLongestName);
    question.labels.emplace_back(text_of(label));
  }
  question.type = reader.u16();
  question.record_class = reader.u16();
  return question;
}

// Pointers are never followed.
void skip_name(Reader& reader) {
  for (std::size_t length = reader.u8(); length != 0; length = reader.u8()) {
    if (length >= kPointer) {
      reader.take(1);
      return;
    }
    reader.require(length <= kLongestLabel);
    reader.take(length);
  }
}

std::optional<Edns> find_edns(Reader& reader, std::size_t records) {
  std::optional<Edns> edns;
  for (std::size_t i = 0; i < records && reader.ok(); ++i) {
    skip_name(reader);
    const std::uint16_t type = reader.u16();
    const std::uint16_t udp_size = reader.u16();
    reader.take(1);  // The rcode's upper bits.
    const std::uint8_t version = reader.u8();
    const bool dnssec_ok = (reader.u16() & kDnssecOk) != 0;
    reader.sized(2);
    if (type != kTypeOpt) continue;
    reader.require(!edns);
    edns = Edns{udp_size, version, dnssec_ok};
  }
  return edns;
}

template <class Output>
void write_question(Output& writer, const DnsQuestion& question) {
  for (const std::string& label : question.labels) writer.sized(1, bytes_of(label));
  writer.u8(0).u16(question.type).u16(question.record_class);
}

void write_edns(Writer& writer, const Edns& edns, unsigned rcode) {
  writer.u8(0).u16(kTypeOpt).u16(edns.udp_size).u8(rcode >> 4U).u8(edns.version);
  writer.u16(edns.dnssec_ok ? kDnssecOk : 0).u16(0);
}

Bytes build_reply(const DnsQuery& query, unsigned flags, unsigned rcode,
                  const std::optional<IpAddress>& address) {
  flags |= kReply | kRecursionAvailable | (query.flags & (kRecursionDesired | kCheckingDisabled));
  Writer writer;
  writer.u16(query.id)
      .u16(flags | (rcode & kRcode))
      .u16(1)
      .u16(address ? 1 : 0)
      .u16(0)
      .u16(query.edns ? 1 : 0);
  write_question(writer, query.question);
  if (address) {
    writer.u8(kPointer).u8(kHeaderSize).u16(address->is_v4() ? kDnsTypeA : kDnsTypeAaaa);
    writer.u16(kDnsClassInternet).u32(kAnonTtlSeconds).sized(2, address->octets());
  }
  if (query.edns) write_edns(writer, {.dnssec_ok = query.edns->dnssec_ok}, rcode);
  return writer.finish();
}

}  // namespace

DnsQuestion in_lower_case(DnsQuestion question) {
  for (std::string& label : question.labels) label = to_lower(label);
  return question;
}

std::optional<DnsQuery> parse_dns_query(ByteView message) {
  Reader reader{message};
  const Header header = read_header(reader);
  reader.require((header.flags & (kReply | kOpcode)) == 0 && header.questions == 1);
  DnsQuery query{.id = header.id};
  query.flags = header.flags & (kRecursionDesired | kAuthenticData | kCheckingDisabled);
  query.question = read_question(reader);
  query.edns = find_edns(reader, header.records);
  if (!reader.ok()) return std::nullopt;
  return query;
}

Bytes build_dns_query(const DnsQuery& query) {
  Writer writer;
  writer.u16(query.id).u16(query.flags).u16(1).u16(0).u16(0).u16(query.edns ? 1 : 0);
  write_question(writer, query.question);
  if (query.edns) write_edns(writer, *query.edns, 0);
  return writer.finish();
}

Bytes build_dns_rejection(ByteView message) {
  Reader reader{message};
  const Header header = read_header(reader);
  if (!reader.ok() || (header.flags & kReply) != 0) return {};
  const DnsRcode rcode = (header.flags & kOpcode) == 0 ? DnsRcode::kFormatError : DnsRcode::kNotImplemented;
  const unsigned echoed = header.flags & (kOpcode | kRecursionDesired);
  return Writer{}.u16(header.id).u16(kReply | echoed | static_cast<unsigned>(rcode)).u64(0).finish();
}

Bytes build_dns_reply(const DnsQuery& query, DnsRcode rcode, const std::optional<IpAddress>& address) {
  return build_reply(query, 0, static_cast<unsigned>(rcode), address);
}

std::optional<Bytes> relay_dns_reply(const DnsQuery& query, ByteView reply) {
  Reader reader{reply};
  const Header header = read_header(reader);
  reader.require((header.flags & (kReply | kOpcode)) == kReply && header.questions == 1);
  reader.require(in_lower_case(read_question(reader)) == in_lower_case(query.question));
  if (!reader.ok()) return std::nullopt;
  Bytes relayed = to_bytes(reply);
  SpanWriter writer{relayed};
  writer.u16(query.id).claim(kHeaderSize - 2);
  write_question(writer, query.question);
  return relayed;
}

Bytes fit_dns_datagram(const DnsQuery& query, Bytes reply) {
  const std::size_t limit =
      query.edns ? std::clamp(query.edns->udp_size, kPlainUdpSize, kDnsUdpSize) : kPlainUdpSize;
  if (reply.size() <= limit) return reply;
  Reader reader{reply};
  return build_reply(query, kTruncated, read_header(reader).flags & kRcode, std::nullopt);
}

}  // namespace spindrift
