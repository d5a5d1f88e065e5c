#include "relay/store/etcd_client.hpp"

#include <fmt/core.h>
#include <netdb.h>

#include "core/base/user_error.hpp"

namespace spindrift::etcd {
namespace {

// What a member has passed on to a leader that then dies is never answered. By default an election takes one
// or two seconds, so the next try finds a new leader.
constexpr Duration kLongestTry = 2500ms;
// A try with less time than this would only cost its connection.
constexpr Duration kShortestTry = 200ms;
constexpr Duration kPauseAfterFailure = 100ms;
constexpr std::size_t kMostQuoted = 200;

std::string address_of(const EtcdEndpoint& endpoint) {
  if (endpoint.host.starts_with('[')) return endpoint.host;
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(endpoint.host.c_str(), nullptr, &hints, &found); error != 0) {
    throw UserError{
        fmt::format("cannot look up the etcd member {}: {}; correct the name, or give its address",
                    endpoint.host, gai_strerror(error))};
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> list{found, freeaddrinfo};
  // etcd is more often told to listen on IPv4 alone than on IPv6 alone.
  for (addrinfo* entry = found; entry != nullptr && found->ai_family != AF_INET; entry = entry->ai_next) {
    if (entry->ai_family == AF_INET) found = entry;
  }
  std::array<char, NI_MAXHOST> digits{};
  getnameinfo(found->ai_addr, found->ai_addrlen, digits.data(), digits.size(), nullptr, 0, NI_NUMERICHOST);
  return found->ai_family == AF_INET ? digits.data() : fmt::format("[{}]", digits.data());
}

HttpClient::Settings settings_of(const EtcdConfig& config) {
  return {config.ca.empty() ? TlsCredentials{} : TlsCredentials{config.ca, config.certificate, config.key},
          // The second makes a member that knows of no leader refuse at once.
          {"Content-Type: application/json", "Grpc-Metadata-Hasleader: true"},
          Client::kMostInFlight,
          Client::kMostReplyBytes};
}

std::string_view fix_for(CURLcode result) {
  switch (result) {
    case CURLE_PEER_FAILED_VERIFICATION:
      return "check that `ca` signed its certificate, and that the certificate names this host";
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
      return "check that it is running with TLS, and that its --trusted-ca-file signed `certificate`";
    case CURLE_WRITE_ERROR:
      return "its reply was too long, so check that nothing else writes under `prefix`";
    default:
      return "check that it is running, and that this machine can reach it";
  }
}

bool is_full(const Reply& reply) {
  return reply.code == kResourceExhausted && reply.error.find("space exceeded") != std::string::npos;
}

std::string cause_and_fix(const HttpClient::Response& response, const std::optional<Reply>& reply) {
  if (response.result != CURLE_OK) return fmt::format("{}; {}", response.problem, fix_for(response.result));
  if (!reply) {
    return fmt::format("HTTP status {} and no reply of etcd's; check the URL, and --enable-grpc-gateway",
                       response.status);
  }
  return fmt::format("{}; {}", reply->error.substr(0, kMostQuoted),
                     is_full(*reply) ? "compact and defragment it, or raise --quota-backend-bytes, then run "
                                       "`etcdctl alarm disarm`"
                                     : "read its log, and check that most of the members are up");
}

// Whether every member would say the same.
bool is_final(const Reply& reply) {
  return reply.code == kOk || reply.code == kInvalidArgument || reply.code == kNotFound || is_full(reply);
}

}  // namespace

Client::Client(EventLoop& loop, const EtcdConfig& config)
    : http_{loop, settings_of(config)}, timer_{loop, [this] { dispatch(); }} {
  for (const EtcdEndpoint& endpoint : config.endpoints)
    members_.push_back({endpoint.url(), address_of(endpoint)});
}

void Client::call(Request request, Instant deadline, Done done) {
  waiting_.emplace(deadline, std::make_shared<Call>(Call{std::move(request), deadline, std::move(done)}));
  timer_.start({});
}

void Client::dispatch() {
  const Instant now = monotonic_now();
  while (!waiting_.empty()) {
    const Instant last_chance = waiting_.begin()->first - kShortestTry;
    if (now < last_chance && (now < paused_until_ || http_.in_flight() >= kMostInFlight)) {
      timer_.start((now < paused_until_ ? std::min(paused_until_, last_chance) : last_chance) - now);
      return;
    }
    const std::shared_ptr<Call> call = std::move(waiting_.extract(waiting_.begin()).mapped());
    if (now < last_chance) {
      send(now, call);
    } else {
      log_("etcd does not answer in time, so the directory is refusing requests; check the cluster's health");
      call->done(std::nullopt);
    }
  }
}

void Client::send(Instant now, const std::shared_ptr<Call>& call) {
  const Member& member = members_[turn_ % members_.size()];
  http_.post({member.url + std::string{call->request.path}, member.address, call->request.body,
              std::min(kLongestTry, call->deadline - now)},
             [this, call, turn = turn_](const HttpClient::Response& response) {
               on_response(call, turn, response);
             });
}

void Client::on_response(const std::shared_ptr<Call>& call, std::size_t turn,
                         const HttpClient::Response& response) {
  timer_.start({});
  std::optional<Reply> reply = parse_reply(response.body);
  if (!reply || (reply->code != kOk && reply->code != kNotFound)) {
    Member& member = members_[turn % members_.size()];
    member.log(fmt::format("the etcd member {} failed: {}", member.url, cause_and_fix(response, reply)));
  }
  if ((reply && is_final(*reply)) || response.result == CURLE_WRITE_ERROR) {
    call->done(std::move(reply));
    return;
  }
  // Many calls fail together, and only the first of them moves on.
  if (turn == turn_) {
    ++turn_;
    paused_until_ = monotonic_now() + kPauseAfterFailure;
  }
  waiting_.emplace(call->deadline, call);
}

}  // namespace spindrift::etcd
