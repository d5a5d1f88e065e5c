#pragma once

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/system/shield.hpp"
#include "core/runtime/tun_device.hpp"
#include "tests/unit/runtime/support.hpp"

namespace spindrift {

// A new network namespace.
class Place {
 public:
  Place() {
    in_own_thread([&] {
      ASSERT_EQ(unshare(CLONE_NEWNET), 0);
      space_ = FileDescriptor{open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC)};
      shell("ip link set lo up; echo 0 > /proc/sys/net/ipv6/conf/default/accept_dad");
    });
  }

  void within(const std::function<void()>& body) const {
    in_own_thread([&] {
      ASSERT_EQ(setns(space_.get(), CLONE_NEWNET), 0);
      body();
    });
  }
  void run(const std::string& commands) const {
    within([&] { shell("set -e;" + commands); });
  }
  [[nodiscard]] FileDescriptor udp(int family) const {
    FileDescriptor made;
    within([&] { made = FileDescriptor{socket(family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)}; });
    return made;
  }
  [[nodiscard]] std::string path() const { return fmt::format("/proc/{}/fd/{}", getpid(), space_.get()); }

 private:
  FileDescriptor space_;
};

struct Probe {
  const char* to;
  std::uint16_t port = 7;
  const char* from = nullptr;
  const char* device = nullptr;
  std::uint16_t from_port = 0;
  bool marked = false;
};

// machine ─eth0─ outside, which holds the router, a neighbour and two far servers.
//    ├─docker0─ container
//    └─tunnel0
class World {
 public:
  World() {
    machine.run(fmt::format(R"(
      echo 1 | tee /proc/sys/net/ipv4/conf/all/rp_filter /proc/sys/net/ipv4/ip_forward \
        /proc/sys/net/ipv6/conf/all/forwarding
      ip link add eth0 up type veth peer name eth0 netns {}
      ip link add docker0 up type bridge
      ip link add port0 up master docker0 type veth peer name eth0 netns {}
      ip address add 192.168.1.2/24 dev eth0; ip address add fd01::2/64 dev eth0
      ip address add 172.17.0.1/16 dev docker0; ip address add fd17::1/64 dev docker0
      ip route add default via 192.168.1.1; ip route add default via fd01::1)",
                            outside.path(), container.path()));
    outside.run(R"(
      ip link set eth0 up; ip address add 192.168.1.1/24 dev eth0; ip address add fd01::1/64 dev eth0
      for far in 203.0.113.9 198.51.100.9 10.2.0.1 2001:db8::9; do ip address add $far dev lo; done
      ip route add default via 192.168.1.2; ip route add default via fd01::2)");
    container.run(R"(
      ip link set eth0 up; ip address add 172.17.0.2/16 dev eth0; ip address add fd17::2/64 dev eth0
      ip route add default via 172.17.0.1; ip route add default via fd17::1)");
  }

  void open_tunnel(bool ipv6 = true) {
    tunnel.emplace(loop, "tunnel0", [this](MutableBytes packet) { tunnelled.push_back(to_bytes(packet)); });
    plan.tunnel = {"tunnel0", tunnel->index(), prefix("10.192.0.0/10"), address("10.192.0.1"), {}, {1200}};
    bring_up(tunnel->index(), 1500, 100);
    add_address(tunnel->index(), plan.tunnel->own_ipv4);
    set_route(tunnel->index(), {plan.tunnel->ipv4_range, plan.tunnel->own_ipv4});
    if (!ipv6) return;
    plan.tunnel->own_ipv6 = overlay_ipv6(1);
    add_address(tunnel->index(), overlay_ipv6(1));
  }

  static IpAddress overlay_ipv6(std::uint8_t last);

  // Where a datagram turns up: "tunnel from ADDRESS", "outside", "machine" or "container". Otherwise
  // "refused", if its sender is told, or "lost". Only what is expected to be lost is given up on quickly.
  testing::AssertionResult goes(const Place& place, const Probe& probe, const std::string& expected);

  EventLoop loop;
  Place machine, outside, container;
  std::optional<TunDevice> tunnel;
  std::vector<Bytes> tunnelled;
  ShieldPlan plan;

 private:
  int probes_ = 0;
};

// Runs the body in the machine, with the tunnel open.
void in_world(const std::function<void(World&)>& body, bool ipv6 = true);

}  // namespace spindrift
