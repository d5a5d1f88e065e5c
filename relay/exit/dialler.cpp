#include "relay/exit/dialler.hpp"

#include <algorithm>

namespace spindrift {
namespace {

constexpr Duration kHeadStart = 250ms;
// Less than the client's patience, so that it hears the cause.
constexpr Duration kDialTimeout = 30s;
constexpr std::size_t kMostAddressesTried = 3;  // Of each IP version.

// Of several failures, the client is told the last of these.
constexpr std::array kByInterest{Dialler::Status::kNoSuchName, Dialler::Status::kUnreachable,
                                 Dialler::Status::kTimedOut,   Dialler::Status::kProhibited,
                                 Dialler::Status::kBusy,       Dialler::Status::kRefused};

}  // namespace

Dialler::Dialler(const Means& means, SessionId client, const Errand& errand, Done done)
    : means_{means},
      port_{errand.port},
      done_{std::move(done)},
      next_step_{means.loop, [this] { step(); }},
      give_up_{means.loop, [this] { finish(Status::kTimedOut); }} {
  give_up_.start(kDialTimeout);
  next_step_.start({});
  const ExitPolicy& policy = means.destinations.policy;
  if (!policy.allows(Protocol::kTcp, port_)) {
    note(Status::kProhibited);
  } else if (const std::optional<IpAddress> address = IpAddress::parse(errand.host)) {
    consider(*address, untried_[0]);
  } else if (const auto labels = labels_of_host(errand.host)) {
    if (policy.ipv6) look_up(client, {*labels, kDnsTypeAaaa});
    if (policy.ipv4) look_up(client, {*labels, kDnsTypeA});
  }
}

void Dialler::look_up(SessionId client, DnsQuestion question) {
  ++look_ups_;
  means_.resolver.ask(client, {.question = std::move(question), .edns = Edns{}},
                      [weak = std::weak_ptr{self_}](const ExitResolver::Result& result) {
                        if (const auto self = weak.lock()) (*self)->on_found(result);
                      });
}

void Dialler::on_found(const ExitResolver::Result& result) {
  --look_ups_;
  const DnsRcode rcode = result.findings.rcode;
  if (result.answer.status != Status::kOk) note(result.answer.status);
  if (rcode != DnsRcode::kNoError && rcode != DnsRcode::kNoSuchName) note(Status::kUnreachable);
  for (const IpAddress& address : result.findings.answers) {
    std::deque<IpAddress>& line = untried_[address.is_v4() ? 1 : 0];
    if (line.size() < kMostAddressesTried) consider(address, line);
  }
  if (attempts_.size() == failed_attempts_) next_step_.start({});
}

void Dialler::consider(const IpAddress& address, std::deque<IpAddress>& line) {
  if (means_.destinations.allows({address, port_})) return line.push_back(address);
  note(Status::kProhibited);
}

void Dialler::note(Status failure) {
  if (std::ranges::find(kByInterest, failure) > std::ranges::find(kByInterest, failure_)) failure_ = failure;
}

void Dialler::step() {
  if (untried_[turn_ % 2].empty()) ++turn_;
  std::deque<IpAddress>& line = untried_[turn_ % 2];
  if (line.empty() && look_ups_ == 0) {
    if (attempts_.size() == failed_attempts_) finish(failure_);
    return;
  }
  next_step_.start(kHeadStart);
  if (line.empty()) return;
  ++turn_;
  attempt({line.front(), port_});
  line.pop_front();
}

void Dialler::attempt(const Endpoint& target) {
  attempts_.emplace_back(means_.loop, target, kDialTimeout,
                         [this, target](Status status, FileDescriptor socket) {
                           // The policy may have been reloaded meanwhile.
                           if (status == Status::kOk && !means_.destinations.allows(target))
                             status = Status::kProhibited;
                           if (status == Status::kOk) return finish(status, std::move(socket), target);
                           // What became of an allowed address says more than that another was not allowed.
                           if (failed_attempts_++ == 0) failure_ = status;
                           note(status);
                           next_step_.start({});
                         });
}

void Dialler::finish(Status status, FileDescriptor socket, Endpoint target) {
  next_step_.stop();
  give_up_.stop();
  self_.reset();
  attempts_.clear();
  std::exchange(done_, nullptr)(status, std::move(socket), target);
}

}  // namespace spindrift
