#include "client/daemon/config.hpp"

#include "core/runtime/daemon/network_file.hpp"
#include "relay/daemon/config.hpp"
#include "tests/unit/runtime/support.hpp"

namespace spindrift::test {
namespace {

YamlNode yaml(const std::string& text) { return parse_yaml(text, "/etc/sd/f.yaml"); }
Endpoint at(std::string_view text) { return Endpoint::parse(text).value(); }

struct Refusal {
  std::string text;
  int line;
  std::string cause;
};

template <class Read>
void expect_refusals(Read read, const std::string& start, const std::vector<Refusal>& cases) {
  for (const Refusal& each : cases) {
    const std::string message = refusal_of([&] { read(yaml(start + each.text)); });
    EXPECT_TRUE(has(message, "/etc/sd/f.yaml:" + std::to_string(each.line) + ": ")) << each.text;
    EXPECT_TRUE(has(message, each.cause)) << each.text;
  }
}

std::string authority(std::uint8_t signing, const std::string& addresses = "10.1.0.1",
                      std::uint8_t noise = 1) {
  return "- key: " + PublicIdentity{{signing}, {noise}}.to_string() + "\n  addresses: " + addresses + "\n";
}

TEST(NetworkFile, HasDefaults) {
  const Network network = read_network(yaml("name: lab\nauthorities:\n" + authority(1)));
  EXPECT_EQ(network.name, "lab");
  EXPECT_EQ(network.authorities.at(0).identity, (PublicIdentity{{1}, {1}}));
  EXPECT_EQ(network.authorities.at(0).addresses, std::vector{at("10.1.0.1:7337")});
  EXPECT_EQ(network.ipv4_range.to_string(), "10.192.0.0/10");
  EXPECT_EQ(network.puzzle_bits, Network{}.puzzle_bits);
}

TEST(NetworkFile, ReadsEverySetting) {
  const Network network =
      read_network(yaml("version: 1\nname: 007\nipv4_range: 100.64.0.0/12\npuzzle_bits: 3\nlist_period: 60\n"
                        "authorities:\n" +
                        authority(1, R"([10.1.0.1:9, "[fd00::1]:9"])") + authority(2)));
  EXPECT_EQ(network.name, "007");
  EXPECT_EQ(network.authorities.at(0).addresses, (std::vector{at("10.1.0.1:9"), at("[fd00::1]:9")}));
  EXPECT_EQ(network.majority(), 2U);
  EXPECT_EQ(network.ipv4_range.to_string(), "100.64.0.0/12");
  EXPECT_EQ(network.puzzle_bits, 3U);
  EXPECT_EQ(network.list_period, 1min);
}

TEST(NetworkFile, RefusesWithLineAndCause) {
  std::string many;
  for (std::uint8_t i = 0; i <= kMostAuthorities; ++i) many += authority(i);
  expect_refusals(read_network, "name: lab\nauthorities:\n",
                  {{"", 2, "has no value"},
                   {"  []", 2, "needs an authority"},
                   {"- key: abc\n  addresses: 10.1.0.1", 3, "--print-key"},
                   {authority(1, "dir.example.org"), 4, "not an IP address"},
                   {authority(1, "[]"), 4, "at least one address"},
                   {authority(1, "0.0.0.0"), 4, "wildcard"},
                   {authority(1) + authority(1), 5, "listed twice"},
                   {authority(1) + authority(1, "10.1.0.2", 2), 5, "listed twice"},
                   {many, 33, "at most 15"}});
  expect_refusals(read_network, "name: lab\nauthorities:\n" + authority(1),
                  {{"version: 2\nnovelty: 1", 5, "newer Spindrift"},
                   {"ipv4_range: 10.192.0.1/10", 5, "start of an IPv4 range"},
                   {"ipv4_range: 10.192.0.0/16", 5, "a length from 8"},
                   {"ipv4_range: fd00::/8", 5, "IPv4 range"},
                   {"ipv4_range: 127.0.0.0/10", 5, "cannot be routed"},
                   {"ipv4_range: 0.0.0.0/8", 5, "cannot be routed"},
                   {"ipv4_range: 224.0.0.0/8", 5, "cannot be routed"},
                   {"puzzle_bits: 64", 5, "from 0 to 24"},
                   {"list_period: 5s", 5, "whole number"},
                   {"name: other", 5, "given twice"}});
}

TEST(ClientConfig, HasDefaults) {
  const ClientConfig config = read_client_config(yaml("network: n.yaml"));
  EXPECT_EQ(config.common.network_file, "/etc/sd/n.yaml");
  EXPECT_EQ(config.common.state_dir, "/var/lib/spindrift");
  EXPECT_EQ(config.common.control_socket, "/run/spindrift/control.sock");
  EXPECT_EQ(config.common.log_level, "info");
  EXPECT_EQ(config.profile.name, "balanced");
  EXPECT_EQ(config.interface, "spindrift0");
  EXPECT_EQ(config.dns_listen, at("127.0.83.1:53"));
  EXPECT_TRUE(config.dns_upstream.empty() && config.services.empty());
}

TEST(ClientConfig, ReadsEverySetting) {
  const ClientConfig config = read_client_config(yaml(R"(
network: /n.yaml
state_dir: state
operator_group: wheel
key_reuse: 0.25
profile: Strict
interface: sd-1
dns: {listen: 127.0.0.2, upstream: [10.9.0.1, "10.9.0.2:5353"]}
services:
  - name: WWW.Example.anon.
    ports: [22, 80/tcp, 53/UDP]
  - {name: echo.anon, ping: true}
)"));
  EXPECT_EQ(config.common.network_file, "/n.yaml");
  EXPECT_EQ(config.common.state_dir, "/etc/sd/state");
  EXPECT_EQ(config.common.operator_group, "wheel");
  EXPECT_EQ(config.profile.name, "strict");
  EXPECT_EQ(config.profile.key_reuse, 0.25);
  EXPECT_EQ(config.interface, "sd-1");
  EXPECT_EQ(config.dns_listen, at("127.0.0.2:53"));
  EXPECT_EQ(config.dns_upstream, (std::vector{at("10.9.0.1:53"), at("10.9.0.2:5353")}));
  EXPECT_EQ(config.services.at(0).name, "www.example.anon");
  EXPECT_EQ(config.services.at(0).ports.tcp, (std::set<std::uint16_t>{22, 80}));
  EXPECT_EQ(config.services.at(0).ports.udp, (std::set<std::uint16_t>{22, 53}));
  EXPECT_FALSE(config.services.at(0).ports.ping);
  EXPECT_TRUE(config.services.at(1).ports.ping);
}

TEST(ClientConfig, RefusesWithLineAndCause) {
  expect_refusals(read_client_config, "", {{"", 1, "\"network\" is missing"}});
  expect_refusals(read_client_config, "network: n.yaml\n",
                  {{"version: 2\nnovelty: 1", 2, "newer Spindrift"},
                   {"```", 2, "Markdown"},
                   {"profle: fast", 2, "did you mean \"profile\""},
                   {"profile: quick", 2, "fast, balanced, strict"},
                   {"key_reuse: 0,5", 2, "from 0 to 1"},
                   {"key_reuse: nan", 2, "from 0 to 1"},
                   {"interface: a/b", 2, "cannot name an interface"},
                   {"log_level: loud", 2, "debug, info"},
                   {"state_dir: ~/state", 2, "only a shell"},
                   {"state_dir: $HOME/state", 2, "only a shell"},
                   {"dns:\nupstream: 10.9.0.1", 3, "indentation"},
                   {"dns:\n  listen: 127.0.0.1:0", 3, "not an IP address"},
                   {"dns:\n  listen: [127.0.0.1, 127.0.0.2]", 3, "at most 1"}});
  std::string many;
  for (std::size_t i = 0; i <= ClientConfig::kMostServices; ++i) {
    many += "- {name: s" + std::to_string(i) + ".anon, ports: 1}\n";
  }
  expect_refusals(read_client_config, "network: n.yaml\nservices:\n",
                  {{"- name: www.example.org", 3, "not a .anon name"},
                   {"- name: ../x.anon", 3, "not a .anon name"},
                   {"- name: " + std::string(52, 'a') + ".anon", 3, "mistaken for a key"},
                   {"- name: a.anon", 3, "lets nothing in"},
                   {"- name: a.anon\n  ports: 22, 80", 4, "[22, 80]"},
                   {"- name: a.anon\n  ports:\n  - 80\n  - 65536", 6, "not a port"},
                   {"- name: a.anon\n  ports: 80/sctp", 4, "not a port"},
                   {"- name: a.anon\n  ping: maybe", 4, "true or false"},
                   {"- {name: a.anon, ports: 1}\n- {name: A.anon, ports: 2}", 4, "listed twice"},
                   {many, 66, "too many services"}});
}

TEST(RelayConfig, HasDefaults) {
  const RelayConfig config = read_relay_config(yaml("network: n.yaml\naddresses: 192.0.2.1"));
  EXPECT_EQ(config.common.state_dir, "/var/lib/spindrift-relay");
  EXPECT_EQ(config.addresses, std::vector{at("192.0.2.1:7337")});
  EXPECT_FALSE(config.directory);
  EXPECT_EQ(config.bits_per_second, 0);
}

TEST(RelayConfig, ReadsEverySettingAndPutsIpv4First) {
  const RelayConfig config = read_relay_config(
      yaml("network: n.yaml\naddresses: ['[2001:db8::1]:9', 192.0.2.1:9]\ndirectory: true\nbandwidth: 2.5"));
  EXPECT_EQ(config.addresses, (std::vector{at("192.0.2.1:9"), at("[2001:db8::1]:9")}));
  EXPECT_TRUE(config.directory);
  EXPECT_EQ(config.bits_per_second, 2.5e6);
}

TEST(RelayConfig, RefusesWithLineAndCause) {
  expect_refusals(read_relay_config, "network: n.yaml\n",
                  {{"", 1, "\"addresses\" is missing"},
                   {"version: 2\nnovelty: 1", 2, "newer Spindrift"},
                   {"addresses: 2001:db8::1", 2, "one IPv4 address"},
                   {"addresses: [192.0.2.1, 192.0.2.2]", 2, "one IPv4 address"},
                   {"addresses: ['192.0.2.1:1', '[2001:db8::1]:2']", 2, "ports differ"},
                   {"addresses: 0.0.0.0:7337", 2, "wildcard"},
                   {"addresses: 192.0.2.1\nbandwidth: 10 Mbit/s", 3, "a number"},
                   {"addresses: 192.0.2.1\nbandwidth: 0", 3, "from 0.1"},
                   {"addresses: 192.0.2.1\nservices: []", 3, "unknown"}});
}

}  // namespace
}  // namespace spindrift::test
