#pragma once

#include <string>
#include <system_error>

namespace spindrift {

// The system's words for an errno value.
inline std::string error_text(int error) { return std::generic_category().message(error); }

}  // namespace spindrift
