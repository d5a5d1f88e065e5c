#include "relay/daemon/call_filter.hpp"

#include <fmt/core.h>
#include <linux/netlink.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <memory>
#include <sstream>

#include "core/base/user_error.hpp"
#include "core/runtime/system_error.hpp"

// Null unless a sanitizer is linked in.
extern "C" [[gnu::weak]] void __lsan_do_leak_check();  // NOLINT(readability-identifier-naming)

namespace spindrift {
namespace {

// Some of these exist only on other processors.
constexpr const char* kAllowed =
    // Memory. Looking up the operators' group may load a module of the name service.
    "brk mmap mmap2 munmap mremap mprotect madvise "
    // Threads and signals.
    "futex futex_time64 set_robust_list rseq sched_yield sched_getaffinity exit exit_group restart_syscall "
    "rt_sigaction rt_sigprocmask rt_sigreturn sigreturn sigaltstack "
    // Time, chance and identity.
    "clock_gettime clock_gettime64 clock_getres gettimeofday time nanosleep clock_nanosleep "
    "clock_nanosleep_time64 getrandom getpid gettid getuid geteuid getgid getegid getuid32 geteuid32 "
    "getgid32 getegid32 uname sysinfo getrusage "
    // The loop.
    "epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2 poll ppoll ppoll_time64 select _newselect "
    "pselect6 pselect6_time64 eventfd2 pipe pipe2 timerfd_create timerfd_settime "
    // Files. SQLite, as root, gives its journal to the database's owner.
    "open openat close read readv pread64 write writev pwrite64 lseek _llseek fcntl fcntl64 flock dup fsync "
    "fdatasync ftruncate ftruncate64 stat stat64 lstat lstat64 fstat fstat64 newfstatat fstatat64 statx "
    "access faccessat faccessat2 readlink readlinkat getcwd getdents64 mkdir mkdirat rename renameat "
    "renameat2 unlink unlinkat chmod fchmod fchmodat fchown fchown32 "
    // Sockets.
    "bind listen accept accept4 connect shutdown socketpair getsockname getpeername getsockopt setsockopt "
    "send sendto sendmsg sendmmsg recv recvfrom recvmsg recvmmsg recvmmsg_time64";

constexpr const char* kFatal = "execve execveat ptrace process_vm_readv process_vm_writev";

void check(int result) {
  if (result == 0) return;
  throw UserError{fmt::format(
      "cannot confine the relay with seccomp: {}; use a kernel that has it, or set `seccomp: false`",
      error_text(-result))};
}

scmp_arg_cmp is(unsigned argument, scmp_datum_t value) { return {argument, SCMP_CMP_EQ, value, 0}; }

class Filter {
 public:
  Filter() { check(context_ ? 0 : -ENOMEM); }

  void add(std::uint32_t action, const char* names, std::initializer_list<scmp_arg_cmp> conditions = {}) {
    std::istringstream words{names};
    for (std::string name; words >> name;) {
      check(seccomp_rule_add_array(context_.get(), action, seccomp_syscall_resolve_name(name.c_str()),
                                   static_cast<unsigned>(conditions.size()), conditions.begin()));
    }
  }

  void load() {
    check(seccomp_attr_set(context_.get(), SCMP_FLTATR_CTL_TSYNC, 1));
    check(seccomp_attr_set(context_.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS));
    check(seccomp_load(context_.get()));
  }

 private:
  std::unique_ptr<void, decltype(&seccomp_release)> context_{seccomp_init(SCMP_ACT_ERRNO(ENOSYS)),
                                                             seccomp_release};
};

}  // namespace

void filter_system_calls(bool is_exit) {
  // The check at exit would trace the process. Once it has been asked for, it is not made again.
  if (__lsan_do_leak_check != nullptr) __lsan_do_leak_check();

  Filter filter;
  filter.add(SCMP_ACT_ALLOW, kAllowed);
  filter.add(SCMP_ACT_KILL_PROCESS, kFatal);
  // Threads, but not processes. The flags of clone3 are out of a filter's sight, so libc must fall back.
  filter.add(SCMP_ACT_ALLOW, "clone", {{0, SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD}});
  filter.add(SCMP_ACT_ALLOW, "tgkill", {is(0, static_cast<scmp_datum_t>(getpid()))});
  for (const int family : {AF_UNIX, AF_INET, AF_INET6}) filter.add(SCMP_ACT_ALLOW, "socket", {is(0, family)});
  filter.add(SCMP_ACT_ALLOW, "socket", {is(0, AF_NETLINK), is(2, NETLINK_ROUTE)});
  for (const int request : {FIONBIO, FIONREAD, FIOCLEX})
    filter.add(SCMP_ACT_ALLOW, "ioctl", {is(1, request)});
  // Each of an exit's connections takes a descriptor.
  if (is_exit) filter.add(SCMP_ACT_ALLOW, "prlimit64", {is(0, 0), is(1, RLIMIT_NOFILE)});
  filter.load();
}

}  // namespace spindrift
