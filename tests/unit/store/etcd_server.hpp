#pragma once

#include <arpa/inet.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "relay/store/etcd_client.hpp"
#include "tests/unit/runtime/support.hpp"

namespace spindrift {

// Holds a port on loopback, and never answers. It lies below the range from which connections draw theirs.
struct SilentPort {
  SilentPort() {
    static int next = 10'000 + getpid() % 1000 * 20;
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    do {
      if (next > 32'000) throw std::runtime_error{"no port is free"};
      number = static_cast<std::uint16_t>(next++);
      address.sin_port = htons(number);
    } while (bind(file.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0);
    listen(file.get(), 64);
  }

  FileDescriptor file{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  std::uint16_t number = 0;
};

// A cluster of one member on loopback, which asks for client certificates.
class EtcdServer {
 public:
  EtcdServer() {
    shell(fmt::format("sh '{}/tests/lab/etcd_certificates.sh' '{}' IP:127.0.0.1,DNS:localhost",
                      SPINDRIFT_SOURCE_DIR, folder.path().string()));
    start();
  }
  ~EtcdServer() { stop(); }
  EtcdServer(const EtcdServer&) = delete;
  EtcdServer& operator=(const EtcdServer&) = delete;

  static EtcdServer& shared() {
    static EtcdServer server;
    return server;
  }

  // Each has a prefix of its own.
  EtcdConfig config() {
    return {{{true, "127.0.0.1", port}},
            folder / "ca.pem",
            folder / "client.pem",
            folder / "client.key",
            fmt::format("/test{}/", ++prefixes_)};
  }

  std::optional<etcd::Reply> ask(etcd::Request request) {
    EventLoop loop;
    etcd::Client client{loop, config()};
    std::optional<std::optional<etcd::Reply>> answer;
    client.call(std::move(request), monotonic_now() + 25s, [&](auto reply) { answer = std::move(reply); });
    run_until(loop, [&] { return answer.has_value(); });
    return *answer;
  }

  void start() {
    const std::string command = fmt::format(
        "PATH=$PATH:'{0}/build-etcd/usr/bin'; cd '{1}'; exec >>log 2>&1; exec env -i PATH=\"$PATH\" etcd "
        "--listen-client-urls {2} --advertise-client-urls {2} --listen-peer-urls {3} "
        "--initial-advertise-peer-urls {3} --initial-cluster default={3} --heartbeat-interval 20 "
        "--election-timeout 200 --client-cert-auth --trusted-ca-file ca.pem --cert-file member.pem "
        "--key-file member.key",
        SPINDRIFT_SOURCE_DIR, folder.path().string(), fmt::format("https://127.0.0.1:{}", port),
        fmt::format("http://127.0.0.1:{}", peer_port_));
    pid_ = fork();
    if (pid_ == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      execl("/bin/sh", "sh", "-c", command.c_str(), nullptr);
      _exit(127);
    }
    etcd::Txn probe;
    probe.get(bytes_of("probe"));
    if (pid_ > 0 && ask(probe.request())) return;
    stop();
    throw std::runtime_error{"etcd did not start; `./dev test` provides it. " +
                             shell(fmt::format("tail '{}'", (folder / "log").string()))};
  }

  void stop() {
    if (pid_ <= 0) return;
    kill(pid_, SIGKILL);
    waitpid(std::exchange(pid_, 0), nullptr, 0);
  }

  TempDir folder;
  std::uint16_t port = SilentPort{}.number;

 private:
  std::uint16_t peer_port_ = SilentPort{}.number;
  pid_t pid_ = 0;
  int prefixes_ = 0;
};

}  // namespace spindrift
