#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>

#include "client/cli/progress.hpp"

// What a daemon with this status has yet to do; nothing once it has done it.
namespace spindrift {

std::optional<WaitProgress::Step> step_to_connect(const nlohmann::json& status);
std::optional<WaitProgress::Step> step_to_publish(const nlohmann::json& status);
std::optional<WaitProgress::Step> step_to_reach_exit(const nlohmann::json& status);

}  // namespace spindrift
