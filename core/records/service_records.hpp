#pragma once

#include <tuple>

#include "core/cell/tail.hpp"
#include "core/crypto/hash.hpp"
#include "core/records/document.hpp"

namespace spindrift {

// A service's request for its name and a lease, under its own signature. Clients learn its Noise key here.
struct Claim {
  static constexpr std::size_t kMostBytes = 1024;

  PublicIdentity identity;
  std::string name;  // Empty for a service that is known only by its key.
  Bytes encoded;
  bool ipv6 = true;         // Whether its machine can take IPv6 packets.
  bool is_private = false;  // Whether it admits only known clients, who open with Noise IK.
  bool packets = true;      // Whether it takes IP packets. Every service takes streams.

  static Claim sign(const Identity& identity, std::string_view name, bool ipv6 = true,
                    bool is_private = false, bool packets = true);
  static std::optional<Claim> verify(ByteView bytes);
  // The name, or else the key's.
  [[nodiscard]] std::string shown_name() const;
};

// The authorities' word that a claim holds, and the IPv4 address that goes with it. The service proposes
// every field, so that all of them sign the same bytes.
struct Lease {
  static constexpr Duration kLife = 90 * 24h;

  Claim claim;
  std::uint32_t ipv4 = 0;
  WallTime expires{};          // A midnight, so that it does not tell when its service last started.
  std::uint16_t revision = 0;  // Orders the leases of one key that expire together.

  [[nodiscard]] Document to_document(DocumentKind kind = DocumentKind::kLease) const;
  // Empty unless the service signed the claim, and the terms are in force. Nothing is known of the
  // authorities.
  static std::optional<Lease> read(const Document& document, const Network& network, WallTime now);
  // Empty unless, besides, a majority has granted it.
  static std::optional<Lease> verify(const Document& document, const Network& network, WallTime now);
  static std::optional<Lease> verify(ByteView document, const Network& network, WallTime now);

  // Unverified.
  static VerifyKey service_in(const Document& document);

  [[nodiscard]] bool is_newer_than(const Lease& other) const {
    return std::tie(expires, revision) > std::tie(other.expires, other.revision);
  }
  // The seed of the puzzle that pays for these terms on this network.
  [[nodiscard]] Digest puzzle(const Network& network) const;
};

// Whether a majority has signed a lease or a vote for one; for a day after an update, also of those before
// it.
bool is_granted(const Document& document, const Network& network, WallTime now);

// A tail left with the directory. Each has a signature of its own, since each goes to a different client.
struct PublishedTail {
  static constexpr std::size_t kSize = 6 + 1 + Tail::kSize + sizeof(Signature);
  using Encoded = ByteArray<kSize>;

  Tail tail;
  std::uint8_t price = 0;  // In bits, of a handshake through it.

  [[nodiscard]] Encoded sign(const SigningKey& service) const;
  static std::optional<PublishedTail> verify(const Encoded& encoded, const VerifyKey& service);
  // Unverified, for the directory's housekeeping.
  static WallTime expiry_of(const Encoded& encoded);
};

// One authority's answer to a request for the time.
using TimeNonce = ByteArray<16>;
Document time_document(const TimeNonce& nonce, WallTime now);
std::optional<WallTime> verify_time(ByteView document, const TimeNonce& nonce, const Authority& authority);

}  // namespace spindrift
