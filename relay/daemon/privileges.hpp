#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

// Capabilities belong to a thread, so all this must happen before a second one starts, or else between the
// two calls for early threads. A failure is a UserError, after which the process must not go on.
namespace spindrift {

struct Account {
  std::uint32_t user = 0;
  std::uint32_t group = 0;

  bool operator==(const Account&) const = default;
};

// By name or by number.
std::optional<Account> find_account(const std::string& name);

// If this is root, gives the state folder to the account (by default, the folder's owner) and becomes it.
// Only the capabilities that open sockets remain.
void become_user(const std::optional<Account>& account, const std::filesystem::path& state_dir);

// Gives up every capability for good, and core dumps, which would hold keys.
void drop_privileges();

// For a library that needs privileges and starts threads. The first call comes before it does, and leaves
// this thread's present capabilities alone. The second, after become_user(), takes all from the other
// threads.
void expect_early_threads();
void disarm_early_threads();

[[nodiscard]] bool is_root();
[[nodiscard]] bool may_write(const std::filesystem::path& folder);

}  // namespace spindrift
