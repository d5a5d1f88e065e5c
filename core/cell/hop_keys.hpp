#pragma once

#include <optional>

#include "core/cell/expiry.hpp"
#include "core/cell/format.hpp"
#include "core/cell/pages.hpp"
#include "core/crypto/aes.hpp"
#include "core/crypto/hctr2.hpp"
#include "core/crypto/polyval.hpp"
#include "core/crypto/secret.hpp"
#include "core/crypto/x25519.hpp"

namespace spindrift {

using PayloadKey = Secret<struct PayloadKeyTag, 16>;

// One of a relay's two live onion keys, and the bit by which a slot names it.
struct OnionKey {
  DhPublic public_key{};
  bool bit = false;
  bool operator==(const OnionKey&) const = default;
};

inline bool onion_bit_of(std::span<const std::uint8_t, kSlotKeySize> slot_key) {
  return (slot_key.back() & 0x80U) != 0;
}

// The five subkeys that a slot's builder shares with one relay.
class HopSecrets {
 public:
  HopSecrets(const SharedSecret& shared, const DhPublic& slot_key, const DhPublic& onion_key);

  [[nodiscard]] KeyView stream() const { return bytes_.expose().subspan<0, 16>(); }
  [[nodiscard]] KeyView hash() const { return bytes_.expose().subspan<16, 16>(); }
  [[nodiscard]] KeyView mac() const { return bytes_.expose().subspan<32, 16>(); }
  [[nodiscard]] KeyView step() const { return bytes_.expose().subspan<48, 16>(); }
  [[nodiscard]] KeyView wide() const { return bytes_.expose().subspan<64, 16>(); }

 private:
  Secret<struct HopSecretsTag, 80> bytes_;
};

// Those subkeys, expanded, with the operations that builder and relay have in common.
class HopKeys {
 public:
  // Covers the hidden part of a header and the slot of filler that is shifted in behind it.
  static constexpr std::size_t kHeaderStreamUsed = kHiddenSize + kSlotSize;
  // In whole blocks, which are quicker.
  using HeaderStream = ByteArray<(kHeaderStreamUsed + kBlockSize - 1) / kBlockSize * kBlockSize>;

  // What a MAC covers before any body: the header with its own MAC field as zeros, the section and the
  // expiry.
  using MacInput = ByteArray<kHeaderSize + kBlockSize>;

  static void write_mac_input(std::span<const std::uint8_t, kHeaderSize> header, Section section, Step expiry,
                              MacInput& input);

  explicit HopKeys(const HopSecrets& secrets);

  void xor_header_stream(const Block& nonce, HeaderStream& data) const { stream_.xctr(nonce, data); }
  void xor_body_stream(const Block& nonce, BodyView body) const {
    stream_.xctr(nonce, body, kFirstBodyCounter);
  }
  void encipher_body(const Block& nonce, BodyView body) const { wide_.encrypt(nonce, body); }
  [[nodiscard]] Block next_nonce(const Block& nonce) const { return step_.encrypt(nonce); }
  // `body` is empty for a tail slot.
  [[nodiscard]] Block mac(const MacInput& input, ByteView body) const;
  [[nodiscard]] Block mac(std::span<const std::uint8_t, kHeaderSize> header, Section section, Step expiry,
                          ByteView body) const;
  [[nodiscard]] PayloadKey deliver_key(const Block& nonce) const;

  void prefetch_for_header() const { prefetch(stream_); }
  void prefetch_for_mac() const {
    prefetch(hash_);
    prefetch(mac_);
  }
  void prefetch_for_body(Section section) const {
    prefetch(step_);
    if (section == Section::kTail) prefetch(wide_);
  }

 private:
  static constexpr std::uint32_t kFirstBodyCounter = 16;
  static_assert(sizeof(HeaderStream) <= (kFirstBodyCounter - 1) * sizeof(Block));

  Aes128 stream_;
  Aes128 mac_;
  Aes128 step_;
  Polyval hash_;
  Hctr2 wide_;
};

// The builder's side of a slot: a public key to show, and what it shares with the relay.
struct SlotKey {
  // Empty if the onion key is a point of low order.
  static std::optional<SlotKey> generate(const OnionKey& onion, Random& random);

  DhPublic public_key;
  HopSecrets secrets;
  HopKeys keys;
  Aes128Inverse step_back;
};

}  // namespace spindrift
