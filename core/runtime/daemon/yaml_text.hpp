#pragma once

#include <string>
#include <vector>

#include "core/base/address.hpp"
#include "core/runtime/printable.hpp"

// Values for the YAML files that we write.
namespace spindrift {

// Reads back as the same text, never as a number, a key or a comment.
inline std::string yaml_text(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') escaped += '\\';
    escaped += letter == '%' ? "\\x25" : std::string{letter};  // Our reader refuses "%TAG" anywhere.
  }
  return '"' + printable(escaped) + '"';
}

inline std::string yaml_list(const std::vector<std::string>& texts) {
  std::string list;
  for (const std::string& text : texts) list += (list.empty() ? "" : ", ") + yaml_text(text);
  return '[' + list + ']';
}

inline std::string yaml_list(const std::vector<Endpoint>& endpoints) {
  std::vector<std::string> texts;
  texts.reserve(endpoints.size());
  for (const Endpoint& endpoint : endpoints) texts.push_back(endpoint.to_string());
  return yaml_list(texts);
}

}  // namespace spindrift
