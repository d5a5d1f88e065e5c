#pragma once

#include <stdexcept>

#include "core/base/address.hpp"
#include "core/base/time.hpp"
#include "core/crypto/signing.hpp"

namespace spindrift {

struct StoredRelay {
  Bytes descriptor;
  std::uint32_t weight = 0;
};

struct StoredLease {
  VerifyKey service{};
  std::string name;  // May be empty.
  std::uint32_t ipv4 = 0;
  IpAddress ipv6;
  WallTime expires{};
  Bytes document;
};

// The disk is full or failing. Nothing was changed.
class StoreError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// An authority's durable records. When a call returns, its change survives a crash.
class Store {
 public:
  virtual ~Store() = default;

  virtual std::vector<StoredRelay> relays() = 0;
  virtual void put_relay(const VerifyKey& identity, const StoredRelay& relay) = 0;
  virtual void remove_relay(const VerifyKey& identity) = 0;

  // These find expired leases too.
  virtual std::optional<StoredLease> lease_by_key(const VerifyKey& service) = 0;
  virtual std::optional<StoredLease> lease_by_name(std::string_view name) = 0;
  virtual std::optional<StoredLease> lease_by_address(const IpAddress& address) = 0;
  // Replaces any lease that has the same key, name or address.
  virtual void put_lease(const StoredLease& lease) = 0;
};

}  // namespace spindrift
