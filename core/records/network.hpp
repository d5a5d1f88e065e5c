#pragma once

#include "core/base/address.hpp"
#include "core/base/time.hpp"
#include "core/records/identity.hpp"

namespace spindrift {

inline constexpr std::uint16_t kDefaultPort = 7337;
inline constexpr std::size_t kMostAuthorities = 15;  // Counting every front end.

// A machine that serves the directory.
struct Authority {
  static constexpr std::size_t kMostAddresses = 4;

  PublicIdentity identity;
  std::vector<Endpoint> addresses;
  // Set for a further machine of the authority with this key, which shares its store and signs as it.
  std::optional<VerifyKey> front_end_of{};

  [[nodiscard]] const VerifyKey& signer() const { return front_end_of ? *front_end_of : identity.signing; }
  bool operator==(const Authority&) const = default;
};

// What a network file says: all that a node trusts before it has spoken to anyone.
struct Network {
  static constexpr std::size_t kLongestName = 64;
  static constexpr unsigned kMostPuzzleBits = 24;

  std::string name;
  std::vector<Authority> authorities;
  // Each node keeps the first 1/64 of the range for itself and its visitors; the rest is leased.
  IpPrefix ipv4_range{IpAddress::v4(0x0ac00000), 10};
  // The leading zero bits that a claim's puzzle must have at the least.
  unsigned puzzle_bits = 16;
  Duration list_period = 5s;
  // No relay weighs more than this, or is measured at a higher rate.
  std::uint32_t weight_cap_kbit = 100'000;
  unsigned relays_per_address = 4;
  // How many signed updates lie behind this version.
  std::uint32_t serial = 0;

  // For a while after an update, leases that the earlier authorities signed still count. Not encoded.
  struct Former {
    std::vector<VerifyKey> signers;
    WallTime until;
  };
  std::vector<Former> formers{};  // The last few.

  [[nodiscard]] Bytes encode() const;
  // Empty if the bytes are malformed, or describe a network with a flaw.
  static std::optional<Network> parse(ByteView bytes);
  // What makes this no usable network, with the fix; empty if nothing does.
  [[nodiscard]] std::string_view flaw() const;

  // The authorities' keys, each once.
  [[nodiscard]] std::vector<VerifyKey> signers() const;
  [[nodiscard]] std::size_t signer_count() const;
  [[nodiscard]] std::size_t majority() const { return signer_count() / 2 + 1; }
  // The fewest authorities that can keep the rest from a majority: more than may be dead or lying.
  [[nodiscard]] std::size_t blocking_minority() const { return signer_count() - majority() + 1; }
  // So many authorities that one of them is honest and alive, as long as a majority is.
  [[nodiscard]] std::size_t witnesses() const;
  [[nodiscard]] const Authority* find(const VerifyKey& machine) const;

  [[nodiscard]] std::uint32_t range_size() const { return 1U << (32 - ipv4_range.length); }
  [[nodiscard]] std::uint32_t local_size() const { return range_size() / 64; }
  [[nodiscard]] bool is_lease(std::uint32_t address) const {
    const std::uint32_t offset = address - ipv4_range.address.v4_value();
    return offset >= local_size() && offset < range_size();
  }
};

}  // namespace spindrift
