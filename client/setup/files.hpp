#pragma once

#include <filesystem>
#include <string>

// Files that a command makes for its user. Every failure is a UserError.
namespace spindrift {

enum class Readers : std::uint8_t { kOwner, kEveryone };

// `-` is the standard input.
std::string read_text(const std::filesystem::path& path);
// Whether the file exists, and holds something else.
bool holds_other_text(const std::filesystem::path& path, std::string_view text);
// Refuses to replace other text.
void create_text(const std::filesystem::path& path, std::string_view text, Readers readers);
void replace_text(const std::filesystem::path& path, std::string_view text, Readers readers);
// Copies the file to a free name beside it, and returns that.
std::filesystem::path keep_copy(const std::filesystem::path& path);

}  // namespace spindrift
