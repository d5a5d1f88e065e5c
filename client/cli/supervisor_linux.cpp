#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <ostream>

#include "client/cli/commands.hpp"
#include "client/cli/enclosure.hpp"
#include "client/control/fields.hpp"
#include "core/base/user_error.hpp"
#include "core/runtime/system_error.hpp"

namespace spindrift {
namespace {

constexpr int kCodeOfSignals = 128;

[[noreturn]] void execute(std::vector<std::string> program, const sigset_t& callers_mask, pid_t supervisor,
                          std::ostream& err) {
  std::vector<char*> arguments;
  arguments.reserve(program.size() + 1);
  for (std::string& word : program) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  // The one signal that cannot be passed on.
  prctl(PR_SET_PDEATHSIG, static_cast<unsigned long>(SIGKILL), 0UL, 0UL, 0UL);
  if (getppid() != supervisor) _exit(static_cast<int>(ExitCode::kNotEnclosed));
  sigprocmask(SIG_SETMASK, &callers_mask, nullptr);
  execvp(arguments.front(), arguments.data());
  const int error = errno;
  err << "spindrift: cannot run " << displayable(program.front()) << ": " << error_text(error) << '\n'
      << std::flush;
  _exit(static_cast<int>(error == ENOENT ? ExitCode::kNoSuchProgram : ExitCode::kNotExecutable));
}

// A shell tells a program that Ctrl-C ended from one that chose to exit.
int end_like(int status) {
  if (WIFEXITED(status)) return WEXITSTATUS(status);
  const int number = WTERMSIG(status);
  prctl(PR_SET_DUMPABLE, 0UL, 0UL, 0UL, 0UL);  // Any core dump is the program's.
  sigset_t only{};
  sigemptyset(&only);
  sigaddset(&only, number);
  std::ignore = std::signal(number, SIG_DFL);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  std::ignore = std::raise(number);
  return kCodeOfSignals + number;
}

void pass_signal_on(const FileDescriptor& signals, pid_t child) {
  signalfd_siginfo arrived{};
  if (read(signals.get(), &arrived, sizeof arrived) != sizeof arrived || arrived.ssi_signo == SIGCHLD) return;
  // A terminal signals its whole foreground group, apart from a hang-up.
  if (arrived.ssi_code != SI_KERNEL || arrived.ssi_signo == SIGHUP)
    kill(child, static_cast<int>(arrived.ssi_signo));
}

}  // namespace

int supervise(const std::vector<std::string>& program, const FileDescriptor& lifeline, std::ostream& err) {
  sigset_t caught{};
  sigset_t callers_mask{};
  sigemptyset(&caught);
  for (const int number :
       {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGPIPE})
    sigaddset(&caught, number);
  std::ignore = std::signal(SIGCHLD, SIG_DFL);  // While it is ignored, exit codes are lost.
  sigprocmask(SIG_BLOCK, &caught, &callers_mask);
  sigdelset(&caught, SIGPIPE);
  const FileDescriptor signals{signalfd(-1, &caught, SFD_CLOEXEC)};
  const pid_t supervisor = getpid();
  const pid_t child = signals ? fork() : -1;
  if (child < 0)
    throw UserError{"cannot start a process: " + error_text(errno) + "; check your limits with `ulimit -a`"};
  if (child == 0) execute(program, callers_mask, supervisor, err);
  // A pipe with no reader shows as an error.
  std::array<pollfd, 2> watched{{{.fd = signals.get(), .events = POLLIN}, {.fd = lifeline.get()}}};
  int status = 0;
  while (waitpid(child, &status, WNOHANG) != child) {
    if (poll(watched.data(), watched.size(), -1) <= 0) continue;
    if (watched[0].revents != 0) pass_signal_on(signals, child);
    if (watched[1].revents == 0) continue;
    watched[1].fd = -1;
    err << "spindrift: The daemon has stopped or gone down. This program has no network until you run it "
           "again.\n"
        << std::flush;
  }
  return end_like(status);
}

}  // namespace spindrift
