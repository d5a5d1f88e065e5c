#include "dns/server.hpp"

#include <fmt/core.h>

#include <set>

#include "core/base/user_error.hpp"
#include "dns/listener.hpp"
#include "dns/policy.hpp"
#include "dns/upstream.hpp"

namespace spindrift {
namespace {

Bytes build_anon_reply(const DnsQuery& query, const AnonAnswer& answer) {
  if (answer.status == AnonAnswer::Status::kFailed) return build_dns_reply(query, DnsRcode::kServerFailure);
  if (answer.status == AnonAnswer::Status::kNoSuchName) return build_dns_reply(query, DnsRcode::kNoSuchName);
  std::optional<IpAddress> address;
  if (query.question.record_class == kDnsClassInternet) {
    if (query.question.type == kDnsTypeA) address = answer.ipv4;
    if (query.question.type == kDnsTypeAaaa) address = answer.ipv6;
  }
  return build_dns_reply(query, DnsRcode::kNoError, address);
}

}  // namespace

class DnsServer::Impl {
 public:
  Impl(EventLoop& loop, Options options, AnonResolver resolver)
      : loop_{loop},
        options_{std::move(options)},
        resolver_{std::move(resolver)},
        policy_{.private_ranges = options_.private_ranges},
        listener_{loop,
                  {.listen = options_.listen,
                   .max_connections = kMaxConnections,
                   .idle_timeout = options_.idle_timeout,
                   .on_message = [this](const DnsAsker& asker, ByteView message) { handle(asker, message); },
                   .on_overload = [this] { ++counters_.overloaded; }}} {
    set_upstream(options_.upstream);
  }

 private:
  friend DnsServer;

  struct Request {
    DnsAsker asker;
    DnsQuery query;
  };
  struct Lookup {
    Request request;
    std::optional<Timer> deadline;
  };

  void set_upstream(const std::vector<Endpoint>& given) {
    SystemResolvers system = read_system_resolvers();
    std::vector<Endpoint> servers;
    for (const Endpoint& server : given.empty() ? system.servers : given) {
      if (!reaches_listener(server, listener_.endpoint())) {
        servers.push_back(server);
      } else if (!given.empty()) {
        throw UserError{
            fmt::format("dns.upstream names {}, which is this resolver itself. Name another, or "
                        "leave dns.upstream out to use the system's.",
                        server.to_string())};
      }
    }
    policy_.search_domains = std::move(system.search_domains);
    servers_ = std::move(servers);
    plain_upstream_.reset();
    edns_upstream_.reset();
    if (servers_.empty()) return;
    plain_upstream_.emplace(loop_, servers_, options_.upstream_timeout, false);
    edns_upstream_.emplace(loop_, servers_, options_.upstream_timeout, true);
  }

  void handle(const DnsAsker& asker, ByteView message) {
    ++counters_.queries;
    auto query = parse_dns_query(message);
    if (!query) {
      ++counters_.malformed;
      listener_.reply(asker, build_dns_rejection(message));
      return;
    }
    const Request request{asker, std::move(*query)};
    const DnsDecision decision = policy_.decide(request.query);
    switch (decision.action) {
      case DnsDecision::Action::kAnswer:
        answer(request, decision.rcode, counters_.withheld);
        break;
      case DnsDecision::Action::kResolveAnon:
        resolve_anon(request, decision.name);
        break;
      case DnsDecision::Action::kForward:
        forward(request);
        break;
    }
  }

  void resolve_anon(const Request& request, const std::string& name) {
    if (lookups_.size() >= kMaxPending) {
      answer(request, DnsRcode::kServerFailure, counters_.overloaded);
      return;
    }
    ++counters_.anon;
    const auto lookup = std::make_shared<Lookup>();
    lookup->request = request;
    lookups_.insert(lookup);
    // A look-up lives only until its first answer, and no longer than the server.
    const auto done = [this, weak = std::weak_ptr{lookup}](AnonAnswer found) {
      const auto live = weak.lock();
      if (live && lookups_.erase(live) > 0) send(live->request, build_anon_reply(live->request.query, found));
    };
    lookup->deadline.emplace(loop_, [done] { done({.status = AnonAnswer::Status::kFailed}); });
    lookup->deadline->start(options_.anon_timeout);
    resolver_(name, done);
  }

  void forward(const Request& request) {
    auto& upstream = request.query.edns ? edns_upstream_ : plain_upstream_;
    if (!upstream || forwarding_ >= kMaxPending) {
      answer(request, DnsRcode::kServerFailure,
             upstream ? counters_.overloaded : counters_.upstream_failures);
      return;
    }
    ++counters_.forwarded;
    ++forwarding_;
    upstream->ask(request.query, [this, request](ByteView reply) {
      --forwarding_;
      if (auto relayed = relay_dns_reply(request.query, reply)) {
        send(request, std::move(*relayed));
      } else {
        answer(request, DnsRcode::kServerFailure, counters_.upstream_failures);
      }
    });
  }

  void answer(const Request& request, DnsRcode rcode, std::uint64_t& counter) {
    ++counter;
    send(request, build_dns_reply(request.query, rcode));
  }

  void send(const Request& request, Bytes reply) {
    if (request.asker.over_udp()) reply = fit_dns_datagram(request.query, std::move(reply));
    listener_.reply(request.asker, reply);
  }

  EventLoop& loop_;
  Options options_;
  AnonResolver resolver_;
  DnsPolicy policy_;
  Counters counters_;
  DnsListener listener_;
  std::set<std::shared_ptr<Lookup>> lookups_;
  std::vector<Endpoint> servers_;
  std::size_t forwarding_ = 0;
  // Last, because their destruction answers what they hold.
  std::optional<DnsUpstream> plain_upstream_;
  std::optional<DnsUpstream> edns_upstream_;
};

DnsServer::DnsServer(EventLoop& loop, Options options, AnonResolver resolver)
    : impl_{std::make_unique<Impl>(loop, std::move(options), std::move(resolver))} {}

DnsServer::~DnsServer() = default;

void DnsServer::set_private_ranges(std::vector<IpPrefix> ranges) {
  impl_->policy_.private_ranges = std::move(ranges);
}
void DnsServer::set_upstream(const std::vector<Endpoint>& upstream) { impl_->set_upstream(upstream); }
Endpoint DnsServer::endpoint() const { return impl_->listener_.endpoint(); }
const std::vector<Endpoint>& DnsServer::upstream() const { return impl_->servers_; }
const DnsServer::Counters& DnsServer::counters() const { return impl_->counters_; }

}  // namespace spindrift
