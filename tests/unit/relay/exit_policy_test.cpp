#include "core/records/exit_policy.hpp"

#include "core/link/attach_wire.hpp"
#include "tests/unit/core/support.hpp"

namespace spindrift {
namespace {

bool reaches(const ExitPolicy& policy, std::string_view address) {
  return policy.allows(IpAddress::parse(address).value());
}

ExitPolicy::Rule rule(std::string_view prefix, bool allows) {
  return {IpPrefix::parse(prefix).value(), allows};
}

ExitPolicy largest_policy() {
  ExitPolicy policy{
      .name = std::string(ExitPolicy::kLongestName, 'x'), .packets = true, .ipv4 = false, .ports = {}};
  policy.kbit_per_second = 12'345;
  for (std::uint16_t port = 2; policy.ports.size() < ExitPolicy::kMostPortRanges; port += 2)
    policy.ports.push_back({port, port});
  policy.rules.assign(ExitPolicy::kMostRules, rule("2a00:1::/32", false));
  return policy;
}

TEST(ExitPolicy, RefusesByDefaultWhatIsNotTheInternet) {
  const ExitPolicy policy;
  for (const char* address :
       {"0.0.0.0",    "127.0.0.1",        "10.1.2.3",   "172.31.255.255",  "192.168.0.1",
        "100.64.0.1", "169.254.1.1",      "224.0.0.1",  "255.255.255.255", "::",
        "::1",        "::ffff:127.0.0.1", "::10.0.0.1", "64:ff9b::a00:1",  "2002:a00:1::",
        "2001::1",    "fd00::1",          "fe80::1",    "fec0::1",         "ff02::1"})
    EXPECT_FALSE(reaches(policy, address)) << address;
  for (const char* address : {"11.0.0.1", "172.32.0.1", "100.128.0.1", "::ffff:11.0.0.1", "2a00::1"})
    EXPECT_TRUE(reaches(policy, address)) << address;
  EXPECT_FALSE(reaches(policy, "168.63.129.16"));
  EXPECT_FALSE(reaches({.ipv4 = false}, "::ffff:11.0.0.1"));
  EXPECT_FALSE(reaches({.ipv6 = false}, "2a00::1"));
}

TEST(ExitPolicy, TheLongestPrefixDecidesAndARefusalWinsATie) {
  const ExitPolicy policy{.rules = {rule("11.1.0.0/16", true), rule("0.0.0.0/0", false),
                                    rule("11.1.1.0/24", false), rule("11.2.0.0/16", true),
                                    rule("11.2.0.0/16", false)}};
  EXPECT_TRUE(reaches(policy, "11.1.0.1"));
  EXPECT_FALSE(reaches(policy, "11.1.1.1"));
  EXPECT_FALSE(reaches(policy, "11.2.0.1"));
  EXPECT_FALSE(reaches(policy, "11.3.0.1"));
}

TEST(ExitPolicy, OpensAPrivateRangeOnlyByNameAndLoopbackNever) {
  const ExitPolicy policy{.rules = {rule("0.0.0.0/0", true), rule("::/0", true), rule("10.2.0.0/16", true),
                                    rule("127.0.0.1/32", true)}};
  EXPECT_TRUE(reaches(policy, "10.2.0.1"));
  for (const char* address : {"10.3.0.1", "192.168.0.1", "fd00::1", "127.0.0.1"})
    EXPECT_FALSE(reaches(policy, address)) << address;
}

TEST(ExitPolicy, RefusesMailAndCarriesOnlyTcpWithoutPackets) {
  ExitPolicy policy;
  for (const std::uint16_t port : {0, 25, 465, 587})
    EXPECT_FALSE(policy.allows(Protocol::kTcp, port)) << port;
  for (const std::uint16_t port : {1, 24, 26, 586, 588, 65535})
    EXPECT_TRUE(policy.allows(Protocol::kTcp, port));
  EXPECT_FALSE(policy.allows(Protocol::kUdp, 53) || policy.allows(Protocol::kIcmp, 0));
  policy.packets = true;
  EXPECT_TRUE(policy.allows(Protocol::kUdp, 53) && policy.allows(Protocol::kIcmp, 0));
}

TEST(ExitPolicy, TheLargestFitsInADescriptorAWelcomeAndAPatch) {
  const std::vector addresses{host(1), Endpoint::parse("[2a00::1]:1").value()};
  const auto first =
      Descriptor::sign(identity_from(1), addresses, {.switch_at = kNoon}, kNoon, largest_policy());
  ASSERT_TRUE(first && first->exit);
  EXPECT_EQ(*first->exit, largest_policy());
  static_assert(6 + 16 + 6 + 2 + Descriptor::kMostBytes <= kWelcomePayloadSize);

  const OnionSchedule rotated{{DhPublic{1}}, false, kNoon + 1h};
  const auto next = Descriptor::sign(identity_from(1), addresses, rotated, kNoon + 1s, largest_policy());
  EXPECT_EQ(first->patched(next->patch_from(*first))->encoded, next->encoded);
  const auto changed =
      Descriptor::sign(identity_from(1), addresses, rotated, kNoon + 1s, ExitPolicy{.name = "x"});
  EXPECT_TRUE(changed->patch_from(*first).empty());
}

TEST(ExitPolicy, AMalformedOneVoidsItsDescriptor) {
  const auto accepted = [](const ExitPolicy& policy) {
    return Descriptor::sign(identity_from(1), {host(1)}, {}, kNoon, policy) != nullptr;
  };
  EXPECT_TRUE(accepted({.name = "a-1"}));
  for (const char* name : {"", "auto", "off", "Big", "-a", "a b", "\x1b[2J", "0123456789ab"})
    EXPECT_FALSE(accepted({.name = name})) << name;
  EXPECT_FALSE(accepted({.name = "a", .ports = {{0, 5}}}));
  EXPECT_FALSE(accepted({.name = "a", .ports = {{6, 5}}}));
  EXPECT_FALSE(accepted({.name = "a", .ports = {{1, 5}, {5, 9}}}));
  EXPECT_FALSE(accepted({.name = "a", .rules = {{{IpAddress::v4(0), 33}}}}));
  ExitPolicy crowded{.name = "a"};
  crowded.rules.assign(ExitPolicy::kMostRules + 1, rule("11.0.0.0/8", false));
  EXPECT_FALSE(accepted(crowded));
}

}  // namespace
}  // namespace spindrift
