#include "client/control/fields.hpp"

#include <fmt/core.h>

#include <array>
#include <nlohmann/json.hpp>

namespace spindrift {
namespace {
using nlohmann::json;

// First and last of each range, in UTF-8, whose byte order is that of the code points.
constexpr std::array<std::pair<std::string_view, std::string_view>, 7> kUnprintable{{
    {std::string_view{"\0", 1}, "\x1f"},  // C0 controls.
    {"\x7f", "\x7f"},                     // Delete.
    {"\xc2\x80", "\xc2\x9f"},             // C1 controls.
    {"\xd8\x9c", "\xd8\x9c"},             // The Arabic letter mark.
    {"\xe2\x80\x8e", "\xe2\x80\x8f"},     // Direction marks.
    {"\xe2\x80\xa8", "\xe2\x80\xae"},     // Line separators, embeddings and overrides.
    {"\xe2\x81\xa6", "\xe2\x81\xa9"},     // Direction isolates.
}};

std::size_t unprintable_prefix(std::string_view text) {
  for (const auto& [first, last] : kUnprintable) {
    const std::string_view start = text.substr(0, first.size());
    if (start >= first && start <= last) return start.size();
  }
  return 0;
}

}  // namespace

std::string displayable(std::string_view utf8) {
  std::string text;
  while (!utf8.empty()) {
    const std::size_t size = unprintable_prefix(utf8);
    if (size == 0) text += utf8.front();
    for (const char byte : utf8.substr(0, size))
      text += fmt::format("\\x{:02x}", static_cast<std::uint8_t>(byte));
    utf8.remove_prefix(std::max<std::size_t>(size, 1));
  }
  return text;
}

const json& field(const json& object, std::string_view name) {
  static const json missing;
  const auto found = object.find(name);
  return found == object.end() ? missing : *found;
}

std::span<const json> list_field(const json& object, std::string_view name) {
  const json& value = field(object, name);
  if (!value.is_array()) return {};
  return value.get_ref<const json::array_t&>();
}

std::optional<std::uint64_t> count_field(const json& object, std::string_view name) {
  const json& value = field(object, name);
  return value.is_number_unsigned() ? std::optional{value.get<std::uint64_t>()} : std::nullopt;
}

std::optional<double> number_field(const json& object, std::string_view name) {
  const json& value = field(object, name);
  return value.is_number() ? std::optional{value.get<double>()} : std::nullopt;
}

std::optional<bool> flag_field(const json& object, std::string_view name) {
  const json& value = field(object, name);
  return value.is_boolean() ? std::optional{value.get<bool>()} : std::nullopt;
}

std::string text_value(const json& value) {
  return value.is_string() ? displayable(value.get_ref<const std::string&>()) : "";
}

std::string text_field(const json& object, std::string_view name) { return text_value(field(object, name)); }

std::vector<std::pair<std::string, std::uint64_t>> counts_in(const json& object) {
  std::vector<std::pair<std::string, std::uint64_t>> counts;
  if (!object.is_object()) return counts;
  for (const auto& [name, value] : object.get_ref<const json::object_t&>()) {
    if (value.is_number_unsigned()) counts.emplace_back(displayable(name), value.get<std::uint64_t>());
  }
  return counts;
}

}  // namespace spindrift
