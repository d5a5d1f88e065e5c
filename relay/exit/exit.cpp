#include "relay/exit/exit.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/runtime/log.hpp"

namespace spindrift {
namespace {

constexpr Duration kSurveyInterval = 2s;

}  // namespace

Exit::Exit(EventLoop& loop, Random& random, ExitSettings settings)
    : settings_{std::move(settings)},
      context_{random},
      destinations_{settings_.policy},
      started_with_{settings_.policy},
      streams_{loop, destinations_, meter_} {
  survey();
  destinations_.policy.ipv6 = false;
  started_with_ = policy_under(0);
  destinations_ = {started_with_, machine_addresses_};
  if (!policy().packets) return;
  packets_.emplace(
      loop, context_,
      PacketExit::Options{
          .interface = settings_.interface,
          .policy = policy(),
          .is_own_address =
              [this](const IpAddress& address) {
                return std::ranges::binary_search(destinations_.own, address);
              },
          .transport_of =
              [this](SessionId client) {
                return sessions_ != nullptr ? sessions_->transport_of(client) : nullptr;
              },
          .spend = [this](Instant now, std::size_t bytes) { return meter_.spend_on_packets(now, bytes); }});
}

void Exit::reconfigure(std::optional<ExitSettings> settings) {
  in_use_ = settings.has_value();
  if (settings) settings_ = std::move(*settings);
  settings_.policy.packets = packets_.has_value();
  if (!packets_) settings_.policy.udp = settings_.policy.icmp = false;
  next_survey_ = kLongAgo;
}

void Exit::survey() {
  // A failure to list them is no reason to forget them.
  if (std::vector<IpAddress> found = machine_addresses(); !found.empty())
    machine_addresses_ = std::move(found);
  routes_ipv4_ = has_route_out(settings_.policy, true);
  routes_ipv6_ = has_route_out(settings_.policy, false);
  streams_.resolver().set_servers(settings_.resolvers.empty() ? read_system_resolvers().servers
                                                              : settings_.resolvers);
}

ExitPolicy Exit::policy_under(double relay_bits_per_second) const {
  ExitPolicy next = settings_.policy;
  // While the machine is offline, nothing is learnt about which versions it has.
  const bool online = routes_ipv4_ || routes_ipv6_;
  next.ipv4 = settings_.ipv4.value_or(online ? routes_ipv4_ : policy().ipv4);
  next.ipv6 = settings_.ipv6.value_or(online ? routes_ipv6_ : policy().ipv6);
  if (packets_) {  // The kernel was set up for these alone.
    next.ipv4 = next.ipv4 && started_with_.ipv4;
    next.ipv6 = next.ipv6 && started_with_.ipv6;
  }
  // The relay's cap is for all that the machine sends, and cells need the other half.
  const auto half = static_cast<std::uint32_t>(std::ceil(relay_bits_per_second / 2000));
  if (half > 0 && (next.kbit_per_second == 0 || half < next.kbit_per_second)) next.kbit_per_second = half;
  return next;
}

void Exit::review(Instant now, const Circumstances& relay) {
  if (now >= next_survey_) {
    survey();
    next_survey_ = now + kSurveyInterval;
  }
  streams_.resolver().review(now);
  Destinations next{policy_under(relay.bits_per_second), machine_addresses_};
  for (const Endpoint& published : relay.addresses) next.own.push_back(published.address);
  std::ranges::sort(next.own);
  meter_.set_cap(now, next.policy.kbit_per_second);
  if (next != destinations_) {
    destinations_ = std::move(next);
    streams_.enforce();
    if (packets_) packets_->set_policy(policy());
  }
  const bool serving = in_use_ && relay.serving;
  if (sessions_ != nullptr) serving ? sessions_->reopen() : sessions_->close(now);
  std::string problem = find_problem(serving);
  if (problem != problem_ && serving)
    problem.empty() ? log_info("the exit can forward") : log_warning("the exit cannot forward: " + problem);
  problem_ = std::move(problem);
}

std::string Exit::find_problem(bool serving) const {
  if (!serving) return "the relay is not in service";
  if (!(policy().ipv4 && routes_ipv4_) && !(policy().ipv6 && routes_ipv6_))
    return "the machine has no route to the internet; check its network, and the exit's `ipv4` and `ipv6`";
  const ExitResolver& resolver = streams_.resolver();
  if (!resolver.has_servers()) return "the machine has no resolver; list one in the exit's `resolvers`";
  if (resolver.servers_are_dead())
    return "its resolvers do not answer; mend them, or list others in the exit's `resolvers`";
  return packets_ ? packets_->problem() : "";
}

void Exit::poll(Instant now, ExitSessions* sessions) {
  sessions_ = sessions;
  if (now < meter_.next_tally()) return;
  const PacketRouter::Counters carried = packets_ ? packets_->counters() : PacketRouter::Counters{};
  meter_.tally(now, {carried.bytes_out, carried.bytes_in});
}

void Exit::on_errand(Instant now, SessionId client, const Errand& errand, std::unique_ptr<Conduit> conduit) {
  if (errand.kind != Errand::Kind::kCheck) return streams_.run(now, client, errand, std::move(conduit));
  conduit->answer({problem_.empty() ? ErrandAnswer::Status::kOk : ErrandAnswer::Status::kUnreachable});
}

void Exit::on_packet(Instant now, SessionId client, ByteView packet) {
  Transport* transport = packets_ && sessions_ != nullptr ? sessions_->transport_of(client) : nullptr;
  if (transport == nullptr) return context_.drops.count(Drop::kProhibited);
  meter_.on_packet_from(client);
  packets_->from_client(now, client, packet, *transport);
}

void Exit::on_left(SessionId client) {
  streams_.on_left(client);
  meter_.forget(client);
  if (packets_) packets_->on_left(client);
}

nlohmann::json Exit::status() const {
  const PacketRouter::Counters carried = packets_ ? packets_->counters() : PacketRouter::Counters{};
  const StreamExit::Counts& errands = streams_.counts();
  const std::uint32_t cap = policy().kbit_per_second;
  return {{"name", policy().name},
          {"mode", packets_ ? "network" : "application"},
          {"ipv4", policy().ipv4},
          {"ipv6", policy().ipv6},
          {"cap_mbit_s", cap > 0 ? nlohmann::json(cap / 1e3) : nlohmann::json{}},
          {"sessions", sessions_ != nullptr ? sessions_->size() : 0},
          {"connections", streams_.connections()},
          {"flows", carried.flows},
          {"bytes", {{"sent", totals().sent}, {"received", totals().received}}},
          {"errands",
           {{"connected", errands.connected},
            {"resolved", errands.resolved},
            {"prohibited", errands.prohibited},
            {"failed", errands.failed},
            {"busy", errands.busy}}},
          {"problem", problem_}};
}

}  // namespace spindrift
