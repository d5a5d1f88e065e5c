#pragma once

#include "core/cell/peeler.hpp"
#include "core/cell/tail.hpp"
#include "core/link/attach_server.hpp"
#include "core/link/relay_links.hpp"
#include "core/path/own_relay.hpp"
#include "core/records/network.hpp"
#include "core/session/context.hpp"
#include "relay/egress.hpp"

namespace spindrift {

struct ForwarderOptions {
  std::vector<Endpoint> addresses;
  double bits_per_second = 0;  // Zero means no cap.
  Peeler::Limits limits{};
  std::optional<ExitPolicy> exit{};
  double reserved_bits_per_second = 0;  // The part of the cap that an exit is using. Less than all of it.
};

// Takes datagrams from links, peels them and sends them on. It keeps nothing about flows, and allocates
// nothing for a cell. The context's clock must be known, and must never step back.
class Forwarder {
 public:
  static constexpr std::size_t kMostWaitingMisses = 2048;

  using RoleHandler = std::function<void(Instant, const PayloadKey&, CellView)>;

  struct Counts {
    std::uint64_t received = 0;
    std::uint64_t forwarded = 0;
    std::uint64_t joined = 0;
    std::uint64_t handed_over = 0;
    std::uint64_t delivered = 0;
    std::uint64_t cache_hits = 0;
    std::uint64_t cache_misses = 0;
  };

  Forwarder(Instant now, Context& context, const Identity& identity, const Network& network,
            ForwarderOptions options, DatagramSink& socket);
  Forwarder(const Forwarder&) = delete;
  Forwarder& operator=(const Forwarder&) = delete;

  void set_relays(RelayTable::Ptr relays);
  void serve_directory(RoleHandler handler) { directory_ = std::move(handler); }
  void serve_exit(RoleHandler handler) { exit_ = std::move(handler); }

  void catch_own_cells(OwnRelay::Catcher catcher) { catcher_ = std::move(catcher); }
  // The limits stay as they were.
  void reconfigure(Instant now, const ForwarderOptions& options);

  // A run is one sender's datagrams laid end to end. They are worked on in place.
  void receive(Instant now, const Endpoint& from, MutableBytes run, std::size_t datagram_size);
  // Sends a role's own cell, which has no head.
  void originate(Instant now, const Tail& tail, const Payload& payload, std::size_t line = 0);
  // Sends a cell that this node has built as a client.
  void send_own(Instant now, RelayId next, CellView cell);
  Instant poll(Instant now);

  // Replaced whenever an onion key is.
  [[nodiscard]] const Descriptor::Ptr& descriptor() const { return descriptor_; }
  [[nodiscard]] const RelayTable& relays() const { return *relays_; }
  [[nodiscard]] const Counts& counts() const { return counts_; }
  [[nodiscard]] Instant last_heard() const { return last_heard_; }
  [[nodiscard]] std::size_t attachments() const { return clients_.size(); }

 private:
  void set_time(Instant now);
  void receive_one(const Endpoint& from, const Relay* neighbour, std::size_t line, MutableBytes bytes);
  void process(std::size_t line, CellView cell);
  void act(const Peeler::Outcome& outcome, std::size_t line, CellView cell);
  void deliver(const Peeler::ToRole& to, CellView cell);
  void send_on(RelayId next, std::size_t line, CellView cell);
  void wait_for_key(std::size_t line, CellView cell);
  int misses_allowed();
  void serve_misses();

  Context& context_;
  const Identity& identity_;
  const Network& network_;
  std::vector<Endpoint> addresses_;
  std::optional<ExitPolicy> exit_policy_;
  Instant now_;
  WallTime wall_;
  Peeler peeler_;
  Descriptor::Ptr descriptor_;
  RelayTable::Ptr relays_ = std::make_shared<RelayTable>();
  std::vector<Descriptor::Ptr> authorities_;
  Egress egress_;
  RelayLinks neighbours_;
  AttachServer clients_;
  RoleHandler directory_;
  RoleHandler exit_;
  bool originating_ = false;
  OwnRelay::Catcher catcher_;
  Instant last_heard_ = kLongAgo;
  ShortHash line_hash_;
  // Anyone can cause a miss for free, so misses wait here and never delay a hit.
  FairQueue misses_{kMostWaitingMisses};
  std::uint64_t arriving_hits_ = 0;
  std::uint64_t arriving_hits_polled_ = 0;
  Instant next_expiry_{};
  Counts counts_;
};

}  // namespace spindrift
