#pragma once

#include "core/session/errand.hpp"
#include "core/session/packet.hpp"
#include "dns/upstream.hpp"
#include "relay/exit/dns_screen.hpp"

namespace spindrift {

// Asks the exit's resolvers for its clients. It keeps no cache, whose timing would show one client the names
// of another.
class ExitResolver {
 public:
  static constexpr std::size_t kMostPending = 4096;
  static constexpr std::size_t kMostPendingEach = 256;

  struct Result {
    ErrandAnswer answer;  // With kOk, a checked reply to the query.
    DnsFindings findings{};
  };
  // Called exactly once, perhaps at once, and at the latest by the destructor. It must not ask again.
  using Done = std::function<void(Result)>;

  explicit ExitResolver(EventLoop& loop) : loop_{loop} {}

  // If they have changed, the queries under way fail.
  void set_servers(const std::vector<Endpoint>& servers);
  [[nodiscard]] bool has_servers() const { return !servers_.empty(); }
  void ask(SessionId client, const DnsQuery& query, Done done);

  // About once a second. While clients' queries fail, it asks a question of its own.
  void review(Instant now);
  // Only its own questions count against the resolvers, since a client can choose names that fail.
  [[nodiscard]] bool servers_are_dead() const { return probes_lost_ >= kProbesToLose; }

 private:
  static constexpr unsigned kProbesToLose = 2;

  void end_doubt();

  EventLoop& loop_;
  std::vector<Endpoint> servers_;
  std::map<SessionId, std::size_t> pending_of_;
  std::size_t pending_ = 0;
  bool in_doubt_ = false;  // A query has failed, and none has been answered since.
  bool probing_ = false;
  unsigned probes_lost_ = 0;
  Instant next_probe_ = kLongAgo;
  std::optional<DnsUpstream> plain_;
  std::optional<DnsUpstream> with_edns_;
};

}  // namespace spindrift
