#pragma once

#include <filesystem>

#include "core/records/identity.hpp"

namespace spindrift {

// Makes the key only if there is no such file. A damaged one is a UserError, never a new identity.
IdentitySeed load_or_create_key(const std::filesystem::path& path, Random& random);

}  // namespace spindrift
