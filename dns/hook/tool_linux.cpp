#include "dns/hook/tool.hpp"

#include <fmt/format.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include "core/base/user_error.hpp"
#include "core/runtime/clock.hpp"
#include "core/runtime/file_descriptor.hpp"
#include "core/runtime/system_error.hpp"

namespace spindrift {
namespace {

constexpr Duration kToolPatience = 5s;
constexpr std::size_t kLongestOutput = 65536;
constexpr std::size_t kLongestComplaint = 200;

// Standard input, output and error. Unlike pipes, files in memory need no attention while the program runs.
using ToolStreams = std::array<FileDescriptor, 3>;

std::string contents_of(const FileDescriptor& file, std::size_t most) {
  std::string text(most, '\0');
  text.resize(static_cast<std::size_t>(std::max<ssize_t>(pread(file.get(), text.data(), most, 0), 0)));
  return text;
}

// In a process group of its own, so that it can be ended with its children. Returns errno's value.
int spawn_tool(pid_t& child, std::vector<std::string>& command, const ToolStreams& streams) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  std::string path = "PATH=/usr/sbin:/usr/bin:/sbin:/bin";
  const std::array<char*, 2> environment{path.data(), nullptr};

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int fd = 0; const FileDescriptor& stream : streams)
    posix_spawn_file_actions_adddup2(&actions, stream.get(), fd++);
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
  const int error =
      posix_spawn(&child, arguments[0], &actions, &attributes, arguments.data(), environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

// Its status, or nothing if it had to be killed.
std::optional<int> await_tool(pid_t child) {
  const Instant deadline = monotonic_now() + kToolPatience;
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (monotonic_now() > deadline) {
      kill(-child, SIGKILL);
      TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
      return std::nullopt;
    }
    std::this_thread::sleep_for(2ms);
  }
  return status;
}

}  // namespace

std::optional<std::filesystem::path> find_tool(const std::filesystem::path& root, std::string_view name) {
  for (const char* folder : {"usr/sbin", "sbin", "usr/bin", "usr/local/sbin"}) {
    std::filesystem::path program = root / folder / name;
    if (access(program.c_str(), X_OK) == 0) return program;
  }
  return std::nullopt;
}

std::string run_tool(const std::filesystem::path& program, std::vector<std::string> arguments,
                     std::string_view input) {
  arguments.insert(arguments.begin(), program.string());
  const auto failure = [&](std::string_view cause) {
    return UserError{
        fmt::format("`{}` failed: {}. Try it as root to see why.", fmt::join(arguments, " "), cause)};
  };
  ToolStreams streams;
  for (FileDescriptor& stream : streams) {
    stream = FileDescriptor{memfd_create("tool", MFD_CLOEXEC)};
    if (!stream) throw failure(error_text(errno));
  }
  if (pwrite(streams[0].get(), input.data(), input.size(), 0) < 0) throw failure(error_text(errno));
  pid_t child = 0;
  if (const int error = spawn_tool(child, arguments, streams); error != 0) throw failure(error_text(error));
  const std::optional<int> status = await_tool(child);
  if (!status) throw failure("it did not finish");
  if (*status == 0) return contents_of(streams[1], kLongestOutput);
  const std::string complaint = contents_of(streams[2], kLongestComplaint);
  throw failure(complaint.empty() ? "it gave no reason" : complaint.substr(0, complaint.find('\n')));
}

}  // namespace spindrift
