#pragma once

#include <filesystem>
#include <optional>

#include "core/base/bytes.hpp"

// Private files that end in a checksum, since one flipped bit could otherwise change their meaning unnoticed.
namespace spindrift {

// Where a node keeps what belongs to one network: by name, which outlasts any one authority.
std::filesystem::path network_folder(const std::filesystem::path& state_dir, std::string_view network_name);

void write_state_file(const std::filesystem::path& path, Bytes content);
// Nothing only if there is no such file. `loss` ends the sentence "remove it to ...".
std::optional<Bytes> read_state_file(const std::filesystem::path& path, std::size_t most,
                                     std::string_view loss);
[[noreturn]] void refuse_damaged(const std::filesystem::path& path, std::string_view loss);

}  // namespace spindrift
