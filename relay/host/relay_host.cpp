#include "relay/host/relay_host.hpp"

#include <fmt/chrono.h>

#include "core/runtime/clock.hpp"
#include "core/runtime/log.hpp"
#include "core/runtime/memory.hpp"
#include "core/runtime/source_address.hpp"
#include "relay/exit/exit.hpp"
#include "relay/port/socket_port.hpp"

namespace spindrift {
namespace {

using Duty = RelayNode::Duty;

constexpr Duration kReviewInterval = 1s;
constexpr Duration kLeavingReviewInterval = 100ms;
constexpr Duration kAddressSearchInterval = 5s;
constexpr double kMostReserved = 0.75;

std::unique_ptr<QuotaMeter> open_quota(const RelaySettings& settings, const std::filesystem::path& state_dir,
                                       std::uint64_t total) {
  if (!settings.quota) return nullptr;
  return std::make_unique<QuotaMeter>(state_dir / "quota.yaml", *settings.quota, total);
}

bool same(const RelayOptions& a, const RelayOptions& b) {
  return a.forwarder.addresses == b.forwarder.addresses &&
         a.forwarder.bits_per_second == b.forwarder.bits_per_second && a.family == b.family &&
         a.forwarder.limits.cells_per_second == b.forwarder.limits.cells_per_second &&
         a.forwarder.exit == b.forwarder.exit &&
         a.forwarder.reserved_bits_per_second == b.forwarder.reserved_bits_per_second;
}

std::string quota_problem(const QuotaMeter& meter) {
  if (!meter.failure().empty()) return "the quota's count cannot be kept: " + meter.failure();
  const std::tm reset = fmt::gmtime(std::chrono::system_clock::to_time_t(meter.quota().resets_at()));
  return fmt::format("the month's quota is used up; the relay returns by {:%Y-%m-%d}, or raise `quota`",
                     reset);
}

}  // namespace

RelayHost::RelayHost(EventLoop& loop, Random& random, const IdentitySeed& seed, NetworkHistory network,
                     RelaySettings settings, std::filesystem::path state_dir,
                     std::optional<RelayNode::DirectoryRole> role, std::unique_ptr<Port> port)
    : loop_{loop},
      settings_{std::move(settings)},
      state_dir_{std::move(state_dir)},
      memory_bytes_{usable_memory()},
      port_{port ? std::move(port) : open_socket_port(settings_.port, 1)},
      relaying_{port_->open_queue(
          0, loop,
          [this](std::span<const Received> datagrams) { node_.receive(monotonic_now(), datagrams); })},
      own_{loop, 0,
           [this](const Endpoint& from, MutableBytes run, std::size_t size) {
             if (has_left()) return;
             for_each_datagram(
                 run, size, [&](ByteView datagram) { node_.receive_own(monotonic_now(), from, datagram); });
           }},
      quota_{open_quota(settings_, state_dir_, 0)},
      mapper_{settings_.port},
      options_{options_for(settings_.addresses, 0)},
      node_{random, seed, std::move(network), options_, {*relaying_, own_}, std::move(role)} {}

RelayHost::~RelayHost() {
  if (threads_) threads_->stop();
  if (quota_) quota_->settle(traffic().total());
}

void RelayHost::serve_exit(Exit& exit) {
  exit_ = &exit;
  node_.serve_exit(exit);
}

Instant RelayHost::poll(Instant now) {
  if (has_left()) return kNever;
  if (exit_ != nullptr) exit_->poll(now, node_.exit());
  if (node_.is_authority()) node_.set_authority_time(now, wall_now());
  // The month is told by the network's clock, as a wrong one here could start a new month at every boot.
  if (quota_ && node_.clock().known()) {
    const Quota::Level before = quota_->level();
    quota_->update(node_.clock().at(now), traffic().total());
    if (quota_->level() != before || !std::exchange(knew_time_, true)) next_review_ = now;
  }
  if (now >= next_review_) review(now);
  const Instant next = node_.poll(now);
  if (!threads_ && port_->queues() > 1 && node_.forwarder() != nullptr)
    threads_.emplace(loop_, *port_, *node_.forwarder());
  if (threads_ && has_left()) threads_->stop();
  return std::min(next, next_review_);
}

void RelayHost::flush() {
  relaying_->flush();
  own_.flush();
}

void RelayHost::reconfigure(RelaySettings settings) {
  if (settings.port != settings_.port) {
    settings.port = settings_.port;
    settings.addresses = settings_.addresses;
  }
  if (quota_ && settings.quota) {
    quota_->change(*settings.quota);
  } else {
    if (quota_) quota_->settle(traffic().total());
    quota_ = open_quota(settings, state_dir_, traffic().total());
  }
  settings_ = std::move(settings);
  next_review_ = next_address_search_ = kLongAgo;
}

void RelayHost::leave(Instant now, Duration grace) {
  if (std::exchange(exiting_, true)) return;
  // Paths run through no authority, and through no relay that the network has never been told of.
  const bool in_use = !node_.is_authority() && (node_.listed() || cells_carried() > 0);
  drain_.emplace(now, in_use ? grace : Duration{}, cells_carried());
  next_review_ = kLongAgo;
}

void RelayHost::stay() {
  if (!exiting_ || has_left()) return;
  exiting_ = false;
  next_review_ = kLongAgo;
}

void RelayHost::review(Instant now) {
  review_addresses(now);
  review_duty(now);
  review_options(now);
  if (has_left()) mapper_.want(MappingMode::kOff);
  report();
  next_review_ = now + (duty_ == Duty::kLeaving ? kLeavingReviewInterval : kReviewInterval);
}

void RelayHost::review_addresses(Instant now) {
  mapper_.want(settings_.port_mapping);
  Mapping mapping = mapper_.mapping();
  if (mapping == mapping_ && now < next_address_search_) return;
  if (!mapping.problem.empty() && mapping.problem != mapping_.problem)
    log_warning("port mapping: " + mapping.problem);
  mapping_ = std::move(mapping);
  found_ = find_addresses(settings_, mapping_, node_.network(), source_address_towards);
  next_address_search_ = now + kAddressSearchInterval;
}

RelayOptions RelayHost::options_for(std::vector<Endpoint> addresses, double quota_cap) const {
  double cap = settings_.bits_per_second;
  const PeelerLimits limits = PeelerLimits::for_rate(cap).within(memory_bytes_, port_->queues());
  if (quota_cap > 0 && (cap == 0 || quota_cap < cap)) cap = quota_cap;
  return {{std::move(addresses), cap, limits}, settings_.family};
}

void RelayHost::review_options(Instant now) {
  RelayOptions options = options_for(found_.addresses, quota_ ? quota_->quota().cap() : 0);
  if (exit_ != nullptr) review_exit(now, options.forwarder);
  if (same(options, options_)) return;
  options_ = std::move(options);
  node_.reconfigure(now, options_);
}

void RelayHost::review_exit(Instant now, ForwarderOptions& options) {
  exit_->review(now, {options.addresses, options.bits_per_second, duty_ == Duty::kServing});
  if (exit_->in_use()) options.exit = exit_->policy();
  // What the exit has just sent comes out of what cells may send next.
  const std::uint64_t sent = exit_traffic().sent - std::exchange(exit_sent_, exit_traffic().sent);
  const Duration elapsed = std::max(kLeavingReviewInterval, now - std::exchange(exit_reviewed_, now));
  options.reserved_bits_per_second =
      std::min(8 * static_cast<double>(sent) / seconds_of(elapsed), kMostReserved * options.bits_per_second);
}

Traffic RelayHost::traffic() const {
  const PortTraffic here = relaying_->traffic();
  const PortTraffic elsewhere = threads_ ? threads_->traffic() : PortTraffic{};
  return Traffic{here.sent + elsewhere.sent, here.received + elsewhere.received} + own_.traffic() +
         exit_traffic();
}

// The kernel adds the headers and sends the acknowledgements, so those are reckoned as for full TCP segments.
Traffic RelayHost::exit_traffic() const {
  if (exit_ == nullptr) return {};
  const auto [sent, received] = exit_->totals();
  return {sent + sent / 20 + received / 40, received + received / 20 + sent / 40};
}

void RelayHost::review_duty(Instant now) {
  const Quota::Level level = quota_ ? quota_->level() : Quota::Level::kAmple;
  Duty duty = Duty::kWithdrawn;
  if (found_.addresses.empty() || level == Quota::Level::kSpent) {
    drain_.reset();
  } else if (!exiting_ && level != Quota::Level::kLow) {
    drain_.reset();
    duty = Duty::kServing;
  } else if (duty_ != Duty::kWithdrawn) {
    if (!drain_) drain_.emplace(now, node_.listed() ? kDefaultExitGrace : Duration{}, cells_carried());
    if (!drain_->over(now, cells_carried())) duty = Duty::kLeaving;
  }
  if (std::exchange(duty_, duty) != duty) node_.set_duty(duty);
}

void RelayHost::report() {
  std::string news = problem();
  if (news.empty()) news = state();
  if (news != reported_ && !has_left()) log_info(news);
  reported_ = std::move(news);
}

std::string_view RelayHost::state() const {
  if (found_.addresses.empty()) return "registering";
  if (duty_ == Duty::kLeaving) return "leaving";
  if (duty_ == Duty::kWithdrawn) return "withdrawn";
  return listed_here() ? "listed" : "registering";
}

bool RelayHost::listed_here() const {
  return node_.listed() && node_.relays().find(node_.id())->descriptor->addresses == found_.addresses;
}

std::string RelayHost::problem() const {
  if (exiting_) return "stopping, once its paths have moved elsewhere";
  if (!found_.problem.empty()) return found_.problem;
  if (quota_ && duty_ != Duty::kServing) return quota_problem(*quota_);
  return std::string{node_.problem()};
}

CellCounts RelayHost::counts() const {
  return node_.forwarder() != nullptr ? node_.forwarder()->counts() : CellCounts{};
}

std::uint64_t RelayHost::cells_carried() const {
  const CellCounts cells = counts();
  return cells.forwarded + cells.handed_over;
}

}  // namespace spindrift
