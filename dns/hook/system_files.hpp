#pragma once

#include <filesystem>

#include "dns/hook/resolv_conf.hpp"

// Reading and replacing the files of the system's resolver. Failures are UserErrors.
namespace spindrift {

// Empty if there is no such file, or the path is a broken link.
std::string read_settings(const std::filesystem::path& path);

// What follows the first dot of the machine's name. The C library searches it unless resolv.conf says
// otherwise.
std::string host_domain();

// Waits up to a second if the file has only just been emptied.
ResolvConf inspect_resolv_conf(const std::filesystem::path& path);

// Whether the path is, or leads to, a file that is mounted over another.
bool is_mounted_file(const std::filesystem::path& path);

// Atomically, and never through a link, with two exceptions that get only the text, written in place: a
// mounted file, and a file whose folder is full or closed to us. Returns false, and leaves the file alone, if
// another program has changed it from what was `seen`.
[[nodiscard]] bool put_resolv_conf(const std::filesystem::path& path, const ResolvConf& seen,
                                   const ResolvConf& wanted);

}  // namespace spindrift
