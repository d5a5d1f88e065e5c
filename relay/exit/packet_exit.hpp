#pragma once

#include "core/runtime/tun_device.hpp"
#include "relay/exit/kernel_nat.hpp"
#include "relay/exit/packet_router.hpp"

namespace spindrift {

// An exit at the network level: clients' packets go to a TUN, and the kernel's NAT does the rest. Only the
// constructor needs CAP_NET_ADMIN; it throws UserError. Afterwards it only reads, writes and preads.
class PacketExit {
 public:
  struct Options {
    std::string interface;
    ExitPolicy policy;
    std::function<bool(const IpAddress&)> is_own_address;  // Asked for every packet.
    // Null if the session has gone. It must wake the session, and not call back.
    std::function<Transport*(SessionId)> transport_of;
    // Asked only while the policy has a cap, for at most 64 KiB at a time. See Shaper::Spend.
    Shaper::Spend spend;
  };

  PacketExit(EventLoop& loop, Context& context, Options options);

  void from_client(Instant now, SessionId session, ByteView carried, Transport& transport);
  void on_left(SessionId session) { router_.on_left(session); }
  // The kernel's rules stay as they were, so a private range that is newly allowed needs a restart.
  void set_policy(ExitPolicy policy);

  // Why it cannot forward, with the fix. Empty if it can.
  [[nodiscard]] std::string problem() const;
  [[nodiscard]] PacketRouter::Counters counters() const { return router_.counters(); }

 private:
  void from_interface(ByteView packet);
  void wait_for_shaper();
  void probe();

  TunDevice device_;
  KernelNat nat_;
  PacketRouter router_;
  Timer shaper_timer_;
  Instant shaper_due_ = kNever;
  Timer probe_timer_;
  ByteArray<16> probe_secret_;  // Others can send to the probe's address too.
  unsigned probes_unanswered_ = 0;
  bool rules_gone_ = false;
  bool interface_gone_ = false;
};

}  // namespace spindrift
