#pragma once

#include <list>
#include <map>
#include <set>

#include "core/base/time.hpp"
#include "core/ip/packet.hpp"

namespace spindrift {

// What a service lets in.
struct PortPolicy {
  std::set<std::uint16_t> tcp;
  std::set<std::uint16_t> udp;
  bool ping = false;

  [[nodiscard]] bool admits(Protocol protocol, std::uint16_t port) const {
    if (protocol == Protocol::kIcmp) return ping;
    return (protocol == Protocol::kTcp ? tcp : udp).contains(port);
  }
  bool operator==(const PortPolicy&) const = default;
};

struct Flow {
  std::uint64_t id = 0;  // From 1, and never reused by the table.
  IpAddress local;       // For a client, the source address that the local program used. Unset for a service.
  // By how many bits the local TCP shifts the peer's windows. Unknown until both SYNs have passed.
  std::optional<std::uint8_t> peer_window_scale;
};

// The firewall of one session. A Flow that it returns is valid until its next call.
//
// TCP flows never expire; the others do after kIdleLimit. A full table gives up a closed flow if it has one,
// then an expired one, then the least recently used.
class FlowTable {
 public:
  static constexpr std::size_t kCapacity = 4096;
  static constexpr Duration kIdleLimit = 5min;

  // A client's: local programs open any flow, and only replies come in.
  FlowTable() = default;
  // A service's: the peer opens the flows that the policy lists, and only replies go out.
  explicit FlowTable(PortPolicy policy) : policy_{std::move(policy)} {}

  // Null means that the packet must be dropped.
  Flow* outbound(const IpPacket& packet, Instant now);
  Flow* inbound(const Segment& segment, Instant now);

  // For a service's table. Flows to ports that are no longer listed end.
  void set_policy(PortPolicy policy);

  [[nodiscard]] std::size_t size() const { return index_.size(); }
  // One that the peer has answered and the local program has not closed.
  [[nodiscard]] bool has_open_connection() const;

  FlowTable(FlowTable&&) = default;  // Not copyable: the index points into the queues.
  FlowTable& operator=(FlowTable&&) = default;

 private:
  enum class Side : std::uint8_t { kLocal, kPeer };
  enum State : std::uint8_t { kClosed, kExpiring, kLasting, kStates };
  using Key = std::uint64_t;
  struct Entry {
    Flow flow;
    Key key = 0;
    State state = kClosed;
    Instant used;
    bool saw_syn = false;
    std::optional<std::uint8_t> syn_scale;  // What that SYN offered.
    bool peer_spoke = false;
    bool local_finished = false;
    bool peer_finished = false;
  };
  using Queue = std::list<Entry>;

  static Key key_of(const Segment& segment, Side from);
  static State follow_tcp(Entry& entry, const Segment& segment, Side from);
  [[nodiscard]] bool may_open(const Segment& segment) const;
  Flow* pass(const Segment& segment, Side from, const IpAddress& local, Instant now);
  std::optional<Queue::iterator> find(Key key, Instant now);
  Queue::iterator insert(Key key, const IpAddress& local, Instant now);
  void evict(Instant now);
  void erase(Queue::iterator entry);

  std::optional<PortPolicy> policy_;
  std::array<Queue, kStates> queues_;  // One for each state, least recently used first.
  std::map<Key, Queue::iterator> index_;
  std::uint64_t last_id_ = 0;
};

// Lowers the window in a packet from build_ip() to about `most_bytes`, so that the local TCP sends less. It
// never raises a window or closes one, and does nothing unless the packet is TCP and the flow's scale known.
void clamp_window(const Flow& flow, MutableBytes built_ip_packet, std::size_t most_bytes);

}  // namespace spindrift
