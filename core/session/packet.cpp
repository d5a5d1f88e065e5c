#include "core/session/packet.hpp"

namespace spindrift {
namespace {
constexpr Duration kPreviousKeyLife = 10s;
// Every packet of several epochs can be lost in an outage.
constexpr std::uint8_t kMostEpochsSkipped = 16;
}  // namespace

PacketCipher::PacketCipher(SessionId session, const TransportKeys& keys, Instant now)
    : session_{session},
      send_{keys.send},
      send_epoch_began_{now},
      receive_{keys.receive},
      receive_epoch_began_{now} {}

void PacketCipher::seal(Instant now, PacketNumber number, Payload& payload) {
  if (now - send_epoch_began_ >= kRekeyAfter || number - send_epoch_first_ >= kRekeyAfterPackets) {
    send_ = send_.rekeyed();
    ++send_epoch_;
    send_epoch_began_ = now;
    send_epoch_first_ = number;
  }
  SpanWriter header{payload};
  PacketPrefix{PacketKind::kData, session_}.write(header).u8(send_epoch_).integer(number, kPacketNumberSize);
  send_.seal(number, header.written(), MutableBytes{payload}.subspan(kDataHeaderSize));
}

std::optional<PacketNumber> PacketCipher::open(Instant now, Payload& payload) {
  const ByteView header = ByteView{payload}.first(kDataHeaderSize);
  const MutableBytes sealed = MutableBytes{payload}.subspan(kDataHeaderSize);
  Reader in{header.subspan(kPacketPrefixSize)};
  const auto ahead = static_cast<std::uint8_t>(in.u8() - receive_epoch_);
  const PacketNumber number = in.integer(kPacketNumberSize);
  const auto open_with = [&](const CipherKey& key) {
    return key.open(number, header, sealed) ? std::optional{number} : std::nullopt;
  };

  if (previous_ && now - receive_epoch_began_ > kPreviousKeyLife) previous_.reset();
  if (ahead == 0) return open_with(receive_);
  if (ahead == 0xff && previous_) return open_with(*previous_);
  if (ahead > kMostEpochsSkipped) return std::nullopt;
  CipherKey before = receive_;
  for (unsigned i = 1; i < ahead; ++i) before = before.rekeyed();
  const CipherKey key = before.rekeyed();
  if (!open_with(key)) return std::nullopt;
  previous_ = before;
  receive_ = key;
  receive_epoch_ += ahead;
  receive_epoch_began_ = now;
  return number;
}

}  // namespace spindrift
