#include <fmt/chrono.h>

#include "core/runtime/daemon/status.hpp"
#include "relay/exit/exit.hpp"
#include "relay/host/relay_host.hpp"

namespace spindrift {
namespace {
using nlohmann::json;

constexpr std::array<std::pair<std::uint8_t, const char*>, 3> kFlagNames{
    {{ListedRelay::kGuard, "guard"},
     {ListedRelay::kMeasured, "measured"},
     {ListedRelay::kLeaving, "leaving"}}};

json flags_json(const ListedRelay* listing) {
  json flags = json::array();
  for (const auto& [flag, name] : kFlagNames) {
    if (listing != nullptr && (listing->flags & flag) != 0) flags.push_back(name);
  }
  return flags;
}

// An authority that has yet to answer has no problem either.
json authorities_json(const RelayNode& node, bool listed) {
  json authorities = json::array();
  for (const Registration::Standing& each : node.standings()) {
    authorities.push_back({{"authority", to_string(each.authority)},
                           {"accepted", listed && each.problem.empty()},
                           {"detail", each.problem}});
  }
  return authorities;
}

json addresses_json(const std::vector<Endpoint>& addresses) {
  json list = json::array();
  for (const Endpoint& address : addresses) list.push_back(address.to_string());
  return list;
}

json quota_json(const QuotaMeter& meter, bool time_known) {
  constexpr std::array kLevelNames{"ample", "slowed", "low", "spent"};
  const Quota& quota = meter.quota();
  const std::tm reset = fmt::gmtime(std::chrono::system_clock::to_time_t(quota.resets_at()));
  return {{"state", kLevelNames.at(static_cast<std::size_t>(meter.level()))},
          {"limit_bytes", quota.settings().bytes},
          {"used_bytes", quota.count().bytes},
          {"resets", time_known ? json(fmt::format("{:%Y-%m-%d}", reset)) : json{}}};
}

json mapping_json(const Mapping& mapping) {
  const char* unmapped = mapping.problem.empty() ? "asking" : "failed";
  return {{"state", mapping.external ? "mapped" : unmapped},
          {"protocol", mapping.external ? json(mapping.protocol) : json{}},
          {"external", mapping.external ? json(mapping.external->to_string()) : json{}},
          {"detail", mapping.problem}};
}

json all_drops_json(const RelayNode& node, const Exit* exit) {
  json drops = drops_json(node.drops());
  const json of_packets = exit != nullptr ? drops_json(exit->drops()) : json::object();
  for (const auto& [reason, count] : of_packets.items())
    drops[reason] = drops.value(reason, std::uint64_t{0}) + count.get<std::uint64_t>();
  return drops;
}

// Names and labels come only from this file and from kDropNames, so nothing needs escaping, and the number of
// series is fixed.
class Exposition {
 public:
  void gauge(std::string_view name, std::string_view help, double value) {
    describe(name, "gauge", help);
    text_ += fmt::format("spindrift_relay_{} {}\n", name, value);
  }

  void counters(std::string_view name, std::string_view help, std::string_view label, const json& counts) {
    describe(name, "counter", help);
    for (const auto& [key, count] : counts.items())
      text_ += fmt::format("spindrift_relay_{}{{{}=\"{}\"}} {}\n", name, label, key, count.dump());
  }

  std::string finish() { return std::move(text_); }

 private:
  void describe(std::string_view name, std::string_view type, std::string_view help) {
    text_ +=
        fmt::format("# HELP spindrift_relay_{0} {1}\n# TYPE spindrift_relay_{0} {2}\n", name, help, type);
  }

  std::string text_;
};

void expose_exit(const json& exit, Exposition& out) {
  out.gauge("exit_working", "1 if the exit can forward.",
            exit.at("problem").get<std::string>().empty() ? 1 : 0);
  out.gauge("exit_sessions", "Clients' sessions with the exit.", exit.at("sessions").get<double>());
  out.gauge("exit_connections", "TCP connections open for streams.", exit.at("connections").get<double>());
  out.gauge("exit_flows", "Flows of packets.", exit.at("flows").get<double>());
  out.counters("exit_bytes_total", "Carried to and from the internet.", "direction", exit.at("bytes"));
  out.counters("exit_errands_total", "Connections and queries asked for.", "result", exit.at("errands"));
}

}  // namespace

json RelayHost::status() const {
  const Forwarder* forwarder = node_.forwarder();
  const ListedRelay* listing = node_.listing();
  const CellCounts cells = counts();
  const double cap = options_.forwarder.bits_per_second;
  const auto caught_up = node_.directory() != nullptr ? node_.directory()->caught_up() : std::nullopt;
  return {{"state", state()},
          {"detail", problem()},
          {"network", node_.network().name},
          {"network_serial", node_.network().serial},
          {"caught_up", caught_up ? json(*caught_up) : json()},
          {"relay", to_string(node_.id())},
          {"relays", forwarder != nullptr ? forwarder->relays().usable() : 0},
          {"directory", node_.is_authority()},
          {"addresses", addresses_json(found_.addresses)},
          {"family", settings_.family},
          {"authorities", authorities_json(node_, listed_here())},
          {"weight_kbit_s", listing != nullptr ? json(listing->weight) : json{}},
          {"flags", flags_json(listing)},
          {"cap_mbit_s", cap > 0 ? json(cap / 1e6) : json{}},
          {"quota", quota_ ? quota_json(*quota_, node_.clock().known()) : json{}},
          {"port_mapping",
           settings_.port_mapping != MappingMode::kOff && !has_left() ? mapping_json(mapping_) : json{}},
          {"threads", port_->queues()},
          {"attachments", forwarder != nullptr ? forwarder->attachments() : 0},
          {"bytes", {{"sent", traffic().sent}, {"received", traffic().received}}},
          {"cells",
           {{"received", cells.received},
            {"forwarded", cells.forwarded},
            {"joined", cells.joined},
            {"handed_over", cells.handed_over},
            {"delivered", cells.delivered}}},
          {"key_cache", {{"hits", cells.cache_hits}, {"misses", cells.cache_misses}}},
          {"replay_filter",
           {{"bytes", forwarder != nullptr ? forwarder->filter_bytes() : 0},
            {"limit_bytes", options_.forwarder.limits.filter_plan().most_lines * FilterPlan::kLineSize}}},
          {"exit", exit_ != nullptr && exit_->in_use() ? exit_->status() : json{}},
          {"drops", all_drops_json(node_, exit_)}};
}

std::string RelayHost::metrics() const {
  const json figures = status();
  const ListedRelay listing = node_.listing() != nullptr ? *node_.listing() : ListedRelay{};
  const json& authorities = figures.at("authorities");
  const auto accepting = std::count_if(authorities.begin(), authorities.end(),
                                       [](const json& each) { return each.at("accepted").get<bool>(); });
  Exposition out;
  out.gauge("listed", "1 if the network lists this relay.", listed_here() ? 1 : 0);
  out.gauge("guard", "1 if it may be a guard.", (listing.flags & ListedRelay::kGuard) != 0 ? 1 : 0);
  out.gauge("weight_bytes_per_second", "Its weight in the list.", listing.weight * 1000.0 / 8);
  out.gauge("cap_bytes_per_second", "The cap in force, or 0.", options_.forwarder.bits_per_second / 8);
  out.gauge("authorities_accepting", "Authorities that accept it.", static_cast<double>(accepting));
  out.gauge("network_serial", "Signed updates of the network file.", node_.network().serial);
  out.gauge("known_relays", "Usable relays that it knows.", figures.at("relays").get<double>());
  out.gauge("attachments", "Attached clients.", figures.at("attachments").get<double>());
  if (quota_) {
    const Quota& quota = quota_->quota();
    out.gauge("quota_limit_bytes", "The month's quota.", static_cast<double>(quota.settings().bytes));
    out.gauge("quota_used_bytes", "Sent and received this month.", static_cast<double>(quota.count().bytes));
  }
  if (settings_.port_mapping != MappingMode::kOff)
    out.gauge("port_mapped", "1 if the router forwards the port.", mapping_.external ? 1 : 0);
  out.counters("bytes_total", "Traffic, with packet headers.", "direction", figures.at("bytes"));
  out.counters("cells_total", "Cells, by what became of them.", "event", figures.at("cells"));
  out.counters("key_cache_total", "Look-ups of slot keys.", "result", figures.at("key_cache"));
  out.counters("drops_total", "Input that was thrown away.", "reason", figures.at("drops"));
  if (!figures.at("exit").is_null()) expose_exit(figures.at("exit"), out);
  return out.finish();
}

}  // namespace spindrift
