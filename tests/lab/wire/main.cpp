// spindrift-lab-wire SEED: the lab's switch for links with delay and loss, which needs no netem.
//
// It takes commands, one a datagram, on the abstract Unix socket "spindrift-lab-wire" of its namespace:
//   port N                    makes the TAP device "portN", for frames whose MAC address ends in the byte N
//   delay N M MICROSECONDS    sets the one-way delay between two ports
//   loss PROBABILITY          applies to every packet from now on
//   counters                  answers in JSON; "late" counts packets delivered over a millisecond late

#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <iostream>
#include <sstream>
#include <thread>

#include "tests/lab/wire/switch.hpp"

namespace spindrift::wire {
namespace {

// Resting between turns lets frames gather, as a network card's interrupt moderation does. Waking for
// each frame would cost more than carrying it.
constexpr Duration kRest = 200us;
constexpr std::uint32_t kControl = 0;

Instant now() {
  return Instant{std::chrono::duration_cast<Duration>(std::chrono::steady_clock::now().time_since_epoch())};
}

Descriptor open_control() {
  Descriptor control{checked(socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0), "cannot open a socket")};
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = "\0spindrift-lab-wire"};
  const auto size = offsetof(sockaddr_un, sun_path) + 1 + std::strlen(&address.sun_path[1]);
  checked(bind(control.get(), reinterpret_cast<sockaddr*>(&address), static_cast<socklen_t>(size)),
          "cannot bind the control socket");
  return control;
}

std::uint8_t read_port(std::istream& words) {
  std::size_t port = 0;
  if (!(words >> port) || port == 0 || port >= Switch::kPorts) throw std::runtime_error{"bad port"};
  return static_cast<std::uint8_t>(port);
}

class Driver {
 public:
  explicit Driver(std::uint64_t seed) : switch_{seed} { watch(control_.get(), kControl); }

  [[noreturn]] void run() {
    std::array<epoll_event, Switch::kPorts> events{};
    while (true) {
      const int ready = epoll_wait(epoll_.get(), events.data(), static_cast<int>(events.size()), 0);
      // Under load a frame waits half a rest to be read, and as long again to be written.
      const Instant arrival = now() - kRest;
      for (const epoll_event& event : std::span{events}.first(static_cast<std::size_t>(std::max(ready, 0)))) {
        if (event.data.u32 == kControl) {
          answer();
        } else {
          switch_.receive(static_cast<std::uint8_t>(event.data.u32), arrival);
        }
      }
      switch_.deliver(now());
      std::this_thread::sleep_for(kRest);
      wait_for_work();
    }
  }

 private:
  void watch(int descriptor, std::uint32_t tag) {
    epoll_event event{.events = EPOLLIN, .data = {.u32 = tag}};
    checked(epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, descriptor, &event), "cannot watch a descriptor");
  }

  void wait_for_work() {
    const Duration wait = std::min(switch_.deadline(), now() + 900ms) - now();
    if (wait <= 0us) return;
    const timespec timeout{.tv_sec = 0, .tv_nsec = std::chrono::nanoseconds{wait}.count()};
    pollfd any{.fd = epoll_.get(), .events = POLLIN};
    ppoll(&any, 1, &timeout, nullptr);
  }

  void answer() {
    std::array<char, 256> request{};
    sockaddr_un sender{};
    socklen_t sender_size = sizeof sender;
    auto* const address = reinterpret_cast<sockaddr*>(&sender);
    if (recvfrom(control_.get(), request.data(), request.size() - 1, 0, address, &sender_size) < 0) return;
    std::string reply;
    try {
      reply = obey(std::istringstream{request.data()});
    } catch (const std::runtime_error& error) {
      reply = std::string{"error: "} + error.what();
    }
    sendto(control_.get(), reply.data(), reply.size(), 0, address, sender_size);
  }

  std::string obey(std::istringstream words) {
    std::string command;
    words >> command;
    if (command == "counters") return switch_.counters_as_json();
    if (command == "port") {
      const std::uint8_t port = read_port(words);
      watch(switch_.add_port(port), port);
    } else if (command == "delay") {
      const std::uint8_t one = read_port(words);
      const std::uint8_t other = read_port(words);
      std::int32_t microseconds = 0;
      if (!(words >> microseconds) || microseconds < 0) throw std::runtime_error{"bad delay"};
      switch_.set_delay(one, other, Duration{microseconds});
    } else if (command == "loss") {
      double loss = 0;
      if (!(words >> loss) || loss < 0 || loss > 1) throw std::runtime_error{"the loss must be from 0 to 1"};
      switch_.set_loss(loss);
    } else {
      throw std::runtime_error{"unknown command"};
    }
    return "ok";
  }

  Switch switch_;
  Descriptor epoll_{checked(epoll_create1(0), "cannot make an epoll instance")};
  Descriptor control_ = open_control();
};

// A real wire does not wait for the hosts' processors.
void raise_priority() {
  const sched_param lowest_real_time{.sched_priority = 1};
  if (sched_setscheduler(0, SCHED_FIFO, &lowest_real_time) == 0) return;
  std::cerr << "Real-time priority was refused, so delays will grow when the machine is busy.\n";
  setpriority(PRIO_PROCESS, 0, -20);
}

}  // namespace
}  // namespace spindrift::wire

int main(int argc, char** argv) {
  try {
    if (argc != 2) throw std::runtime_error{"usage: spindrift-lab-wire SEED"};
    spindrift::wire::raise_priority();
    spindrift::wire::Driver{std::stoull(argv[1])}.run();
  } catch (const std::exception& error) {
    std::cerr << "spindrift-lab-wire: " << error.what() << '\n';
    return 1;
  }
}
