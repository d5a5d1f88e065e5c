#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "core/base/address.hpp"

namespace spindrift {

class EventLoop;

struct AnonAnswer {
  enum class Status : std::uint8_t { kFound, kNoSuchName, kFailed };
  Status status = Status::kFailed;
  std::optional<IpAddress> ipv4;
  std::optional<IpAddress> ipv6;
};

// The name is in lower case, with no final dot, and holds only letters, digits, '-', '_' and '.'. Call `done`
// on the loop's thread: at once, later, or after the server is gone.
using AnonResolver = std::function<void(const std::string& name, std::function<void(AnonAnswer)> done)>;

// A resolver on UDP and TCP that answers .anon names itself and relays the rest. dns/policy.hpp says which
// names never leave the machine.
class DnsServer {
 public:
  static constexpr std::size_t kMaxPending = 512;  // Of .anon queries, and again of upstream ones.
  static constexpr std::size_t kMaxConnections = 64;

  struct Options {
    Endpoint listen;                       // Port 0 takes a free one.
    std::vector<Endpoint> upstream;        // Empty: the system's at this moment, less our own address.
    std::vector<IpPrefix> private_ranges;  // The overlay's addresses, whose reverse look-ups stay here.
    std::chrono::milliseconds anon_timeout{30'000};     // Then SERVFAIL.
    std::chrono::milliseconds upstream_timeout{2'000};  // Of the first of two tries at each resolver.
    std::chrono::milliseconds idle_timeout{10'000};     // Of a TCP connection that awaits no answer.
  };

  struct Counters {
    std::uint64_t queries = 0;
    std::uint64_t anon = 0;       // Given to the AnonResolver.
    std::uint64_t forwarded = 0;  // Sent upstream.
    std::uint64_t withheld = 0;   // Answered here by the policy.
    std::uint64_t malformed = 0;
    std::uint64_t overloaded = 0;  // Queries and connections beyond the bounds.
    std::uint64_t upstream_failures = 0;
  };

  // Throws UserError if it cannot listen, or if a given upstream is this server.
  DnsServer(EventLoop& loop, Options options, AnonResolver resolver);
  ~DnsServer();
  DnsServer(const DnsServer&) = delete;
  DnsServer& operator=(const DnsServer&) = delete;

  void set_private_ranges(std::vector<IpPrefix> ranges);
  // As Options::upstream. Queries that await the old resolvers get SERVFAIL.
  void set_upstream(const std::vector<Endpoint>& upstream);

  [[nodiscard]] Endpoint endpoint() const;
  // The resolvers in use. With none, ordinary names get SERVFAIL.
  [[nodiscard]] const std::vector<Endpoint>& upstream() const;
  [[nodiscard]] const Counters& counters() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace spindrift
