#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

// Reading a result from an older or newer daemon: a field that is missing or of another type reads as
// nothing.
namespace spindrift {

// Spells out, as \xNN, the bytes of characters that move a cursor, start an escape sequence or reorder text.
std::string displayable(std::string_view utf8);

const nlohmann::json& field(const nlohmann::json& object, std::string_view name);
std::span<const nlohmann::json> list_field(const nlohmann::json& object, std::string_view name);
std::optional<std::uint64_t> count_field(const nlohmann::json& object, std::string_view name);
std::optional<double> number_field(const nlohmann::json& object, std::string_view name);
std::optional<bool> flag_field(const nlohmann::json& object, std::string_view name);

// These return displayable text.
std::string text_value(const nlohmann::json& value);
std::string text_field(const nlohmann::json& object, std::string_view name);
std::vector<std::pair<std::string, std::uint64_t>> counts_in(const nlohmann::json& object);

}  // namespace spindrift
