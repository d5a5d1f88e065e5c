#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "core/runtime/network_config.hpp"
#include "core/runtime/tun_device.hpp"
#include "core/runtime/udp_socket.hpp"
#include "tests/unit/runtime/support.hpp"

namespace spindrift {
namespace {

IpAddress address(std::string_view text) { return IpAddress::parse(text).value(); }
IpPrefix prefix(std::string_view text) { return IpPrefix::parse(text).value(); }

struct Tunnel {
  EventLoop loop;
  std::vector<Bytes> packets;
  TunDevice device{loop, "test0", [this](MutableBytes packet) { packets.push_back(to_bytes(packet)); }};
  int index = device.index();
};

void with_tunnel(const std::function<void(Tunnel&)>& body) {
  in_fresh_network([&] {
    if (access("/dev/net/tun", R_OK | W_OK) != 0) GTEST_SKIP() << "needs /dev/net/tun";
    Tunnel tunnel;
    bring_up(tunnel.index, 1400, 777);
    body(tunnel);
  });
}

// Swapping the addresses, and the ports, leaves every checksum right.
Bytes reflected(Bytes packet) {
  const bool v4 = packet[0] >> 4U == 4;
  const auto swap_pair = [&](std::size_t at, std::size_t size) {
    std::swap_ranges(&packet[at], &packet[at + size], &packet[at + size]);
  };
  swap_pair(v4 ? 12 : 8, v4 ? 4 : 16);
  swap_pair(v4 ? 20 : 40, 2);
  return packet;
}

void expect_round_trip(Tunnel& tunnel, const IpAddress& own, const IpPrefix& range, const Endpoint& peer) {
  add_address(tunnel.index, own);
  set_route(tunnel.index, {range, own});
  std::optional<Endpoint> replier;
  UdpSocket socket{tunnel.loop, {}, [&](const Endpoint& from, MutableBytes, std::size_t) { replier = from; }};
  socket.send(peer, bytes_of("hello"));
  socket.flush();
  run_until(tunnel.loop, [&] { return !tunnel.packets.empty(); });
  ASSERT_EQ(tunnel.packets.size(), 1);
  EXPECT_TRUE(text_of(tunnel.packets[0]).ends_with("hello"));
  tunnel.device.write(reflected(tunnel.packets[0]));
  run_until(tunnel.loop, [&] { return replier.has_value(); });
  EXPECT_EQ(replier, peer);
}

TEST(TunDevice, CarriesIpv4BothWays) {
  with_tunnel([](Tunnel& tunnel) {
    expect_round_trip(tunnel, address("10.192.0.1"), prefix("10.192.0.0/10"), {address("10.192.0.2"), 7});
    tunnel.device.write(Bytes(40, 0));
    EXPECT_EQ(tunnel.device.refused_writes(), 1);
  });
}

TEST(TunDevice, CarriesIpv6BothWays) {
  with_tunnel([](Tunnel& tunnel) {
    expect_round_trip(tunnel, address("fd53::1"), prefix("fd53::/16"), {address("fd53::2"), 7});
  });
}

TEST(TunDevice, HoldsPacketsWhileNotReading) {
  with_tunnel([](Tunnel& tunnel) {
    add_address(tunnel.index, address("10.192.0.1"));
    set_route(tunnel.index, {prefix("10.192.0.0/10")});
    UdpSocket socket{tunnel.loop, {}, {}};
    for (int i = 0; i < 200; ++i) socket.send({address("10.192.0.2"), 7}, bytes_of("hello"));
    socket.flush();
    tunnel.device.set_reading(false);
    run_until(tunnel.loop, [] { return true; });
    EXPECT_TRUE(tunnel.packets.empty());
    tunnel.device.set_reading(true);
    run_until(tunnel.loop, [] { return true; });
    EXPECT_LT(tunnel.packets.size(), 200);
    run_until(tunnel.loop, [&] { return tunnel.packets.size() == 200; });
  });
}

TEST(TunDevice, ExplainsEachFailure) {
  with_tunnel([](Tunnel& tunnel) {
    const auto refusal = [&](const char* name) {
      return refusal_of([&] { const TunDevice device(tunnel.loop, name, {}); });
    };
    EXPECT_TRUE(has(refusal("test0"), "already exists"));
    for (const char* name : {"", "a b", "tun%d", "sixteen-letters0"})
      EXPECT_TRUE(has(refusal(name), "cannot name"));
    in_own_thread([&] {
      ASSERT_EQ(syscall(SYS_setresuid, 65534, 65534, 65534), 0);
      EXPECT_TRUE(has(refusal("test1"), "run as root"));
      EXPECT_TRUE(has(refusal_of([&] { add_address(tunnel.index, address("10.0.0.1")); }), "CAP_NET_ADMIN"));
    });
    in_own_thread([&] {
      ASSERT_EQ(unshare(CLONE_NEWNS), 0);
      ASSERT_EQ(mount("none", "/", nullptr, MS_REC | MS_PRIVATE, nullptr), 0);
      ASSERT_EQ(mount("none", "/dev/net", "tmpfs", 0, nullptr), 0);
      EXPECT_TRUE(has(refusal("test1"), "modprobe tun"));
    });
    shell("ip link delete test0");
    EXPECT_TRUE(has(refusal_of([&] { run_until(tunnel.loop, [] { return false; }); }), "was deleted"));
  });
}

TEST(NetworkConfig, SetsUpAQuietInterfaceAndIsHarmlessToRepeat) {
  with_tunnel([](Tunnel& tunnel) {
    for (int i = 0; i < 2; ++i) {
      bring_up(tunnel.index, 1400, 777);
      add_address(tunnel.index, address("10.192.0.1"));
      add_address(tunnel.index, address("fd53::1"));
    }
    const std::string shown = shell("ip address show test0");
    for (const char* part : {",UP", "mtu 1400", "qlen 777", "10.192.0.1/32", "fd53::1/128"})
      EXPECT_TRUE(has(shown, part));
    for (const char* part : {"fe80", "tentative", "MULTICAST"}) EXPECT_FALSE(has(shown, part));
    for (int i = 0; i < 2; ++i) {
      remove_address(tunnel.index, address("10.192.0.1"));
      remove_address(tunnel.index, address("fd53::1"));
    }
    EXPECT_FALSE(has(shell("ip address show test0"), "inet"));
  });
}

TEST(NetworkConfig, SetsReplacesAndRemovesRoutes) {
  with_tunnel([](Tunnel& tunnel) {
    for (const auto& [own, range] : {std::pair{"10.192.0.1", "10.192.0.0/10"}, {"fd53::1", "fd53::/16"}}) {
      const std::string show = std::string{address(own).is_v4() ? "ip" : "ip -6"} + " route show " + range;
      add_address(tunnel.index, address(own));
      set_route(tunnel.index, {prefix(range), address(own), {1200, 2s, 20, 30, "reno"}});
      for (const char* part :
           {own, "advmss 1200", "rto_min lock 2s", "initcwnd 20", "initrwnd 30", "congctl reno"}) {
        EXPECT_TRUE(has(shell(show), part));
      }
      set_route(tunnel.index, {prefix(range), {}, {.advertised_mss = 1100, .congestion_control = "no-such"}});
      EXPECT_TRUE(has(shell(show), "advmss 1100"));
      EXPECT_FALSE(has(shell(show), "congctl"));
      for (int i = 0; i < 2; ++i) remove_route(tunnel.index, prefix(range));
      EXPECT_EQ(shell(show), "");
    }
  });
}

TEST(NetworkConfig, ReportsWhenIpv6IsOff) {
  with_tunnel([](Tunnel& tunnel) {
    EXPECT_TRUE(ipv6_enabled(tunnel.index));
    shell("echo 1 > /proc/sys/net/ipv6/conf/all/disable_ipv6");
    bring_up(tunnel.index, 1400, 500);
    EXPECT_FALSE(ipv6_enabled(tunnel.index));
    bring_up(tunnel.index, 1000, 500);
    EXPECT_FALSE(ipv6_enabled(tunnel.index));
  });
}

TEST(NetworkConfig, ListsOtherInterfacesRoutesAndSeesThemChange) {
  with_tunnel([](Tunnel& tunnel) {
    add_address(tunnel.index, address("10.192.0.1"));
    set_route(tunnel.index, {prefix("10.192.0.0/10")});
    int changes = 0;
    const RouteWatch watch{tunnel.loop, [&] { ++changes; }};
    shell(
        "for route in default 128.0.0.0/1 10.5.0.0/16 '10.6.0.0/16 table 9'; do ip route add $route dev lo; "
        "done;"
        "ip route add blackhole 10.7.0.0/16");
    run_until(tunnel.loop, [&] { return changes > 0; });
    const std::vector expected{prefix("10.5.0.0/16"), prefix("10.6.0.0/16"), prefix("127.0.0.0/8"),
                               prefix("127.0.0.1/32")};
    EXPECT_EQ(local_routes(tunnel.index), expected);
  });
}

}  // namespace
}  // namespace spindrift
