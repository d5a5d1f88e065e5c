#include "client/daemon/reports.hpp"

#include <fmt/core.h>

#include "client/daemon/service_config.hpp"
#include "core/records/names.hpp"
#include "core/runtime/daemon/status.hpp"

namespace spindrift {
namespace {

using nlohmann::json;
using Progress = Overlay::Progress;

// Two guards, four middles and eight outers.
constexpr std::size_t kRelaysForFullTree = 14;
constexpr Duration kNoticeableClockError = 1min;

std::string_view state_of(Progress progress, bool ever_answered) {
  if (progress == Progress::kConnected) return "connected";
  if (!ever_answered) return "connecting";
  return progress == Progress::kDirectoryLost || progress == Progress::kGuardsUnreachable ? "degraded"
                                                                                          : "connecting";
}

void warn_of_names(const Tunnel& tunnel, std::vector<std::string>& warnings) {
  if (const std::string& name = tunnel.trust().mismatched_name; !name.empty()) {
    warnings.push_back(fmt::format(
        "The directory gives {0} another key than when it was first used, so the name is refused. "
        "Ask its owner for the <key>.anon form; if the owner changed keys, run: spindrift forget {0}",
        name));
  }
  std::set<std::string> shut_out_by;
  for (const Persona* persona : tunnel.personas())
    shut_out_by.insert(persona->calls().shut_out_by().begin(), persona->calls().shut_out_by().end());
  for (const std::string& name : shut_out_by) {
    warnings.push_back(fmt::format(
        "{} does not answer, and admits only named keys. Ask its owner to allow this client's: {}", name,
        client_key_token(tunnel.main().calls().client_key(name))));
  }
}

std::vector<std::string> warnings_of(const Tunnel& tunnel, const MachineState& machine,
                                     Duration clock_error) {
  std::vector<std::string> warnings = machine.warnings;
  if (std::chrono::abs(clock_error) >= kNoticeableClockError) {
    warnings.push_back(
        fmt::format("This machine's clock is {:.0f} s {}. Spindrift uses the network's time, but other "
                    "programs do not; set the clock.",
                    std::abs(seconds_of(clock_error)), clock_error > 0s ? "fast" : "slow"));
  }
  const std::size_t relays = tunnel.overlay().layers().relays().usable();
  if (relays > 0 && relays < kRelaysForFullTree) {
    warnings.push_back(fmt::format(
        "The network has only {} relays, so the layers are smaller and share relays, and hide less.",
        relays));
  }
  for (const Hosting::Hosted& hosted : tunnel.hosting().services()) {
    if (!hosted.service().door().tree().has_related_relays()) continue;
    warnings.push_back(fmt::format(
        "The network has too few unrelated relays: paths to {} cross one operator or subnet twice.",
        hosted.claim().shown_name()));
  }
  warn_of_names(tunnel, warnings);
  return warnings;
}

json tree_report(std::string_view purpose, const std::string& peer, const TreeRoute& route) {
  json branches = json::array();
  const std::span<const Branch> all = route.tree().branches();
  for (std::size_t i = 0; i < all.size(); ++i) {
    json hops = json::array();
    for (const Relay& relay : all[i].relays) {
      const char* role = hops.empty()                              ? "guard"
                         : hops.size() + 1 == all[i].relays.size() ? "outer"
                                                                   : "middle";
      hops.push_back({{"role", role},
                      {"relay", to_string(relay.id())},
                      {"address", relay.descriptor->addresses.front().to_string()}});
    }
    if (hops.empty()) continue;
    const auto index = static_cast<BranchIndex>(i);
    branches.push_back({{"hops", hops},
                        {"state", all[i].works() ? "up" : "down"},
                        {"weight", route.share(index)},
                        {"cells_sent", route.traffic(index).sent},
                        {"cells_received", route.traffic(index).received}});
  }
  const std::optional<Duration> round_trip = route.round_trip();
  return {{"purpose", purpose},
          {"peer", peer},
          {"rtt_ms", round_trip ? json(seconds_of(*round_trip) * 1000) : json()},
          {"branches", branches}};
}

}  // namespace

std::string_view describe(Progress progress) {
  switch (progress) {
    case Progress::kReachingDirectory:
      return "Asking the directory for the time and the relays.";
    case Progress::kDirectoryUnreachable:
      return "The directory does not answer. It is down, this machine is offline, or UDP is blocked here; "
             "still trying.";
    case Progress::kNoRelays:
      return "The directory lists no relays yet; start some.";
    case Progress::kAttaching:
      return "Attaching to the guards.";
    case Progress::kGuardsUnreachable:
      return "No guard answers: this machine is offline, or UDP is blocked here; still trying.";
    case Progress::kDirectoryLost:
      return "The guards answer but the directory does not. Open connections go on; new names may fail. "
             "Still trying.";
    case Progress::kConnected:
      break;
  }
  return "Connected.";
}

json service_report(const Hosting::Hosted& hosted) {
  const Publisher& publisher = hosted.service().publisher();
  const bool refused = publisher.state() == Publisher::State::kRefused;
  const std::optional<IpAddress> ipv4 = hosted.ipv4();
  return {{"name", hosted.claim().shown_name()},
          {"key_name", key_name_of(hosted.claim().identity.signing)},
          {"private", hosted.claim().is_private},
          {"state", refused                                             ? "refused"
                    : publisher.state() == Publisher::State::kPublished ? "published"
                                                                        : "claiming"},
          {"detail", refused ? describe(publisher.refusal()) : ""},
          {"ipv4", ipv4 ? json(ipv4->to_string()) : json()},
          {"ipv6", hosted.claim().ipv6 ? json(hosted.ipv6().to_string()) : json()}};
}

json status_report(const Tunnel& tunnel, const MachineState& machine) {
  const Context& context = tunnel.context();
  const Layers& layers = tunnel.overlay().layers();
  json guards = json::array();
  for (const auto& stem : layers.stems(false)) {
    guards.push_back({{"relay", to_string(stem->relays.front().id())},
                      {"attached", stem->link->up() && !layers.uplink().sends_as_relay()},
                      {"split_cells", stem->link->split()}});
  }
  json services = json::array();
  std::size_t sessions = 0;
  for (const Persona* persona : tunnel.personas()) sessions += persona->sessions();
  for (const Hosting::Hosted& hosted : tunnel.hosting().services()) {
    services.push_back(service_report(hosted));
    sessions += hosted.service().visitors().size();
  }
  const Progress progress = tunnel.overlay().progress(machine.now);
  const Duration clock_error =
      context.clock.known() ? machine.wall_clock - context.clock.at(machine.now) : 0s;
  return {{"state", state_of(progress, context.clock.known())},
          {"detail", progress == Progress::kConnected ? "" : describe(progress)},
          {"network", tunnel.overlay().network().name},
          {"network_serial", tunnel.overlay().network().serial},
          {"profile", tunnel.overlay().profile().name},
          {"relays", layers.relays().usable()},
          {"clock_error_s", seconds_of(clock_error)},
          {"interface", machine.interface.empty() ? json() : json(machine.interface)},
          {"ipv4_range", tunnel.plan().ipv4_range().to_string()},
          {"sessions", sessions},
          {"guards", guards},
          {"services", services},
          {"cells", {{"sent", layers.uplink().cells_sent()}, {"received", layers.uplink().cells_received()}}},
          {"transport",
           {{"packets_sent", context.counts.packets_sent},
            {"packets_lost", context.counts.packets_lost},
            {"needless_resends", context.counts.needless_resends}}},
          {"drops", drops_json(context.drops)},
          {"warnings", warnings_of(tunnel, machine, clock_error)}};
}

json paths_report(const Tunnel& tunnel) {
  // Keeps the reply of a busy service readable, and inside the control socket's limit.
  constexpr std::size_t kMostTrees = 256;
  json trees = json::array();
  std::size_t number = 0;
  for (const Persona* persona : tunnel.personas()) {
    const auto add = [&](std::string_view purpose, const std::string& peer, const TreeRoute& route) {
      if (trees.size() < kMostTrees)
        trees.emplace_back(tree_report(purpose, peer, route))["persona"] = number;
    };
    if (const ExitCall* exit = persona->outlet().call()) add("exit", exit->policy().name, exit->route());
    for (const auto& [key, peer] : persona->calls().peers()) add("session", peer.name, peer.call.route());
    ++number;
  }
  for (const Hosting::Hosted& hosted : tunnel.hosting().services()) {
    const std::string name = hosted.claim().shown_name();
    trees.push_back(tree_report("service", name, hosted.service().door()));
    for (const auto& [id, visitor] : hosted.service().visitors()) {
      if (trees.size() < kMostTrees)
        trees.push_back(tree_report("session", fmt::format("visitor {} of {}", id, name), visitor.route));
    }
  }
  return {{"trees", trees}};
}

}  // namespace spindrift
