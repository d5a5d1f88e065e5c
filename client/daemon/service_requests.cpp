#include "client/daemon/service_requests.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "client/daemon/reports.hpp"
#include "core/base/text.hpp"
#include "core/base/user_error.hpp"
#include "core/records/names.hpp"
#include "core/runtime/daemon/key_file.hpp"

namespace spindrift {
namespace {
using nlohmann::json;

std::string text_in(const json& body, const char* name) { return body.at(name).get<std::string>(); }

bool is_in_config(const ClientParts& parts, const std::string& id) {
  const std::vector<ServiceConfig>& listed = parts.settings.config().services;
  return std::ranges::find(listed, id, &ServiceConfig::id) != listed.end();
}

json report_of(const ClientParts& parts, const Services::Running& service) {
  json report = service_report(*parts.tunnel.hosting().find(service.key));
  report["id"] = service.config.id();
  report["ports"] = service.config.port_texts();
  report["ping"] = service.config.ports.ping;
  report["in_config"] = is_in_config(parts, service.config.id());
  json& clients = report["clients"] = json::array();
  for (const auto& [label, key] : service.config.clients)
    clients.push_back({{"label", label}, {"key", client_key_token(key)}});
  return report;
}

[[noreturn]] void refuse_unknown(const std::string& words) {
  throw UserError{
      fmt::format("there is no service {}; `spindrift service list` shows those there are", words)};
}

const Services::Running& named_service(const ClientParts& parts, const json& body) {
  const Services::Running* service = parts.services.find(text_in(body, "service"));
  if (service == nullptr) refuse_unknown(text_in(body, "service"));
  return *service;
}

// The stored settings, without this service.
StoredSettings without(const ClientParts& parts, const std::string& id) {
  if (is_in_config(parts, id)) {
    throw UserError{fmt::format("{} is set in {}; edit it there, then run `spindrift reload`", id,
                                parts.settings.config_file().string())};
  }
  StoredSettings stored = parts.settings.stored();
  std::erase_if(stored.services, [&](const ServiceConfig& each) { return each.id() == id; });
  return stored;
}

json store(const ClientParts& parts, const ServiceConfig& service) {
  const Services::Running* before = parts.services.find(service.id());
  const bool changed = before == nullptr || before->config != service;
  if (changed) {
    StoredSettings stored = without(parts, service.id());
    stored.services.push_back(service);
    std::ranges::sort(stored.services, {}, &ServiceConfig::id);
    parts.settings.change(stored);
  }
  return {{"changed", changed}, {"service", report_of(parts, *parts.services.find(service.id()))}};
}

ServiceConfig requested_service(const json& body) {
  ServiceConfig service;
  if (body.contains("name")) service.set_name(text_in(body, "name"));
  if (body.contains("label")) service.set_label(text_in(body, "label"));
  for (const std::string& port : body.value("ports", std::vector<std::string>{})) {
    try {
      service.add_port(port);
    } catch (const UserError& error) {
      throw UserError{fmt::format("{}: {}", port, error.what())};
    }
  }
  service.ports.ping = body.value("ping", false);
  service.check_lets_something_in();
  service.check_targets_are_ordinary();
  return service;
}

json add_service(const ClientParts& parts, const json& body) {
  ServiceConfig service = requested_service(body);
  const Services::Running* before = parts.services.find(service.id());
  // Who may come in changes only if the request says so.
  if (before == nullptr && !body.contains("private") && find_key(parts.services.key_file(service.id()))) {
    throw UserError{fmt::format(
        "{} has a key from before, and may have been private; add --private or --public", service.id())};
  }
  service.is_private = body.value("private", before != nullptr && before->config.is_private);
  if (before != nullptr && service.is_private) service.clients = before->config.clients;
  if (before != nullptr && before->config != service && !body.value("replace", false) &&
      !is_in_config(parts, service.id())) {
    throw UserError{
        fmt::format("{} already exists with other settings; add --replace to change them", service.id())};
  }
  return store(parts, service);
}

json list_services(const ClientParts& parts, const json&) {
  json services = json::array();
  for (const Services::Running& service : parts.services.running())
    services.push_back(report_of(parts, service));
  return {{"services", services}};
}

// Checked, since it names a file.
std::string id_from(const std::string& words) {
  ServiceConfig service;
  if (words.find('.') == std::string::npos) {
    service.set_label(words);
  } else {
    service.set_name(words);
  }
  return service.id();
}

json remove_service(const ClientParts& parts, const json& body) {
  const std::string words = text_in(body, "service");
  const bool delete_key = body.value("delete_key", false);
  const Services::Running* service = parts.services.find(words);
  const std::string id = service != nullptr ? service->config.id() : id_from(words);
  const std::filesystem::path key_file = parts.services.key_file(id);
  std::error_code error;
  if (service != nullptr) {
    parts.settings.change(without(parts, id));
  } else if (!std::filesystem::exists(key_file, error)) {
    refuse_unknown(words);
  }
  if (delete_key && !std::filesystem::remove(key_file, error) && error) {
    throw UserError{fmt::format("the service is removed, but not {}: {}; check the disk and try again",
                                key_file.string(), error.message())};
  }
  return {{"id", id}, {"key_deleted", delete_key}, {"key_file", key_file.string()}};
}

json back_up_service(const ClientParts& parts, const json& body) {
  const Services::Running& service = named_service(parts, body);
  return {{"id", service.config.id()}, {"backup", ServiceBackup{service.seed, service.config}.to_text()}};
}

json restore_service(const ClientParts& parts, const json& body) {
  ServiceBackup backup = ServiceBackup::parse(text_in(body, "backup"));
  if (body.contains("label")) backup.service.set_label(text_in(body, "label"));
  backup.service.check_targets_are_ordinary();
  const std::string& id = backup.service.id();
  const Services::Running* twin =
      parts.services.find(key_name_of(Identity{backup.seed}.signing.public_key()));
  if (twin != nullptr && twin->config.id() != id)
    throw UserError{fmt::format("this service is already here, as {}; remove that first", twin->config.id())};
  const std::filesystem::path key_file = parts.services.key_file(id);
  if (!create_key(key_file, backup.seed) && !load_key(key_file).equals(backup.seed)) {
    if (backup.service.name.empty()) {
      throw UserError{fmt::format(
          "another service's key has the label {} here; restore this one with --label and a new label", id)};
    }
    throw UserError{
        fmt::format("this machine has another key for {0}; to give that one up, run `spindrift "
                    "service remove {0} --delete-key`, then restore again",
                    id)};
  }
  // An old backup must not admit again a client who has since been denied.
  const Services::Running* running = parts.services.find(id);
  if (running != nullptr && running->config != backup.service) {
    throw UserError{
        fmt::format("{0} is here with this key and other settings; for the backup's, run `spindrift "
                    "service remove {0}`, then restore again",
                    id)};
  }
  return store(parts, backup.service);
}

json allow_client(const ClientParts& parts, const json& body) {
  ServiceConfig service = named_service(parts, body).config;
  service.allow(text_in(body, "label"), text_in(body, "key"));
  return store(parts, service);
}

json deny_client(const ClientParts& parts, const json& body) {
  ServiceConfig service = named_service(parts, body).config;
  const std::string label = to_lower(text_in(body, "label"));
  if (service.clients.erase(label) == 0) {
    throw UserError{fmt::format("{} has no client {}; `spindrift service list` shows whom it admits",
                                service.id(), label)};
  }
  return store(parts, service);
}

std::string anon_name_in(const json& body) {
  const std::optional<std::string> name = canonical_name(text_in(body, "name"));
  if (!name) throw UserError{"this is not a .anon name; give one such as www.example.anon"};
  const std::optional<VerifyKey> key = key_in_name(*name);
  return key ? key_name_of(*key) : *name;
}

json client_key(const ClientParts& parts, const json& body) {
  const std::string name = anon_name_in(body);
  return {{"name", name}, {"key", client_key_token(parts.tunnel.main().calls().client_key(name))}};
}

json forget_name(const ClientParts& parts, const json& body) {
  const std::string name = anon_name_in(body);
  const NamePins& pins = parts.tunnel.trust().pins;
  const std::size_t before = pins.size();
  parts.tunnel.forget_pin(name);
  parts.connection.save();
  if (!parts.connection.saved().failure().empty()) throw UserError{parts.connection.saved().failure()};
  return {{"name", name}, {"was_pinned", pins.size() < before}};
}

using NamedRequest = std::pair<std::string_view, ServiceRequest>;
constexpr auto kServiceRequests = std::to_array<NamedRequest>({
    {"service_add", add_service},
    {"service_list", list_services},
    {"service_remove", remove_service},
    {"service_backup", back_up_service},
    {"service_restore", restore_service},
    {"service_allow", allow_client},
    {"service_deny", deny_client},
    {"client_key", client_key},
    {"forget", forget_name},
});

}  // namespace

ServiceRequest find_service_request(std::string_view command) {
  const auto* const found = std::ranges::find(kServiceRequests, command, &NamedRequest::first);
  return found != kServiceRequests.end() ? found->second : nullptr;
}

}  // namespace spindrift
