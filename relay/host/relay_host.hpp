#pragma once

#include <nlohmann/json_fwd.hpp>

#include "relay/host/addresses.hpp"
#include "relay/host/drain.hpp"
#include "relay/host/forwarding_threads.hpp"
#include "relay/host/metered_socket.hpp"
#include "relay/host/quota_meter.hpp"
#include "relay/host/settings.hpp"
#include "relay/relay_node.hpp"

namespace spindrift {

class Exit;

// A relay on this machine: the node, with its sockets, addresses, quota and port mapping. Its owner calls
// poll() and then flush() at the end of every turn of the loop. It starts no thread before the first poll().
class RelayHost {
 public:
  // `state_dir` must exist. A port that is taken, or a damaged count of the quota, is a UserError. With no
  // `port` given, it opens one socket. It forwards on a thread for each of the port's queues, this one
  // included.
  RelayHost(EventLoop& loop, Random& random, const IdentitySeed& seed, NetworkHistory network,
            RelaySettings settings, std::filesystem::path state_dir,
            std::optional<RelayNode::DirectoryRole> role = std::nullopt,
            std::unique_ptr<Port> port = nullptr);
  // Saves the quota's count, and waits up to 2 s for the router to remove the mapping.
  ~RelayHost();

  // Before the first poll(). The exit must outlive the host.
  void serve_exit(Exit& exit);

  Instant poll(Instant now);
  void flush();

  // A new port needs a new host: until then the port and the addresses stay as they were. After a UserError
  // nothing has changed.
  void reconfigure(RelaySettings settings);

  // Begins a graceful exit. Keep polling until has_left(), which is when the relay has been idle for a
  // moment, or `grace` has passed. From then on it sends nothing, and gives up its port mapping.
  void leave(Instant now, Duration grace = kDefaultExitGrace);
  // Calls an exit off, unless the relay has left already.
  void stay();
  [[nodiscard]] bool has_left() const { return exiting_ && duty_ == RelayNode::Duty::kWithdrawn; }

  [[nodiscard]] RelayNode& node() { return node_; }
  [[nodiscard]] const RelayNode& node() const { return node_; }
  [[nodiscard]] const RelaySettings& settings() const { return settings_; }

  // One of registering, listed, leaving and withdrawn.
  [[nodiscard]] std::string_view state() const;
  // Why it is not listed, with the fix; empty if it is, or if all is well so far.
  [[nodiscard]] std::string problem() const;
  // For operators only.
  [[nodiscard]] nlohmann::json status() const;
  // The same figures in Prometheus's text format.
  [[nodiscard]] std::string metrics() const;

 private:
  void review(Instant now);
  void review_addresses(Instant now);
  void review_options(Instant now);
  void review_duty(Instant now);
  void review_exit(Instant now, ForwarderOptions& options);
  void report();
  [[nodiscard]] RelayOptions options_for(std::vector<Endpoint> addresses, double quota_cap) const;
  [[nodiscard]] bool listed_here() const;
  [[nodiscard]] Traffic traffic() const;
  [[nodiscard]] Traffic exit_traffic() const;
  [[nodiscard]] CellCounts counts() const;
  [[nodiscard]] std::uint64_t cells_carried() const;

  EventLoop& loop_;
  RelaySettings settings_;
  std::filesystem::path state_dir_;
  std::size_t memory_bytes_;
  std::unique_ptr<Port> port_;
  std::unique_ptr<PortQueue> relaying_;
  MeteredSocket own_;
  std::unique_ptr<QuotaMeter> quota_;
  PortMapper mapper_;
  Mapping mapping_;
  FoundAddresses found_;
  RelayOptions options_;
  RelayNode node_;
  std::optional<ForwardingThreads> threads_;
  Exit* exit_ = nullptr;
  std::uint64_t exit_sent_ = 0;  // As of the next member.
  Instant exit_reviewed_ = kLongAgo;
  RelayNode::Duty duty_ = RelayNode::Duty::kServing;
  std::optional<Drain> drain_;
  bool exiting_ = false;
  bool knew_time_ = false;
  Instant next_review_ = kLongAgo;
  Instant next_address_search_ = kLongAgo;
  std::string reported_;
};

}  // namespace spindrift
