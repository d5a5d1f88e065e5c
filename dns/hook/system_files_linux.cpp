#include "dns/hook/system_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <thread>

#include "core/base/time.hpp"
#include "core/base/user_error.hpp"
#include "core/runtime/files.hpp"
#include "core/runtime/system_error.hpp"

namespace spindrift {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLongestSettings = 1 << 20;
constexpr std::size_t kLongestAttribute = 4096;
constexpr int kWriterTries = 100;
constexpr int kOvertaken = -1;  // Unlike any errno.

bool has_attribute(const fs::path& path, int flags, std::uint64_t attribute) {
  struct statx status {};
  return statx(AT_FDCWD, path.c_str(), flags, 0, &status) == 0 && (status.stx_attributes & attribute) != 0;
}

// A program that writes in place empties the file first.
void wait_for_writer(const fs::path& path) {
  for (int tries = 0; tries < kWriterTries; ++tries) {
    std::error_code error;
    if (fs::file_size(path, error) != 0 ||
        fs::file_time_type::clock::now() - fs::last_write_time(path, error) > 1s)
      return;
    std::this_thread::sleep_for(10ms);
  }
}

// These return errno's value, or 0.
int fill(const FileDescriptor& file, std::string_view text) {
  // Cut last, so that no reader finds it empty.
  const ssize_t written = TEMP_FAILURE_RETRY(write(file.get(), text.data(), text.size()));
  if (written != std::ssize(text)) return written < 0 ? errno : ENOSPC;
  return ftruncate(file.get(), written) == 0 && fsync(file.get()) == 0 ? 0 : errno;
}

int write_in_place(const fs::path& path, std::string_view text) {
  const FileDescriptor file{open(path.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC)};
  if (!file) return errno;
  // On a full disk, fail before the first byte has changed.
  if (fallocate(file.get(), FALLOC_FL_KEEP_SIZE, 0, std::ssize(text)) != 0 && errno == ENOSPC) return errno;
  return fill(file, text);
}

// Under SELinux, a new file would otherwise get a label that DHCP clients may not write.
void copy_attributes(const fs::path& from, const FileDescriptor& to) {
  std::array<char, kLongestAttribute> names{};
  std::array<char, kLongestAttribute> value{};
  const ssize_t end = listxattr(from.c_str(), names.data(), names.size());
  for (std::size_t at = 0; std::cmp_less(at, end); at += std::strlen(&names[at]) + 1) {
    const ssize_t size = getxattr(from.c_str(), &names[at], value.data(), value.size());
    if (size >= 0) fsetxattr(to.get(), &names[at], value.data(), static_cast<std::size_t>(size), 0);
  }
}

int prepare(const fs::path& temporary, const fs::path& path, const ResolvConf& wanted) {
  if (wanted.kind == ResolvConf::Kind::kLink) {
    if (symlink(wanted.target.c_str(), temporary.c_str()) != 0) return errno;
    return lchown(temporary.c_str(), wanted.user, wanted.group) == 0 ? 0 : errno;
  }
  const FileDescriptor file{open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)};
  if (!file) return errno;
  copy_attributes(path, file);
  if (fchown(file.get(), wanted.user, wanted.group) != 0 || fchmod(file.get(), wanted.mode) != 0)
    return errno;
  return fill(file, wanted.text);
}

int replace(const fs::path& path, const ResolvConf& seen, const ResolvConf& wanted) {
  int error = 0;
  if (wanted.kind == ResolvConf::Kind::kMissing) {
    if (unlink(path.c_str()) != 0) error = errno;
  } else {
    const fs::path temporary = path.string() + ".spindrift-new";
    unlink(temporary.c_str());  // A crash may have left one.
    error = prepare(temporary, path, wanted);
    // That waited for the disk, and DHCP clients often write twice in a row.
    if (error == 0 && inspect_resolv_conf(path) != seen) error = kOvertaken;
    if (error == 0 && rename(temporary.c_str(), path.c_str()) != 0) error = errno;
    if (error != 0) unlink(temporary.c_str());
  }
  const FileDescriptor folder{open(path.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  if (error == 0) fsync(folder.get());
  return error;
}

}  // namespace

std::string read_settings(const fs::path& path) {
  std::error_code ignored;
  if (!fs::exists(path, ignored)) return {};
  const auto content = read_file(path, kLongestSettings);
  return content ? std::string{text_of(*content)} : std::string{};
}

std::string host_domain() {
  std::array<char, HOST_NAME_MAX + 2> name{};
  gethostname(name.data(), name.size() - 1);
  const char* dot = std::strchr(name.data(), '.');
  return dot != nullptr ? dot + 1 : "";
}

ResolvConf inspect_resolv_conf(const fs::path& path) {
  wait_for_writer(path);
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) {
    if (errno == ENOENT) return {.user = geteuid(), .group = getegid()};
    throw UserError{
        fmt::format("Cannot read {}: {}. Check its disk and its folder.", path.string(), error_text(errno))};
  }
  std::error_code ignored;
  return {.kind = S_ISLNK(status.st_mode) ? ResolvConf::Kind::kLink : ResolvConf::Kind::kFile,
          .mode = status.st_mode & ALLPERMS,
          .user = status.st_uid,
          .group = status.st_gid,
          .target = fs::read_symlink(path, ignored),
          .text = read_settings(path)};
}

bool is_mounted_file(const fs::path& path) { return has_attribute(path, 0, STATX_ATTR_MOUNT_ROOT); }

bool put_resolv_conf(const fs::path& path, const ResolvConf& seen, const ResolvConf& wanted) {
  if (has_attribute(path, AT_SYMLINK_NOFOLLOW, STATX_ATTR_IMMUTABLE)) {
    throw UserError{fmt::format("{0} is immutable. Run: chattr -i {0}", path.string())};
  }
  if (inspect_resolv_conf(path) != seen) return false;
  const bool mounted = is_mounted_file(path);
  int error = mounted ? write_in_place(path, wanted.text) : replace(path, seen, wanted);
  // EBUSY: kernels before 5.8 do not tell of a mount point sooner.
  const bool refused = error == EACCES || error == EPERM || error == EROFS || error == EBUSY;
  const bool full = error == ENOSPC || error == EDQUOT;
  if (!mounted && (refused || full) && wanted.kind == ResolvConf::Kind::kFile &&
      seen.kind == ResolvConf::Kind::kFile) {
    error = write_in_place(path, wanted.text);
    if (error == 0 && full) chmod(path.c_str(), wanted.mode);
  }
  if (error == 0 || error == kOvertaken) return error == 0;
  throw UserError{
      fmt::format("Cannot write {}: {}. {}.", path.string(), error_text(error),
                  error == ENOSPC ? "Free some space on that disk" : "Run as root, with that file writable")};
}

}  // namespace spindrift
