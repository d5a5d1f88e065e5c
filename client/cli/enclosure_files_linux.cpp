#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <algorithm>
#include <fstream>
#include <set>

#include "client/cli/enclosure.hpp"
#include "core/base/user_error.hpp"
#include "core/runtime/system_error.hpp"

namespace spindrift {
namespace {
namespace fs = std::filesystem;
using Paths = std::set<fs::path>;

void require_mount(bool done, const fs::path& path) {
  if (!done) {
    throw UserError{fmt::format("cannot make a private {}: {}; use sudo, or have the container allow mounts",
                                path.string(), error_text(errno))};
  }
}

bool is_inside(const fs::path& path, const fs::path& folder) {
  return path.native().starts_with(folder.native() + '/');
}

void link_entries(const fs::path& from, const fs::path& to, const Paths& hidden) {
  std::error_code unreadable;  // What the caller cannot list stays empty.
  for (const fs::directory_entry& entry : fs::directory_iterator{from, unreadable}) {
    const fs::path copy = to / entry.path().filename();
    std::error_code gone;
    const fs::file_status status = entry.symlink_status(gone);
    if (gone || hidden.contains(copy)) continue;
    if (fs::is_symlink(status)) {
      fs::copy_symlink(entry.path(), copy, gone);
      continue;
    }
    const auto mode = static_cast<mode_t>(status.permissions());
    require_mount(
        fs::is_directory(status) ? mkdir(copy.c_str(), mode) == 0 : mknod(copy.c_str(), S_IFREG, 0) == 0,
        copy);
    if (std::ranges::any_of(hidden, [&](const fs::path& path) { return is_inside(path, copy); })) {
      link_entries(entry.path(), copy, hidden);
    } else {
      require_mount(mount(entry.path().c_str(), copy.c_str(), nullptr, MS_BIND | MS_REC, nullptr) == 0 ||
                        errno == ENOENT,
                    copy);
    }
  }
}

// Puts a folder in its place that holds all but the hidden paths. A mount over each of those would not do:
// the kernel takes it away as soon as the file is replaced outside, and it cannot cover one that is made
// later.
void rebuild_without(const fs::path& folder, const Paths& hidden) {
  const FileDescriptor original{open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  require_mount(
      original && mount("spindrift", folder.c_str(), "tmpfs", MS_NOSUID | MS_NODEV, "mode=755,size=16m") == 0,
      folder);
  link_entries(fmt::format("/proc/self/fd/{}", original.get()), folder, hidden);
}

std::string own_nsswitch() {
  std::string text = "hosts: files dns\n";
  std::ifstream original{"/etc/nsswitch.conf"};
  for (std::string line; std::getline(original, line);) {
    if (line.find("hosts") != line.find_first_not_of(" \t")) text += line + '\n';
  }
  return text;
}

void write_private(const fs::path& path, const std::string& text) {
  require_mount(static_cast<bool>(std::ofstream{path} << text << std::flush), path);
}

}  // namespace

void cover_ways_out(const fs::path& control_socket) {
  const fs::path control = fs::weakly_canonical(fs::absolute(control_socket));
  const std::string nsswitch = own_nsswitch();
  const mode_t callers_mask = umask(S_IWGRP | S_IWOTH);
  // /var/run is nearly always a link to /run.
  bool control_is_hidden = false;
  for (const fs::path& run : Paths{fs::weakly_canonical("/run"), fs::weakly_canonical("/var/run")}) {
    if (!fs::is_directory(run)) continue;
    Paths hidden{control};
    for (const char* name : {"nscd", "dbus", "avahi-daemon", "systemd/resolve", "systemd/private",
                             "spindrift", "spindrift-relay"})
      hidden.insert(run / name);
    rebuild_without(run, hidden);
    control_is_hidden = control_is_hidden || is_inside(control, run);
  }
  if (!control_is_hidden)
    require_mount(mount("/dev/null", control.c_str(), nullptr, MS_BIND, nullptr) == 0, control);
  rebuild_without("/etc", {"/etc/resolv.conf", "/etc/nsswitch.conf"});
  // With no `search`, the C library would append the domain of the machine's own name.
  write_private("/etc/resolv.conf",
                fmt::format("nameserver {}\nsearch .\noptions edns0 timeout:15\n", kEnclosedResolver));
  write_private("/etc/nsswitch.conf", nsswitch);
  // A file that a program made there would vanish with it.
  require_mount(
      mount(nullptr, "/etc", nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID | MS_NODEV, nullptr) == 0,
      "/etc");
  umask(callers_mask);
}

}  // namespace spindrift
