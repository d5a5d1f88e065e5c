#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "client/cli/phrases.hpp"
#include "client/cli/render.hpp"
#include "client/control/fields.hpp"

namespace spindrift {
namespace {
using nlohmann::json;

constexpr double kNotableClockErrorSeconds = 1;

std::string row(std::string_view label, const std::string& value) {
  return value.empty() ? "" : fmt::format("{:<13}{}\n", label, value);
}

std::string count_text(const json& object, std::string_view name) {
  const auto count = count_field(object, name);
  return count ? std::to_string(*count) : "";
}

std::string count_phrase(std::uint64_t count, std::string name) {
  std::ranges::replace(name, '_', ' ');
  return fmt::format("{} {}", count, name);
}

std::string named_counts(const json& object, std::initializer_list<const char*> names) {
  std::vector<std::string> parts;
  for (const char* name : names) {
    if (const auto count = count_field(object, name)) parts.push_back(count_phrase(*count, name));
  }
  return join_present(parts, ", ");
}

std::string drops_text(const json& drops) {
  std::vector<std::string> parts;
  for (const auto& [reason, count] : counts_in(drops)) {
    if (count > 0) parts.push_back(count_phrase(count, reason));
  }
  return join_present(parts, ", ");
}

std::string clock_text(const json& status) {
  const double error = std::abs(number_field(status, "clock_error_s").value_or(0));
  return error < kNotableClockErrorSeconds ? "" : fmt::format("{:.0f} s off the network's time", error);
}

std::string guard_text(const json& guard) {
  std::vector<std::string> parts{text_field(guard, "relay")};
  if (const auto attached = flag_field(guard, "attached"))
    parts.emplace_back(*attached ? "attached" : "not attached");
  if (flag_field(guard, "split_cells").value_or(false)) parts.emplace_back("cells split to fit a small MTU");
  return join_present(parts, ", ");
}

std::string service_rows(const json& service) {
  return row("Service", join_present({text_field(service, "name"), text_field(service, "state")}, ", ")) +
         row("", text_field(service, "detail")) + row("", text_field(service, "key_name")) +
         row("", join_present({text_field(service, "ipv4"), text_field(service, "ipv6")}, ", "));
}

std::string client_rows(const json& status) {
  std::string text = row("Profile", text_field(status, "profile")) + row("Clock", clock_text(status));
  text += row("Interface",
              join_present({text_field(status, "interface"), text_field(status, "ipv4_range")}, ", "));
  for (const json& guard : list_field(status, "guards")) text += row("Guard", guard_text(guard));
  for (const json& service : list_field(status, "services")) text += service_rows(service);
  text += row("Sessions", count_text(status, "sessions"));
  text += row("Cells", named_counts(field(status, "cells"), {"sent", "received"}));
  text += row("Transport",
              named_counts(field(status, "transport"), {"packets_sent", "packets_lost", "needless_resends"}));
  return text;
}

std::string relay_rows(const json& status) {
  const bool authority = flag_field(status, "directory").value_or(false);
  std::string text = row(
      "Identity", join_present({text_field(status, "relay"), authority ? "directory authority" : ""}, ", "));
  text += row("Attachments", count_text(status, "attachments"));
  text += row("Cells", named_counts(field(status, "cells"),
                                    {"received", "forwarded", "joined", "handed_over", "delivered"}));
  text += row("Key cache", named_counts(field(status, "key_cache"), {"hits", "misses"}));
  return text;
}

}  // namespace

std::string render_status(const json& status) {
  const std::string role = text_field(status, "role");
  const std::string state = text_field(status, "state");
  std::string text = row("State", state.empty() ? "unknown" : state) + row("", text_field(status, "detail"));
  text += row("Daemon", join_present({role, text_field(status, "daemon_version")}, " "));
  text += row("Network", text_field(status, "network")) + row("Relays", count_text(status, "relays"));
  if (role == "client") text += client_rows(status);
  if (role == "relay") text += relay_rows(status);
  text += row("Drops", drops_text(field(status, "drops")));
  for (const json& warning : list_field(status, "warnings")) text += row("Warning", text_value(warning));
  if (role == "client") text += "\nOnly traffic to .anon names is hidden. Ordinary traffic is not hidden.\n";
  return text;
}

}  // namespace spindrift
