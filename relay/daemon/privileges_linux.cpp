#include "relay/daemon/privileges.hpp"

#include <cap-ng.h>
#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>

#include "core/base/text.hpp"
#include "core/base/user_error.hpp"
#include "core/runtime/file_descriptor.hpp"
#include "core/runtime/system_error.hpp"

namespace spindrift {
namespace {

namespace fs = std::filesystem;

constexpr int kDeepestFolder = 1;
constexpr std::uint64_t kLargestId = 0xfffffffe;

[[noreturn]] void fail(std::string_view action, std::string_view fix) {
  const int error = errno;
  throw UserError{fmt::format("cannot {}: {}; {}", action, error_text(error), fix)};
}

std::optional<Account> account_of(const passwd* entry) {
  return entry != nullptr ? std::optional{Account{entry->pw_uid, entry->pw_gid}} : std::nullopt;
}

bool is_relays_file(std::string_view name) {
  return std::ranges::any_of(std::array{"identity.key", "quota.yaml", "directory.sqlite", "network-"},
                             [&](const char* start) { return name.starts_with(start); });
}

// Root makes files here, such as a new key. The account may have put links among them, so none is followed.
// A state folder that holds anything else may have been named by mistake, and keeps its owner.
void hand_over(const FileDescriptor& file, const Account& account, int depth) {
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) return;
  bool ours = S_ISDIR(status.st_mode) || (S_ISREG(status.st_mode) && status.st_nlink == 1);
  if (S_ISDIR(status.st_mode) && depth <= kDeepestFolder) {
    const std::unique_ptr<DIR, int (*)(DIR*)> listing{fdopendir(dup(file.get())), closedir};
    while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
      const std::string_view name = entry->d_name;
      if (name == "." || name == "..") continue;
      if (depth == 0 && !is_relays_file(name)) {
        ours = false;
        continue;
      }
      const int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
      hand_over(FileDescriptor{openat(file.get(), entry->d_name, flags)}, account, depth + 1);
    }
  }
  if (ours && status.st_uid == 0 && fchown(file.get(), account.user, account.group) != 0)
    fail("give the state folder to the relay's user", "do it with `chown -R`");
}

void change_id(const Account& account) {
  capng_get_caps_process();
  // To bind a low port, and to enlarge the sockets' buffers.
  std::array<std::pair<unsigned, bool>, 2> kept{{{CAP_NET_BIND_SERVICE, false}, {CAP_NET_ADMIN, false}}};
  for (auto& [capability, held] : kept) held = capng_have_capability(CAPNG_EFFECTIVE, capability) == 1;
  capng_clear(CAPNG_SELECT_BOTH);
  for (const auto& [capability, held] : kept) {
    if (!held) continue;
    capng_update(CAPNG_ADD, CAPNG_EFFECTIVE, capability);
    capng_update(CAPNG_ADD, CAPNG_PERMITTED, capability);
  }
  const unsigned groups = getpwuid(account.user) != nullptr ? CAPNG_INIT_SUPP_GRP : CAPNG_DROP_SUPP_GRP;
  const auto flags = static_cast<capng_flags_t>(groups | CAPNG_CLEAR_BOUNDING);
  if (capng_change_id(static_cast<int>(account.user), static_cast<int>(account.group), flags) != 0)
    fail(fmt::format("become user {}", account.user),
         "start the relay as that user, or as an unrestricted root");
}

}  // namespace

std::optional<Account> find_account(const std::string& name) {
  if (const auto named = account_of(getpwnam(name.c_str()))) return named;
  const std::optional<std::uint64_t> number = parse_number(name, kLargestId);
  if (!number) return std::nullopt;
  const auto id = static_cast<std::uint32_t>(*number);
  return account_of(getpwuid(id)).value_or(Account{id, id});
}

void become_user(const std::optional<Account>& account, const fs::path& state_dir) {
  if (!is_root()) {
    if (!account || account->user == geteuid()) return;
    throw UserError{
        "only root can become another user; start the relay as root or as `user`, or remove that key"};
  }
  const FileDescriptor folder{open(state_dir.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  struct stat status {};
  if (!folder || fstat(folder.get(), &status) != 0) fail("open " + state_dir.string(), "check `state_dir`");
  const Account chosen = account ? *account : *find_account(std::to_string(status.st_uid));
  if (status.st_uid != 0 && status.st_uid != chosen.user) {
    throw UserError{
        fmt::format("{} belongs to another user than `user`; change one of them, as with `chown -R {}`",
                    state_dir.string(), chosen.user)};
  }
  if (chosen.user == 0) return;
  hand_over(folder, chosen, 0);
  change_id(chosen);
  if (may_write(state_dir)) return;
  throw UserError{fmt::format(
      "user {} cannot write to {}; give it that folder with `chown -R`, and let it enter those above",
      chosen.user, state_dir.string())};
}

void drop_privileges() {
  capng_get_caps_process();
  // Without this capability the bounding set must stay, which is harmless when nothing can be gained.
  const bool may_bound = capng_have_capability(CAPNG_EFFECTIVE, CAP_SETPCAP) == 1;
  capng_clear(CAPNG_SELECT_BOTH);
  const rlimit none{};
  if (capng_apply(may_bound ? CAPNG_SELECT_BOTH : CAPNG_SELECT_CAPS) != 0 ||
      prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || setrlimit(RLIMIT_CORE, &none) != 0 ||
      prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) != 0) {
    fail("give up privileges", "check what restricts this process");
  }
}

bool is_root() { return geteuid() == 0; }

bool may_write(const fs::path& folder) {
  return faccessat(AT_FDCWD, folder.c_str(), W_OK | X_OK, AT_EACCESS) == 0;
}

}  // namespace spindrift
