#include "client/daemon/services.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "core/base/user_error.hpp"
#include "core/records/names.hpp"
#include "core/runtime/daemon/key_file.hpp"
#include "core/runtime/log.hpp"

namespace spindrift {

Services::Plan Services::prepare(const std::vector<ServiceConfig>& wanted) {
  Plan plan;
  for (const ServiceConfig& config : wanted) {
    const IdentitySeed seed = seed_for(config.id());
    Running service{config, seed, Identity{seed}.signing.public_key()};
    if (const auto twin = std::ranges::find(plan, service.key, &Running::key); twin != plan.end()) {
      throw UserError{fmt::format("{} and {} have the same key, and a key holds one name; remove one of them",
                                  twin->config.id(), config.id())};
    }
    for (const auto& [port, target] : config.targets) {
      if (interface_ != nullptr) service.proxies.emplace(port, proxy_for(service, port));
    }
    plan.push_back(std::move(service));
  }
  return plan;
}

IdentitySeed Services::seed_for(const std::string& id) {
  const std::filesystem::path file = key_file(id);
  if (std::optional<IdentitySeed> seed = find_key(file)) return *std::move(seed);
  if (find(id) != nullptr) {
    throw UserError{
        fmt::format("{} is missing; put it back, or write it again from the running daemon: `spindrift "
                    "service backup {} - | spindrift service restore -`",
                    file.string(), id)};
  }
  IdentitySeed seed = load_or_create_key(file, random_);
  log_info("made a new key for a service");
  return seed;
}

std::shared_ptr<PortProxy> Services::proxy_for(const Running& service, const PublishedPort& port) {
  const auto before = std::ranges::find(running_, service.key, &Running::key);
  std::shared_ptr<PortProxy> proxy =
      before != running_.end() && before->proxies.contains(port) ? before->proxies.at(port) : nullptr;
  // The port that the kernel picks must not be one that the service publishes.
  while (!proxy || service.config.ports.admits(port.first, proxy->port()))
    proxy = std::make_shared<PortProxy>(loop_, PortProxy::Options{interface_->name(), port.first});
  return proxy;
}

void Services::commit(Instant now, Plan plan) {
  for (const Running& service : running_) {
    if (std::ranges::find(plan, service.key, &Running::key) == plan.end()) remove(now, service);
  }
  for (const Running& service : plan) put(now, service);
  running_ = std::move(plan);
}

void Services::remove(Instant now, const Running& service) {
  try {
    for (const bool ipv6 : {false, true}) {
      if (interface_ != nullptr) interface_->release(tunnel_.hosting().find(service.key)->visitors(ipv6));
    }
  } catch (const UserError&) {
    log_warning("the address of a removed service could not be taken off the interface");
  }
  links_.keep_only(service.key, {});
  tunnel_.remove_service(now, service.key);
}

void Services::put(Instant now, const Running& service) {
  // A stream has no IP version, so without an interface either address will do.
  ServiceOptions options{service.seed, service.config.name, service.config.ports,
                         interface_ == nullptr || interface_->has_ipv6()};
  options.packets = interface_ != nullptr;
  options.on_connect = [this, key = service.key](VisitorId visitor, std::uint16_t port,
                                                 std::unique_ptr<Conduit> conduit) {
    connect({key, visitor}, port, std::move(conduit));
  };
  links_.keep_only(service.key, service.config.ports.tcp);
  for (const auto& [port, proxy] : service.proxies)
    options.redirects.add(port.first, port.second, proxy->port());
  if (service.config.is_private) {
    options.clients.emplace();
    for (const auto& [label, key] : service.config.clients) options.clients->push_back(key);
  }
  const Hosting::Hosted& hosted = tunnel_.put_service(now, options);
  for (const auto& [port, proxy] : service.proxies)
    proxy->serve({hosted.visitors(false), hosted.visitors(true)}, service.config.targets.at(port));
}

void Services::connect(const ServiceLinks::Caller& caller, std::uint16_t port,
                       std::unique_ptr<Conduit> conduit) {
  const auto& targets = std::ranges::find(running_, caller.service, &Running::key)->config.targets;
  if (const auto target = targets.find({Protocol::kTcp, port}); target != targets.end())
    return links_.connect(caller, port, std::move(conduit), target->second);
  if (interface_ == nullptr)
    return links_.connect(caller, port, std::move(conduit), {IpAddress::v4(0x7f000001), port});
  // As for a packet: a server that listens only on loopback is not reached, and none takes a visitor for
  // localhost.
  const std::optional<IpAddress> leased = tunnel_.hosting().find(caller.service)->ipv4();
  if (!leased) return conduit->answer({ErrandAnswer::Status::kUnreachable});
  links_.connect(caller, port, std::move(conduit), {*leased, port}, tunnel_.plan().own(false));
}

std::vector<std::string> Services::warnings() const {
  std::vector<std::string> warnings;
  for (const Running& service : running_) {
    const PortPolicy& ports = service.config.ports;
    // A bare number lists both protocols, and is seldom meant for UDP.
    if (interface_ != nullptr || (!ports.ping && std::ranges::includes(ports.tcp, ports.udp))) continue;
    warnings.push_back(fmt::format(
        "{} gets no UDP or ping, since with `interface: none` only TCP arrives; list only TCP ports, or "
        "give spindriftd an interface.",
        service.config.id()));
  }
  return warnings;
}

const Services::Running* Services::find(std::string_view words) const {
  const std::string id = canonical_name(words).value_or(to_lower(words));
  const auto found = std::ranges::find_if(
      running_, [&](const Running& each) { return each.config.id() == id || key_name_of(each.key) == id; });
  return found == running_.end() ? nullptr : &*found;
}

}  // namespace spindrift
