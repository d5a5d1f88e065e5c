#pragma once

#include <gtest/gtest.h>

#include "core/base/datagram_sink.hpp"
#include "core/base/reader.hpp"
#include "core/base/writer.hpp"
#include "core/crypto/chacha_random.hpp"
#include "core/records/relay_table.hpp"

namespace spindrift {

inline constexpr Instant kStart{1000s};
// The start of an expiry step, and of a list period.
inline constexpr WallTime kNoon{1'800'000'000s};

inline Endpoint endpoint(std::string_view text) { return Endpoint::parse(text, kDefaultPort).value(); }

// A different /16 for each number below 256.
inline Endpoint host(std::uint32_t number, std::uint16_t port = kDefaultPort) {
  return {IpAddress::v4(0x0a000001 + (number << 16U)), port};
}

inline Identity identity_from(std::uint64_t seed) {
  ChaChaRandom random{seed};
  return Identity{IdentitySeed::generate(random)};
}

inline VerifyKey key_of(std::uint64_t seed) { return identity_from(seed).signing.public_key(); }

// Authority i is identity_from(i), at host(200 + i).
inline Network network_of(std::uint32_t authorities) {
  Network network{.name = "test", .puzzle_bits = 4};
  for (std::uint32_t i = 0; i < authorities; ++i)
    network.authorities.push_back({identity_from(i).public_part(), {host(200 + i)}});
  return network;
}

inline Bytes signed_by(Document document, std::initializer_list<int> signers) {
  for (const int signer : signers) document.sign(identity_from(signer).signing);
  return document.encode();
}

inline Descriptor::Ptr descriptor_at(const Identity& identity, const std::vector<Endpoint>& addresses,
                                     WallTime now = kNoon) {
  ChaChaRandom random{static_cast<std::uint64_t>(now.time_since_epoch().count())};
  return Descriptor::sign(identity, addresses, OnionKeys{now, random}.schedule(), now);
}

inline RelayTable::Ptr table_of(const std::vector<Descriptor::Ptr>& relays) {
  RelayList list;
  RelayTable::Descriptors descriptors;
  for (const Descriptor::Ptr& relay : relays) {
    list.relays.push_back({relay->identity.signing, 1, 0, 0, relay->addresses.front()});
    descriptors[relay->identity.signing] = relay;
  }
  return std::make_shared<RelayTable>(list, descriptors);
}

template <class Buffer>
Buffer flipped(Buffer bytes, std::size_t bit) {
  bytes[bit / 8] ^= 1U << (bit % 8);
  return bytes;
}

struct Sent {
  Endpoint to;
  Bytes bytes;
};

// A socket that keeps what it is given.
struct Outbox final : DatagramSink {
  void send(const Endpoint& to, ByteView datagram) override { sent.push_back({to, to_bytes(datagram)}); }
  [[nodiscard]] bool congested() const override { return blocked; }
  std::vector<Sent> take() { return std::exchange(sent, {}); }

  std::vector<Sent> sent;
  bool blocked = false;
};

inline Datagram datagram_of(ByteView bytes) {
  EXPECT_EQ(bytes.size(), kDatagramSize);
  return to_array(bytes.first<kDatagramSize>());
}

}  // namespace spindrift
