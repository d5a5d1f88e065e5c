#include <fmt/core.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <thread>

#include "core/base/time.hpp"
#include "core/base/user_error.hpp"
#include "relay/daemon/privileges.hpp"

namespace spindrift {
namespace {

constexpr int kMostWaitsForThread = 20'000;

std::atomic<pid_t> last_disarmed = 0;

// Only a thread itself can do this.
void disarm_this_thread(int) {
  const int saved = errno;
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
  if (syscall(SYS_capset, &header, none.data()) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)
    last_disarmed = gettid();
  errno = saved;
}

bool disarm(pid_t thread) {
  for (int waits = 0; waits < kMostWaitsForThread; ++waits) {
    if (last_disarmed == thread) return true;
    if (tgkill(getpid(), thread, waits == 0 ? SIGRTMIN : 0) != 0) return errno == ESRCH;
    std::this_thread::sleep_for(1ms);
  }
  return false;
}

}  // namespace

void expect_early_threads() {
  // New threads inherit the bounding set. Without CAP_SETPCAP it stays, as in drop_privileges().
  int capability = 0;
  while (prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0) ++capability;
}

void disarm_early_threads() {
  struct sigaction action {};
  action.sa_handler = disarm_this_thread;
  action.sa_flags = SA_RESTART;
  sigaction(SIGRTMIN, &action, nullptr);
  for (const std::filesystem::path& task : std::filesystem::directory_iterator{"/proc/self/task"}) {
    const pid_t thread = std::stoi(task.filename());
    if (thread == gettid() || disarm(thread)) continue;
    throw UserError{fmt::format(
        "thread {}, which a DPDK driver started, keeps its privileges; use another driver, or remove `dpdk`",
        thread)};
  }
}

}  // namespace spindrift
