#pragma once

#include "core/cell/tail.hpp"
#include "core/path/own_relay.hpp"
#include "core/records/network.hpp"
#include "core/session/context.hpp"
#include "relay/forwarding_worker.hpp"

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
// It is for the main thread; ForwardingCommons says how others take part.
class Forwarder final : Conveyor::Desk {
 public:
  using RoleHandler = std::function<void(Instant, const PayloadKey&, CellView)>;

  Forwarder(Instant now, Context& context, const Identity& identity, const Network& network,
            ForwarderOptions options, DatagramSink& socket);
  Forwarder(const Forwarder&) = delete;
  Forwarder& operator=(const Forwarder&) = delete;

  // For a further thread, which must have stopped before the forwarder goes. Only that thread uses the
  // socket.
  ForwardingWorker& add_worker(DatagramSink& socket, std::unique_ptr<Random> random);
  // Deals with what the workers have left to the main thread.
  void collect_parcels(Instant now);

  void set_relays(RelayTable::Ptr relays);
  void serve_directory(RoleHandler handler) { directory_ = std::move(handler); }
  void serve_exit(RoleHandler handler) { exit_ = std::move(handler); }

  void catch_own_cells(OwnRelay::Catcher catcher);
  // While it is closed, every thread drops what arrives.
  void set_open(bool open);
  void reconfigure(Instant now, const ForwarderOptions& options);

  // They are worked on in place.
  void receive(Instant now, std::span<const Received> datagrams);
  // Sends a role's own cell, which has no head.
  void originate(Instant now, const Tail& tail, const Payload& payload, std::size_t line = 0);
  // Sends a cell that this node has built as a client.
  void send_own(Instant now, RelayId next, CellView cell);
  Instant poll(Instant now);

  // Replaced whenever an onion key is.
  [[nodiscard]] const Descriptor::Ptr& descriptor() const { return descriptor_; }
  [[nodiscard]] const RelayTable& relays() const { return *commons_.relays; }
  // Over all threads, which are held up for a moment. The drops include all of the context's.
  [[nodiscard]] CellCounts counts() const;
  [[nodiscard]] DropCounts drops() const;
  // By the main thread, which hears every cell if it catches its own.
  [[nodiscard]] Instant last_heard() const { return conveyor_.last_heard(); }
  [[nodiscard]] std::size_t attachments() const { return commons_.clients.size(); }
  [[nodiscard]] std::size_t filter_bytes() const { return commons_.peeling.filter_bytes(); }

 private:
  void take_other(const Endpoint& from, MutableBytes datagram) override;
  void take_delivery(const Peeler::ToRole& to, CellView cell) override;
  bool catches(std::size_t line, CellView cell) override;

  void set_time(Instant now);
  // True if an onion key was replaced.
  bool advance();
  void publish(WallTime time);
  // For these two the gate must be held.
  void for_each_conveyor(const std::function<void(Conveyor&)>& visit);
  void apply_cap();

  Context& context_;
  const Identity& identity_;
  const Network& network_;
  ForwarderOptions options_;
  Instant now_;
  WallTime wall_;
  Egress egress_;
  mutable Gate gate_;
  ForwardingCommons commons_;
  Conveyor conveyor_;
  std::vector<std::unique_ptr<ForwardingWorker>> workers_;
  Descriptor::Ptr descriptor_;
  std::vector<Descriptor::Ptr> authorities_;
  RoleHandler directory_;
  RoleHandler exit_;
  bool originating_ = false;
  std::uint64_t delivered_ = 0;
  OwnRelay::Catcher catcher_;
  Instant next_expiry_{};
};

}  // namespace spindrift
