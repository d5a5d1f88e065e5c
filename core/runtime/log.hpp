#pragma once

#include <string_view>

namespace spindrift {

// One of debug, info (the default), warning and error, in any letter case; anything else is a UserError.
void set_log_level(std::string_view level);

// One line each, on stderr. Control characters are escaped, so that no text can forge a second line.
void log_debug(std::string_view message);
void log_info(std::string_view message);
void log_warning(std::string_view message);
void log_error(std::string_view message);

}  // namespace spindrift
