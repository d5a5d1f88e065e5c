#include "relay/exit/exit_resolver.hpp"

namespace spindrift {
namespace {

constexpr std::chrono::milliseconds kFirstTryTimeout{2000};
constexpr std::size_t kLongestRelayedReply = 65'000;
constexpr std::uint16_t kRecursionDesiredFlag = 0x0100;
constexpr std::uint16_t kTypeSoa = 6;
constexpr Duration kResolverProbeGap = 5s;

// A local forwarder whose own servers are dead says SERVFAIL.
bool shows_life(ByteView reply) {
  Reader in{reply};
  in.take(2);
  const auto rcode = static_cast<DnsRcode>(in.u16() & 0xfU);
  return in.ok() && rcode != DnsRcode::kServerFailure;
}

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
  end_doubt();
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
    in_doubt_ = true;
    if (shows_life(reply)) end_doubt();
    done(result_of(query, reply));
  });
}

void ExitResolver::review(Instant now) {
  if (!in_doubt_ || probing_ || now < next_probe_ || !plain_) return;
  probing_ = true;
  next_probe_ = now + kResolverProbeGap;
  // About the root, which every working resolver knows.
  plain_->ask({.flags = kRecursionDesiredFlag, .question = {.type = kTypeSoa}}, [this](ByteView reply) {
    probing_ = false;
    if (shows_life(reply)) return end_doubt();
    if (in_doubt_) probes_lost_ = std::min(probes_lost_ + 1, kProbesToLose);
  });
}

void ExitResolver::end_doubt() {
  in_doubt_ = false;
  probes_lost_ = 0;
}

}  // namespace spindrift
