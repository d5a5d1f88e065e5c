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
    for (const auto& [port, target] : config.targets) service.proxies.emplace(port, proxy_for(service, port));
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
    proxy = std::make_shared<PortProxy>(loop_, PortProxy::Options{interface_.name(), port.first});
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
    for (const bool ipv6 : {false, true})
      interface_.release(tunnel_.hosting().find(service.key)->visitors(ipv6));
  } catch (const UserError&) {
    log_warning("the address of a removed service could not be taken off the interface");
  }
  tunnel_.remove_service(now, service.key);
}

void Services::put(Instant now, const Running& service) {
  ServiceOptions options{service.seed, service.config.name, service.config.ports, interface_.has_ipv6()};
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

const Services::Running* Services::find(std::string_view words) const {
  const std::string id = canonical_name(words).value_or(to_lower(words));
  const auto found = std::ranges::find_if(
      running_, [&](const Running& each) { return each.config.id() == id || key_name_of(each.key) == id; });
  return found == running_.end() ? nullptr : &*found;
}

}  // namespace spindrift
