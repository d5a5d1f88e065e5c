#include "relay/exit/exit_resolver.hpp"

namespace spindrift {
namespace {

constexpr std::chrono::milliseconds kFirstTryTimeout{2000};
constexpr std::size_t kLongestRelayedReply = 65'000;
constexpr std::uint16_t kRecursionDesiredFlag = 0x0100;

ExitResolver::Result result_of(const DnsQuery& query, ByteView reply) {
  if (reply.empty()) return {{ErrandAnswer::Status::kTimedOut}};
  std::optional<Bytes> relayed = relay_dns_reply(query, reply);
  std::optional<DnsFindings> findings = DnsFindings::of(reply);
  if (!relayed || !findings || reply.size() > kLongestRelayedReply)
    return {{ErrandAnswer::Status::kUnreachable}};
  return {{.reply = std::move(*relayed)}, std::move(*findings)};
}

}  // namespace

void ExitResolver::set_servers(const std::vector<Endpoint>& servers) {
  if (std::exchange(servers_, servers) == servers) return;
  plain_.reset();
  with_edns_.reset();
  if (servers.empty()) return;
  plain_.emplace(loop_, servers, kFirstTryTimeout, false);
  with_edns_.emplace(loop_, servers, kFirstTryTimeout, true);
}

void ExitResolver::ask(SessionId client, const DnsQuery& query, Done done) {
  if (const std::optional<DnsRcode> rcode = screen_exit_query(query))
    return done({{.reply = build_dns_reply(query, *rcode)}, {*rcode}});
  std::optional<DnsUpstream>& upstream = query.edns ? with_edns_ : plain_;
  if (!upstream) return done({{ErrandAnswer::Status::kUnreachable}});
  if (pending_ >= kMostPending || pending_of_[client] >= kMostPendingEach)
    return done({{ErrandAnswer::Status::kBusy}});
  ++pending_;
  ++pending_of_[client];
  // Without recursion, a query would only read what others have left in the resolver's cache.
  DnsQuery sent = query;
  sent.flags |= kRecursionDesiredFlag;
  upstream->ask(std::move(sent), [this, client, query, done = std::move(done)](ByteView reply) {
    --pending_;
    if (--pending_of_[client] == 0) pending_of_.erase(client);
    done(result_of(query, reply));
  });
}

}  // namespace spindrift
