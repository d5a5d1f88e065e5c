#include "client/daemon/path_reports.hpp"

#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

namespace spindrift {
namespace {

using nlohmann::json;

struct BranchFigures {
  const Branch* branch;
  bool up;
  double weight;
  std::uint64_t sent;
  std::uint64_t received;
  const Gauge* gauge;
};

// Of the branches that have been measured.
class WeightedMean {
 public:
  void add(std::optional<double> value, double weight) {
    if (!value) return;
    // Branches that get no cells count only if there is no other.
    constexpr double kLeastWeight = 1e-9;
    sum_ += *value * std::max(weight, kLeastWeight);
    weight_ += std::max(weight, kLeastWeight);
  }
  [[nodiscard]] std::optional<double> value() const {
    return weight_ > 0 ? std::optional{sum_ / weight_} : std::nullopt;
  }

 private:
  double sum_ = 0;
  double weight_ = 0;
};

json milliseconds_json(std::optional<double> seconds) {
  return seconds ? json(std::round(*seconds * 1e5) / 100) : json();
}
json fraction_json(std::optional<double> part) { return part ? json(std::round(*part * 1e4) / 1e4) : json(); }

// A relay that is also at another position of the tree has figures of its own there.
json hop_report(std::span<const BranchFigures> all, std::span<const Relay> relays, std::size_t position) {
  const Relay& relay = relays[position];
  double share = 0;
  WeightedMean round_trip;
  WeightedMean loss;
  for (const BranchFigures& each : all) {
    if (position >= each.branch->relays.size() || each.branch->relays[position].id() != relay.id()) continue;
    share += each.weight;
    round_trip.add(each.gauge->round_trip_seconds(), each.weight);
    loss.add(each.gauge->loss(), each.weight);
  }
  // Field by field, which copies nothing: a front end asks for this all the time.
  json hop;
  hop["role"] = position == 0 ? "guard" : position + 1 == relays.size() ? "outer" : "middle";
  hop["relay"] = to_string(relay.id());
  hop["address"] = relay.descriptor->addresses.front().to_string();
  hop["share"] = fraction_json(share);
  hop["rtt_ms"] = milliseconds_json(round_trip.value());
  hop["loss"] = fraction_json(loss.value());
  return hop;
}

json branches_report(std::span<const BranchFigures> all) {
  json branches = json::array();
  for (const BranchFigures& each : all) {
    const std::span<const Relay> relays = each.branch->relays;
    if (relays.empty()) continue;
    json& branch = branches.emplace_back();
    for (std::size_t position = 0; position < relays.size(); ++position)
      branch["hops"].push_back(hop_report(all, relays, position));
    branch["state"] = each.up ? "up" : "down";
    branch["weight"] = each.weight;
    branch["cells_sent"] = each.sent;
    branch["cells_received"] = each.received;
    branch["rtt_ms"] = milliseconds_json(each.gauge->round_trip_seconds());
    branch["loss"] = fraction_json(each.gauge->loss());
  }
  return branches;
}

json tree_report(std::string_view purpose, const std::string& peer, const TreeRoute& route) {
  std::vector<BranchFigures> all;
  for (const Branch& branch : route.tree().branches()) {
    const auto index = static_cast<BranchIndex>(all.size());
    const TreeRoute::Traffic cells = route.traffic(index);
    all.push_back(
        {&branch, branch.works(), route.share(index), cells.sent, cells.received, &route.gauge(index)});
  }
  const std::optional<Duration> round_trip = route.round_trip();
  return {{"purpose", purpose},
          {"peer", peer},
          {"rtt_ms", round_trip ? json(seconds_of(*round_trip) * 1000) : json()},
          {"branches", branches_report(all)}};
}

json standby_report(const Lookout& lookout) {
  std::vector<BranchFigures> all;
  WeightedMean round_trip;
  for (const Branch& branch : lookout.tree().branches()) {
    const auto index = static_cast<BranchIndex>(all.size());
    const Lookout::Record& record = lookout.record(index);
    all.push_back({&branch, branch.reachable() && record.lost_in_a_row < 2, lookout.share(index), record.sent,
                   record.received, &record.gauge});
    round_trip.add(record.gauge.round_trip_seconds(), all.back().weight);
  }
  return {{"purpose", "standby"},
          {"peer", ""},
          {"persona", 0},
          {"rtt_ms", milliseconds_json(round_trip.value())},
          {"branches", branches_report(all)}};
}

bool has_sessions(const Tunnel& tunnel) {
  return std::ranges::any_of(tunnel.personas(),
                             [](const Persona* persona) { return persona->sessions() > 0; }) ||
         std::ranges::any_of(tunnel.hosting().services(), [](const Hosting::Hosted& hosted) {
           return !hosted.service().visitors().empty();
         });
}

}  // namespace

json paths_report(const Tunnel& tunnel, std::size_t most) {
  most = std::clamp<std::size_t>(most, 1, kMostReportedTrees);
  json trees = json::array();
  if (!has_sessions(tunnel)) trees.push_back(standby_report(tunnel.lookout()));
  std::size_t number = 0;
  for (const Persona* persona : tunnel.personas()) {
    const auto add = [&](std::string_view purpose, const std::string& peer, const TreeRoute& route) {
      if (trees.size() < most) trees.emplace_back(tree_report(purpose, peer, route))["persona"] = number;
    };
    if (const ExitCall* exit = persona->outlet().call()) add("exit", exit->policy().name, exit->route());
    for (const auto& [key, peer] : persona->calls().peers()) add("session", peer.name, peer.call.route());
    ++number;
  }
  for (const Hosting::Hosted& hosted : tunnel.hosting().services()) {
    const std::string name = hosted.claim().shown_name();
    trees.push_back(tree_report("service", name, hosted.service().door()));
    for (const auto& [id, visitor] : hosted.service().visitors()) {
      if (trees.size() < most)
        trees.push_back(tree_report("session", fmt::format("visitor {} of {}", id, name), visitor.route));
    }
  }
  return {{"trees", std::move(trees)}};
}

}  // namespace spindrift
