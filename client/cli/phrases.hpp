#pragma once

#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "client/control/fields.hpp"

namespace spindrift {

// Joins the parts that are not empty.
inline std::string join_present(const std::vector<std::string>& parts, std::string_view separator) {
  std::string joined;
  for (const std::string& part : parts) {
    if (part.empty()) continue;
    if (!joined.empty()) joined += separator;
    joined += part;
  }
  return joined;
}

inline std::string list_text(const nlohmann::json& object, std::string_view name) {
  std::vector<std::string> parts;
  for (const nlohmann::json& item : list_field(object, name)) parts.push_back(text_value(item));
  return join_present(parts, ", ");
}

inline std::string rate_text(std::optional<double> amount, double per_mbit) {
  return amount ? fmt::format("{:g} Mbit/s", std::round(*amount / per_mbit * 100) / 100) : "";
}

// Empty if there are none.
inline std::string relay_limits_text(const nlohmann::json& settings) {
  const double bandwidth = number_field(settings, "bandwidth").value_or(0);
  const double quota = number_field(settings, "quota").value_or(0);
  return join_present(
      {bandwidth > 0 ? rate_text(bandwidth, 1) : "", quota > 0 ? fmt::format("{} GB a month", quota) : ""},
      ", ");
}

inline std::string word_if(const nlohmann::json& object, std::string_view flag, const std::string& word) {
  return flag_field(object, flag).value_or(false) ? word : "";
}

// The daemon's warnings, one a line.
inline std::string warning_lines(const nlohmann::json& result) {
  std::string lines;
  for (const nlohmann::json& warning : list_field(result, "warnings")) lines += text_value(warning) + '\n';
  return lines;
}

}  // namespace spindrift
