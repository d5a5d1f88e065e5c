#pragma once

#include <list>
#include <map>
#include <set>

#include "core/base/time.hpp"
#include "core/ip/packet.hpp"
#include "core/ip/sequence_mask.hpp"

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
  IpAddress far;         // The host on the internet, in a session with an exit.
  // By how many bits the local TCP shifts the peer's windows. Unknown until both SYNs have passed.
  std::optional<std::uint8_t> peer_window_scale;
  std::optional<std::uint8_t> local_window_scale;  // The other way round.
  // The largest IP packet that the local end takes, by its SYN or by a router's word. Zero if unknown.
  std::uint16_t local_mtu = 0;
  SequenceMask mask;
  std::uint32_t awaited = 0;  // The sequence number that the local TCP last acknowledged up to.
};

// The firewall of one session. A Flow that it returns is valid until its next call.
//
// A TCP flow opens only by a SYN, and once answered never expires; the others do after kIdleLimit. A full
// table gives up a closed flow if it has one, then one that can expire if such flows fill a quarter of
// the table, then the least recently used.
class FlowTable {
 public:
  static constexpr std::size_t kCapacity = 4096;
  static constexpr std::size_t kExitCapacity = 16'384;
  static constexpr Duration kIdleLimit = 5min;

  // A client's: local programs open any flow, and only replies come in.
  FlowTable() = default;
  // A service's: the peer opens the flows that the policy lists, and only replies go out.
  explicit FlowTable(PortPolicy policy) : policy_{std::move(policy)}, opener_{Side::kPeer} {}
  // The two ends of a session with an exit. The client opens any flow, each to one far address.
  static FlowTable to_exit() { return FlowTable{Side::kLocal}; }
  static FlowTable at_exit() { return FlowTable{Side::kPeer}; }

  [[nodiscard]] bool has_far_addresses() const { return has_far_addresses_; }
  [[nodiscard]] bool is_at_exit() const { return has_far_addresses_ && opener_ == Side::kPeer; }

  // Null means that the packet must be dropped.
  Flow* outbound(const IpPacket& packet, Instant now);
  Flow* inbound(const Segment& segment, Instant now);

  // Whether the peer's segment has a flow already.
  [[nodiscard]] bool knows(const Segment& segment) const;
  // Whether a segment that was dropped is of a connection that the table has forgotten, or never knew.
  [[nodiscard]] bool is_stray(const IpPacket& packet) const;
  [[nodiscard]] bool is_stray(const Segment& segment) const;

  // A table that is larger already stops growing.
  void set_capacity(std::size_t capacity) { capacity_ = capacity; }
  // For a service's table. Flows to ports that are no longer listed end.
  void set_policy(PortPolicy policy);

  [[nodiscard]] std::size_t size() const { return index_.size(); }
  // One that the peer has answered and the local program has not closed.
  [[nodiscard]] bool has_open_connection() const;
  // Forgets every flow, and shows each open TCP connection a reset as from the peer.
  void reset_all(const std::function<void(const Segment& reset, const Flow&)>& deliver);

  FlowTable(FlowTable&&) = default;  // Not copyable: the index points into the queues.
  FlowTable& operator=(FlowTable&&) = default;

 private:
  enum class Side : std::uint8_t { kLocal, kPeer };
  enum State : std::uint8_t { kClosed, kExpiring, kLasting, kStates };
  struct Key {
    std::uint16_t local_port = 0;
    std::uint16_t peer_port = 0;
    Protocol protocol = Protocol::kTcp;
    bool ipv6 = false;
    IpAddress far;
    auto operator<=>(const Key&) const = default;
  };
  struct Entry {
    Flow flow;
    Key key;
    State state = kClosed;
    Instant used;
    std::optional<std::uint8_t> syn_scale;  // What the opener's SYN offered.
    bool answered = false;
    bool local_finished = false;
    bool peer_finished = false;
  };
  using Queue = std::list<Entry>;

  explicit FlowTable(Side opener) : opener_{opener}, has_far_addresses_{true}, capacity_{kExitCapacity} {}

  static Key key_of(const Segment& segment, Side from, const IpAddress& far);
  [[nodiscard]] Key key_of(const IpPacket& packet) const;
  [[nodiscard]] std::optional<State> follow(Entry& entry, const Segment& segment, Side from) const;
  static State follow_tcp(Entry& entry, const Segment& segment, Side from);
  [[nodiscard]] bool may_open(const Segment& segment) const;
  Flow* pass(const Segment& segment, Side from, const Key& key, const IpAddress& local, Instant now);
  std::optional<Queue::iterator> find(const Key& key, Instant now);
  Queue::iterator insert(const Key& key, const IpAddress& local, Instant now);
  void evict();
  void erase(Queue::iterator entry);

  std::optional<PortPolicy> policy_;
  Side opener_ = Side::kLocal;
  bool has_far_addresses_ = false;
  std::size_t capacity_ = kCapacity;
  std::array<Queue, kStates> queues_;  // One for each state, least recently used first.
  std::map<Key, Queue::iterator> index_;
  std::uint64_t last_id_ = 0;
};

}  // namespace spindrift
