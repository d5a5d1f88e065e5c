#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace spindrift {

// What a client's status means for its user, in a sentence or two. It promises nothing that the status omits.
std::string protection_text(const nlohmann::json& status);

}  // namespace spindrift
