#pragma once

#include "relay/port/ether/discovery.hpp"
#include "relay/port/ether/neighbours.hpp"
#include "relay/received.hpp"

namespace spindrift::ether {

// What a kernel would do for one queue of a UDP port on an Ethernet. It does no I/O. The queues of a port
// share their neighbours, since an answer may come by any of them.
class Station {
 public:
  static constexpr std::size_t kMostWaiting = 256;  // Those for gateways come on top.
  static constexpr std::ptrdiff_t kMostWaitingForOne = 32;
  static constexpr Duration kLongestWait = 3s;
  static constexpr double kPingsPerSecond = 100;
  static constexpr double kAnswersPerSecond = 1000;
  static constexpr Duration kAnnounceInterval = 60s;

  class Owner {
   public:
    virtual ~Owner() = default;
    // Copies a whole frame, of at most `kLargestFrame` bytes.
    virtual void send_frame(ByteView frame) = 0;
    virtual void count(Drop reason) = 0;
  };

  // One queue of a port should announce it.
  Station(const Site& site, Neighbours& neighbours, Owner& owner, bool announces);

  // Whether the frame holds a datagram for the port. Any other is answered, learnt from, or counted.
  // `summed` says that the device has found its UDP checksum good.
  bool receive(Instant now, MutableBytes frame, bool summed, Received& datagram);
  // Where to send a datagram, good until the next call. If null, a copy waits for an answer or it is dropped.
  const Mac* next_hop(Instant now, const Endpoint& to, ByteView datagram);
  // To be called every millisecond or so.
  void poll(Instant now);

 private:
  // Keeps the shared table's lock away from all but one datagram a second for each next hop.
  struct Route {
    IpAddress to{};
    Mac mac{};
    Instant until = kLongAgo;
  };
  struct Waiting {
    IpAddress hop;
    Endpoint to;
    Bytes frame;
    Instant since;
  };
  // What is beyond the link in one version of IP. All of it shares a route.
  struct Beyond {
    explicit Beyond(const Subnet* subnet);
    [[nodiscard]] bool contains(const IpAddress& address) const;

    std::array<std::uint64_t, 2> own{};
    std::array<std::uint64_t, 2> prefix_mask{};
    Route route;
  };
  static constexpr unsigned kRouteBits = 10;

  bool drop(Drop reason);
  bool receive_udp(const IpView& packet, MutableBytes frame, bool summed, Received& datagram);
  void receive_icmp(Instant now, const Mac& from, const IpView& packet, bool is_direct);
  void hear(Instant now, const Mac& from, const std::optional<Discovery>& message);
  std::optional<Mac> resolve(Instant now, const Endpoint& to, ByteView datagram);
  Neighbours::Finding look_up(Instant now, const IpAddress& hop);
  bool release(Instant now, Waiting& waiting);

  const Site site_;
  Neighbours& neighbours_;
  Owner& owner_;
  Beyond beyond_v4_{site_.subnet(true)};
  Beyond beyond_v6_{site_.subnet(false)};
  std::array<Route, std::size_t{1} << kRouteBits> routes_{};
  std::vector<Waiting> waiting_;
  TokenBucket pings_{kPingsPerSecond, kPingsPerSecond};
  TokenBucket answers_{kAnswersPerSecond, kAnswersPerSecond};
  Instant next_release_ = kLongAgo;
  Instant next_announcement_;
};

}  // namespace spindrift::ether
