#include "relay/public_role.hpp"

namespace spindrift {

std::optional<Opening> HandshakeGate::admit(Instant now, const Payload& payload,
                                            const PayloadKey& payload_key, ByteView mac) {
  if (!Opening::pays(payload, Opening::puzzle(payload_key, mac), price_.bits(now)) ||
      !handshakes_.take(now)) {
    context_.drops.count(Drop::kRateLimited);
    return std::nullopt;
  }
  price_.charge();
  std::optional<Opening> opening = Opening::read(payload, payload_key, key_);
  if (!opening) context_.drops.count(Drop::kBadHandshake);
  return opening;
}

}  // namespace spindrift
