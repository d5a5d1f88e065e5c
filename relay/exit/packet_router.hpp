#pragma once

#include "core/base/token_bucket.hpp"
#include "core/ip/merger.hpp"
#include "core/node/gateway.hpp"
#include "core/records/exit_policy.hpp"
#include "relay/exit/inner_ranges.hpp"
#include "relay/exit/shaper.hpp"

namespace spindrift {

// Moves packets between clients' sessions and an exit's interface, as far as the policy allows.
class PacketRouter {
 public:
  // Past this many flows in all, a client's table grows only to its share; past twice as many, to the floor.
  static constexpr std::size_t kPlentyOfFlows = 131'072;
  static constexpr std::size_t kFloorOfFlows = 64;

  struct Options {
    InnerRanges ranges;
    std::uint16_t first_number = InnerRanges::kFirstClient;
    bool has_ipv6 = true;
    ExitPolicy policy;
    std::function<bool(const IpAddress&)> is_own_address;
    std::function<Transport*(SessionId)> transport_of;
    Shaper::Spend spend;
    PacketWriter write;
  };
  struct Counters {
    std::uint64_t bytes_out = 0;  // From clients to the internet.
    std::uint64_t bytes_in = 0;
    std::uint64_t refused = 0;  // Packets, by the policy.
    std::size_t clients = 0;
    std::size_t flows = 0;
  };

  PacketRouter(Context& context, Options options);

  void from_client(Instant now, SessionId session, ByteView carried, Transport& transport);
  // A segment may be held for the next to join it, until flush().
  void from_interface(Instant now, ByteView bytes);
  void flush() { merger_.flush(); }
  // Resets its connections, which the servers and the kernel would otherwise keep for days.
  void on_left(SessionId session);
  void set_policy(ExitPolicy policy);
  // While halted, it refuses whatever clients send.
  void set_halted(bool halted) { halted_ = halted; }

  // Passes on what has waited for the bandwidth cap.
  void poll(Instant now);
  [[nodiscard]] Instant deadline() const { return shaper_.deadline(); }
  [[nodiscard]] Counters counters() const;

 private:
  struct Client {
    std::uint16_t number = 0;
    FlowTable flows = FlowTable::at_exit();
    TokenBucket new_flows{200, 4000};  // Each costs the kernel an entry for minutes.
  };

  [[nodiscard]] bool allows(const Segment& segment, const IpAddress& far, std::uint16_t port) const;
  Client* client_for(SessionId session);
  [[nodiscard]] std::size_t flows_allowed_each() const;
  [[nodiscard]] Gateway::Addressing addressing_of(const Client& client) const;
  void route_in(const IpPacket& packet);
  void release(SessionId session, Shaper::Way way, ByteView bytes);
  void send_out(SessionId session, const Segment& segment, Transport& transport);
  void send_in(SessionId session, const IpPacket& packet);

  Context& context_;
  Options options_;
  Gateway gateway_;
  Merger merger_;
  Shaper shaper_;
  std::map<SessionId, Client> clients_;
  std::map<std::uint16_t, SessionId> sessions_;  // By their numbers.
  // The longest unused first, so that the kernel has forgotten the last holder's flows.
  std::deque<std::uint16_t> free_numbers_;
  bool halted_ = false;
  Counters counters_;
};

}  // namespace spindrift
