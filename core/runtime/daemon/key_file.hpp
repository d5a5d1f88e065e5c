#pragma once

#include <filesystem>

#include "core/records/identity.hpp"

// A damaged key file is a UserError, never a new identity.
namespace spindrift {

// Nothing only if there is no such file.
std::optional<IdentitySeed> find_key(const std::filesystem::path& path);
// A missing file is a UserError too.
IdentitySeed load_key(const std::filesystem::path& path);
// Returns false, and changes nothing, if the file exists.
[[nodiscard]] bool create_key(const std::filesystem::path& path, const IdentitySeed& seed);
// Makes the key only if there is no such file.
IdentitySeed load_or_create_key(const std::filesystem::path& path, Random& random);

}  // namespace spindrift
