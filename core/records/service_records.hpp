#pragma once

#include "core/cell/tail.hpp"
#include "core/records/document.hpp"

namespace spindrift {

// A service's request for its name and a lease, under its own signature. Clients learn its Noise key here.
struct Claim {
  static constexpr std::size_t kMostBytes = 1024;

  PublicIdentity identity;
  std::string name;  // Empty for a service that is known only by its key.
  Bytes encoded;
  bool ipv6 = true;  // Whether its machine can take IPv6 packets.

  static Claim sign(const Identity& identity, std::string_view name, bool ipv6 = true);
  static std::optional<Claim> verify(ByteView bytes);
};

// The price of a claim: a number that gives a hash with `bits` leading zeros. It is bound to one network.
bool solves_puzzle(const Network& network, const Claim& claim, std::uint64_t solution);
std::uint64_t solve_puzzle(const Network& network, const Claim& claim);

// The authorities' word that a claim holds, and the IPv4 address that goes with it.
struct Lease {
  Claim claim;
  std::uint32_t ipv4 = 0;
  WallTime expires{};

  [[nodiscard]] Document to_document() const;
  // Empty unless a majority signed it, the service signed the claim, and it is in force.
  static std::optional<Lease> verify(ByteView document, const Network& network, WallTime now);
};

// A tail left with the directory. Each has a signature of its own, since each goes to a different client.
struct PublishedTail {
  static constexpr std::size_t kSize = 6 + Tail::kSize + sizeof(Signature);
  using Encoded = ByteArray<kSize>;

  static Encoded sign(const Tail& tail, const SigningKey& service);
  static std::optional<Tail> verify(const Encoded& encoded, const VerifyKey& service);
  // Unverified, for the directory's housekeeping.
  static WallTime expiry_of(const Encoded& encoded);
};

// One authority's answer to a request for the time.
using TimeNonce = ByteArray<16>;
Document time_document(const TimeNonce& nonce, WallTime now);
std::optional<WallTime> verify_time(ByteView document, const TimeNonce& nonce, const Authority& authority);

}  // namespace spindrift
