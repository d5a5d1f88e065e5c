#include "core/runtime/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "core/base/text.hpp"
#include "core/base/user_error.hpp"
#include "core/runtime/printable.hpp"

namespace spindrift {
namespace {

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made{"", std::make_shared<spdlog::sinks::stderr_sink_mt>()};
    // In UTC, as a time zone in a shared log tells where its user lives.
    made.set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l: %v", spdlog::pattern_time_type::utc);
    return made;
  }();
  return instance;
}

void write(spdlog::level::level_enum level, std::string_view message) {
  if (logger().should_log(level)) logger().log(level, spdlog::string_view_t{printable(message)});
}

}  // namespace

void set_log_level(std::string_view level) {
  const auto parsed = spdlog::level::from_str(to_lower(level));
  if (parsed < spdlog::level::debug || parsed > spdlog::level::err) {
    throw UserError{"\"" + printable(level) + "\" is not a log level; use debug, info, warning or error"};
  }
  logger().set_level(parsed);
}

void log_debug(std::string_view message) { write(spdlog::level::debug, message); }
void log_info(std::string_view message) { write(spdlog::level::info, message); }
void log_warning(std::string_view message) { write(spdlog::level::warn, message); }
void log_error(std::string_view message) { write(spdlog::level::err, message); }

}  // namespace spindrift
