#pragma once

#include <nlohmann/json_fwd.hpp>

namespace spindrift {

// Keeps counts, states and sentences. Any other text is hidden, in sentences too, as is whatever looks like
// an address, a name, a key or a path; so a field that a newer daemon adds stays hidden.
nlohmann::json redacted(nlohmann::json report);

}  // namespace spindrift
