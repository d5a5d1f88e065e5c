#pragma once

#include "core/crypto/noise.hpp"
#include "core/session/frames.hpp"

namespace spindrift {

// Every payload starts with a kind and a session id.
enum class PacketKind : std::uint8_t { kOpen = 1, kAccept = 2, kData = 3 };
enum class SessionId : std::uint64_t {};

inline constexpr std::size_t kPacketPrefixSize = 1 + 8;
inline constexpr std::size_t kDataHeaderSize = kPacketPrefixSize + 1 + kPacketNumberSize;
inline constexpr std::size_t kPlaintextSize = kPayloadSize - kDataHeaderSize - kTagSize;

struct PacketPrefix {
  PacketKind kind;
  SessionId session;

  static PacketPrefix of(const Payload& payload) {
    Reader in{payload};
    return {static_cast<PacketKind>(in.u8()), SessionId{in.u64()}};
  }
  SpanWriter& write(SpanWriter& out) const {
    return out.u8(static_cast<std::uint8_t>(kind)).u64(static_cast<std::uint64_t>(session));
  }
};

inline MutableBytes plaintext_of(Payload& payload) {
  return MutableBytes{payload}.subspan(kDataHeaderSize, kPlaintextSize);
}

// Seals and opens data packets. Each direction's key is ratcheted forward, so that a node seized later
// cannot read what it sent and received earlier.
class PacketCipher {
 public:
  static constexpr Duration kRekeyAfter = 2min;
  static constexpr PacketNumber kRekeyAfterPackets = 1U << 24U;

  PacketCipher(SessionId session, const TransportKeys& keys, Instant now);

  void seal(Instant now, PacketNumber number, Payload& payload);
  std::optional<PacketNumber> open(Instant now, Payload& payload);

 private:
  SessionId session_;
  CipherKey send_;
  std::uint8_t send_epoch_ = 0;
  Instant send_epoch_began_;
  PacketNumber send_epoch_first_ = 0;

  CipherKey receive_;
  std::uint8_t receive_epoch_ = 0;
  std::optional<CipherKey> previous_;  // Kept briefly, for packets that were overtaken.
  Instant receive_epoch_began_;
};

}  // namespace spindrift
