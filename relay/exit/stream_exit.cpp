#include "relay/exit/stream_exit.hpp"

#include <algorithm>

namespace spindrift {
namespace {

// For each session: ample for a browser, and slow for a scanner.
constexpr double kErrandsPerSecond = 200;
constexpr double kErrandBurst = 1000;

}  // namespace

void StreamExit::run(Instant now, SessionId client, const Errand& errand, std::unique_ptr<Conduit> conduit) {
  TokenBucket& allowance = allowances_.try_emplace(client, kErrandsPerSecond, kErrandBurst).first->second;
  const JobId id{client, next_job_++};
  Job& job = jobs_[id];
  job.conduit = std::move(conduit);
  if (jobs_.size() > kMostErrands || !allowance.take(now)) return conclude(id, {ErrandAnswer::Status::kBusy});
  job.conduit->on_ready([this, id, waiting = job.conduit.get()] {
    if (waiting->is_cut()) jobs_.erase(JobId{id});
  });
  if (errand.kind == Errand::Kind::kResolve) return resolve(id, errand.query);
  job.dialler.emplace(Dialler::Means{loop_, resolver_, destinations_}, client, errand,
                      [this, id](ErrandAnswer::Status status, FileDescriptor socket, const Endpoint& target) {
                        on_dialled(id, status, std::move(socket), target);
                      });
}

void StreamExit::resolve(const JobId& id, ByteView message) {
  const std::optional<DnsQuery> query = parse_dns_query(message);
  if (!query) return conclude(id, {ErrandAnswer::Status::kMalformed});
  resolver_.ask(id.first, *query, [this, id, query = *query](ExitResolver::Result result) {
    if (result.findings.reveals_private(destinations_.policy))
      result.answer.reply = build_dns_reply(query, DnsRcode::kNoError);
    conclude(id, result.answer);
  });
}

void StreamExit::on_dialled(const JobId& id, ErrandAnswer::Status status, FileDescriptor socket,
                            const Endpoint& target) {
  if (status != ErrandAnswer::Status::kOk) return conclude(id, {status});
  ++counts_.connected;
  Job& job = jobs_.at(id);
  job.dialler.reset();
  job.target = target;
  job.conduit->answer({});
  job.splice.emplace(
      loop_, std::move(socket), std::move(job.conduit), [this, id] { jobs_.erase(JobId{id}); },
      meter_.options_for(id.first));
}

void StreamExit::conclude(const JobId& id, const ErrandAnswer& answer) {
  const auto job = jobs_.extract(id);
  if (!job) return;
  switch (answer.status) {
    case ErrandAnswer::Status::kOk:
      ++counts_.resolved;
      break;
    case ErrandAnswer::Status::kProhibited:
      ++counts_.prohibited;
      break;
    case ErrandAnswer::Status::kBusy:
      ++counts_.busy;
      break;
    default:
      ++counts_.failed;
  }
  job.mapped().conduit->answer(answer);
}

void StreamExit::on_left(SessionId client) {
  jobs_.erase(jobs_.lower_bound({client, 0}), jobs_.upper_bound({client, UINT64_MAX}));
  allowances_.erase(client);
}

void StreamExit::enforce() {
  std::erase_if(jobs_, [&](const auto& entry) {
    return entry.second.splice && !destinations_.allows(entry.second.target);
  });
}

std::size_t StreamExit::connections() const {
  return std::ranges::count_if(jobs_, [](const auto& entry) { return entry.second.splice.has_value(); });
}

}  // namespace spindrift
