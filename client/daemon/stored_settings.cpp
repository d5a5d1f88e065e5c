#include "client/daemon/stored_settings.hpp"

#include <fmt/core.h>

#include <cmath>

#include "client/tokens/token.hpp"
#include "core/base/reader.hpp"
#include "core/base/user_error.hpp"
#include "core/base/writer.hpp"
#include "core/runtime/daemon/network_file.hpp"
#include "core/runtime/daemon/yaml_text.hpp"
#include "core/runtime/files.hpp"
#include "core/runtime/yaml_document.hpp"

namespace spindrift {

RelayLimits RelayLimits::of(const RelaySettings& settings) {
  return {settings.bits_per_second / 1e6,
          settings.quota ? static_cast<double>(settings.quota->bytes) / 1e9 : 0};
}

void RelayLimits::check() const {
  const auto within = [](double value, double least, double most) {
    return value == 0 || (value >= least && value <= most);
  };
  if (!within(bandwidth.value_or(0), 0.1, 1e6))
    throw UserError{"bandwidth must be from 0.1 to 1000000 Mbit/s, or 0 for no cap"};
  if (!within(quota.value_or(0), 0.001, 1e8))
    throw UserError{"quota must be from 0.001 to 100000000 gigabytes a month, or 0 for none"};
}

RelaySettings RelayLimits::applied_to(RelaySettings settings) const {
  if (bandwidth) settings.bits_per_second = *bandwidth * 1e6;
  if (!quota) return settings;
  QuotaSettings limit = settings.quota.value_or(QuotaSettings{});
  limit.bytes = static_cast<std::uint64_t>(std::llround(*quota * 1e9));
  settings.quota = limit.bytes > 0 ? std::optional{limit} : std::nullopt;
  return settings;
}

StoredSettings StoredSettings::load(const std::filesystem::path& path) {
  const std::optional<Bytes> content = read_secret_file(path, kMaxYamlSize);
  if (!content) return {};
  const YamlNode file = parse_yaml(text_of(*content), path);
  check_version(file);
  file.allow_keys(
      {"version", "services", "relay", "relay_bandwidth", "relay_quota", "set", "pinned_exit", "down"});
  static_cast<void>(file.required("version"));  // A file that has lost its content must not pass for empty.
  StoredSettings settings;
  if (const auto node = file.optional("services")) settings.services = read_services(*node);
  if (const auto node = file.optional("relay")) settings.relay = node->boolean();
  if (const auto node = file.optional("relay_bandwidth"))
    settings.relay_limits.bandwidth = node->number(0, 1e6);
  if (const auto node = file.optional("relay_quota")) settings.relay_limits.quota = node->number(0, 1e8);
  if (const auto node = file.optional("set")) {
    node->allow_keys({"exit", "exit_for", "lan", "bypass", "lockdown", "proxy", "profile", "log_level"});
    settings.preferences = read_preferences(*node);
  }
  if (const auto node = file.optional("pinned_exit")) settings.pinned_exit = ExitChoice::parse(node->text());
  if (const auto node = file.optional("down")) settings.down = node->boolean();
  return settings;
}

void StoredSettings::save(const std::filesystem::path& path) const {
  std::string text = "# Written by spindriftd, for the commands that change settings.\nversion: 1\n";
  if (relay) text += fmt::format("relay: {}\n", *relay);
  if (relay_limits.bandwidth) text += fmt::format("relay_bandwidth: {}\n", *relay_limits.bandwidth);
  if (relay_limits.quota) text += fmt::format("relay_quota: {}\n", *relay_limits.quota);
  if (down) text += "down: true\n";
  if (!pinned_exit.is_off()) text += fmt::format("pinned_exit: {}\n", yaml_text(pinned_exit.to_string()));
  if (!preferences.empty()) text += "set:\n";
  for (const auto& [key, value] : preferences) text += fmt::format("  {}: {}\n", key, yaml_text(value));
  text += "services:\n";
  for (const ServiceConfig& service : services) text += service_text(service);
  if (text.size() > kMaxYamlSize)
    throw UserError{"the services would take more than 1 MB to store; remove some ports or clients"};
  write_file_atomically(path, bytes_of(text));
}

ServiceBackup ServiceBackup::parse(std::string_view text) {
  Bytes body = from_token(TokenKind::kBackup, text);
  Reader in{body};
  IdentitySeed seed;
  copy_bytes(in.take(32), seed.writable());
  const std::string settings{text_of(in.rest())};
  wipe(body);
  std::vector<ServiceConfig> services = read_services(parse_yaml(settings, "the backup"));
  if (services.size() != 1) throw UserError{"this backup does not hold one service; make a new backup"};
  return {seed, std::move(services.front())};
}

std::string ServiceBackup::to_text() const {
  const std::string settings = service_text(service);
  Bytes body(seed.expose().size() + settings.size());
  SpanWriter{body}.bytes(seed.expose()).bytes(bytes_of(settings));
  std::string token = to_token(TokenKind::kBackup, body);
  wipe(body);
  return token;
}

}  // namespace spindrift
