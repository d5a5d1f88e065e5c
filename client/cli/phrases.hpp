#pragma once

#include <string>
#include <vector>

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

}  // namespace spindrift
