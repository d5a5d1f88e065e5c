#include "dns/hook/resolved_hook.hpp"

#include <algorithm>
#include <sstream>

#include "core/base/user_error.hpp"
#include "dns/hook/resolved_fence.hpp"
#include "dns/hook/resolved_link.hpp"
#include "dns/hook/system_files.hpp"

namespace spindrift {

bool ResolvedHook::is_named_by(const SystemResolvers& file) {
  return !file.servers.empty() && std::ranges::all_of(file.servers, [](const Endpoint& server) {
    return server.address == IpAddress::v4(0x7f000035) || server.address == IpAddress::v4(0x7f000036);
  });
}

bool ResolvedHook::has_run() const {
  std::error_code ignored;
  return exists(paths_.resolved_state() / "resolv.conf", ignored);
}

bool ResolvedHook::is_asked_first() const {
  std::istringstream lines{read_settings(paths_.root / "etc/nsswitch.conf")};
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("hosts:")) return line.find("resolve") < line.find('#');
  }
  return false;
}

ResolvedHook::Outcome ResolvedHook::apply(const HookWish& wish, std::vector<std::string> searched,
                                          bool flush) {
  if (!wish.everything && may_be_fenced_ && has_run()) {
    flush |= lower_resolved_fence(paths_);
    may_be_fenced_ = false;
  }
  // A failure drops the connection, so the next try makes a new one.
  auto bus =
      bus_ ? std::move(bus_) : std::make_unique<ResolvedBus>(paths_.root / "run/dbus/system_bus_socket");
  Outcome outcome = configure(*bus, wish, std::move(searched));
  if (wish.everything) {
    may_be_fenced_ = true;
    try {
      raise_resolved_fence(paths_);
    } catch (const UserError& error) {
      outcome.problem = error.what();
    }
  }
  if (outcome.changed || flush) bus->flush_caches();
  bus_ = std::move(bus);
  return outcome;
}

ResolvedHook::Outcome ResolvedHook::configure(ResolvedBus& bus, const HookWish& wish,
                                              std::vector<std::string> searched) {
  const ResolvedBus::Settings settings = bus.settings();
  const int link = ensure_resolved_link(paths_.resolved_link);
  Outcome outcome;
  for (const ResolvedBus::Server& server : settings.servers) {
    if (!is_ours(server, link)) outcome.others.servers.push_back({server.address, kStandardDnsPort});
  }
  std::vector<std::string> claimed;
  for (const ResolvedBus::Domain& domain : settings.domains) {
    if (domain.link == link) continue;
    claimed.push_back(domain.name);
    if (domain.searched && std::ranges::count(searched, domain.name) == 0) searched.push_back(domain.name);
    if (("." + domain.name).ends_with(".anon")) {
      outcome.problem =
          "Another link claims a domain under .anon, so systemd-resolved sends such names there too. Find it "
          "with "
          "`resolvectl domain`, and remove it.";
    }
  }

  const std::set<std::string> wanted = routing_domains(wish, searched, claimed);
  outcome.others.search_domains = std::move(searched);
  outcome.changed = wanted != routed_ || our_part_of(settings, link) != read_back_;
  if (outcome.changed) {
    routed_.clear();
    bus.route(link, server_, wanted, wish.everything);
    read_back_ = our_part_of(bus.settings(), link);
    routed_ = wanted;
  }
  return outcome;
}

bool ResolvedHook::is_ours(const ResolvedBus::Server& server, int link) const {
  // It lists a loopback server under the loopback link, whichever link has it.
  return server.link == link || (server.link == 1 && server.address == server_.address);
}

std::set<std::string> ResolvedHook::our_part_of(const ResolvedBus::Settings& settings, int link) const {
  std::set<std::string> part{settings.instance};
  for (const ResolvedBus::Server& server : settings.servers) {
    if (is_ours(server, link)) part.insert(server.address.to_string());
  }
  for (const ResolvedBus::Domain& domain : settings.domains) {
    if (domain.link == link) part.insert(domain.name);
  }
  return part;
}

bool ResolvedHook::undo() {
  bus_.reset();
  const bool linked = remove_resolved_link(paths_.resolved_link);
  return ((linked || has_run()) && lower_resolved_fence(paths_)) || linked;
}

}  // namespace spindrift
