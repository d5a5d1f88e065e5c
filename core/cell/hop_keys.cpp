#include "core/cell/hop_keys.hpp"

#include <algorithm>

#include "core/base/writer.hpp"
#include "core/crypto/hash.hpp"

namespace spindrift {

HopSecrets::HopSecrets(const SharedSecret& shared, const DhPublic& slot_key, const DhPublic& onion_key) {
  derive("spindrift v1 hop", {shared.expose(), slot_key, onion_key}, bytes_.writable().first<64>());
  derive("spindrift v1 hop wide", {shared.expose(), slot_key, onion_key}, bytes_.writable().last<16>());
}

HopKeys::HopKeys(const HopSecrets& secrets)
    : stream_{secrets.stream()},
      mac_{secrets.mac()},
      step_{secrets.step()},
      hash_{secrets.hash()},
      wide_{secrets.wide()} {}

void HopKeys::write_mac_input(std::span<const std::uint8_t, kHeaderSize> header, Section section, Step expiry,
                              MacInput& input) {
  // The section byte is never zero, so a head's longer input cannot hash like a tail's.
  SpanWriter{input}.bytes(header).u64(static_cast<std::uint64_t>(section)).u64(expiry);
  std::fill_n(input.begin() + kMacOffset, kMacSize, 0);
}

Block HopKeys::mac(const MacInput& input, ByteView body) const {
  Block sum{};
  hash_.update(sum, input);
  if (!body.empty()) hash_.update(sum, body);
  return mac_.encrypt(sum);
}

Block HopKeys::mac(std::span<const std::uint8_t, kHeaderSize> header, Section section, Step expiry,
                   ByteView body) const {
  MacInput input;
  write_mac_input(header, section, expiry, input);
  return mac(input, body);
}

PayloadKey HopKeys::deliver_key(const Block& nonce) const {
  PayloadKey key;
  wide_.encrypt(nonce, key.writable());
  return key;
}

std::optional<SlotKey> SlotKey::generate(const OnionKey& onion, Random& random) {
  const DhKeyPair pair = DhKeyPair::generate(random);
  const auto shared = agree(pair.secret, onion.public_key);
  if (!shared) return std::nullopt;
  DhPublic shown = pair.public_key;
  if (onion.bit) shown.back() |= 0x80U;
  const HopSecrets secrets{*shared, shown, onion.public_key};
  return SlotKey{shown, secrets, HopKeys{secrets}, Aes128Inverse{secrets.step()}};
}

}  // namespace spindrift
