// The input is a query after its length, and then what the upstream resolver says to it. The whole is also
// read as a resolv.conf, which a DHCP server has a hand in.
#include "core/base/text.hpp"
#include "dns/hook/resolv_conf.hpp"
#include "dns/hook/routing_domains.hpp"
#include "dns/policy.hpp"
#include "relay/exit/dns_screen.hpp"
#include "tests/fuzz/support.hpp"
#include "tests/unit/dns/queries.hpp"

namespace spindrift::test {

std::vector<Bytes> seeds() {
  std::vector<Bytes> all;
  for (const char* name : {"www.Example.anon", "www.anon.com", "shop.anon.lan", "1.0.192.10.in-addr.arpa",
                           "4.6.0.7.3.5.d.f.ip6.arpa", "use-application-dns.net"}) {
    DnsQuery query = query_for(name);
    if (all.size() % 2 == 1) query.edns = Edns{};
    Bytes reply = build_dns_reply(query, DnsRcode::kNoError, IpAddress::v4(1));
    if (all.size() == 2) reply.resize(600);
    all.push_back(Writer{}.sized(2, build_dns_query(query)).bytes(reply).finish());
  }
  all.push_back(to_bytes(bytes_of("#spindrift-off x\nnameserver ::1\nsearch a. b.c\noptions edns0")));
  return all;
}

void check_as_resolv_conf(std::string_view text) {
  const ResolvConf original{.kind = ResolvConf::Kind::kFile, .text = std::string{text}};
  const std::string hooked = hooked_text(original, IpAddress::v4(1));
  REQUIRE(names_only(hooked, IpAddress::v4(1)) && unhooked(hooked) == original);
  const auto domains = parse_resolv_conf(text).search_domains;
  REQUIRE(routing_domains({.everything = true}, domains, domains).contains("anon"));
}

void fuzz(ByteView input) {
  check_as_resolv_conf(text_of(input));
  Reader in{input};
  const Bytes message = to_bytes(in.sized(2));
  const std::optional<DnsQuery> query = parse_dns_query(message);
  if (!query) {
    REQUIRE(build_dns_rejection(message).size() <= message.size());
    return;
  }
  REQUIRE(parse_dns_query(build_dns_query(*query)) == query);
  REQUIRE(relay_dns_reply(*query, build_dns_reply(*query, DnsRcode::kNoError, IpAddress{})));

  static const DnsPolicy kPolicy{{*IpPrefix::parse("10.192.0.0/10"), *IpPrefix::parse("fd53:7064::/32")},
                                 {"lan"}};
  std::string name;
  for (const std::string& label : query->question.labels) name += "." + to_lower(label);
  const DnsDecision decision = kPolicy.decide(*query);
  const DnsPolicy through_exit{kPolicy.private_ranges, kPolicy.search_domains, true};
  if (through_exit.decide(*query).action == DnsDecision::Action::kForward)
    REQUIRE(decision.action == DnsDecision::Action::kForward && !name.ends_with(".lan"));
  if (decision.action == DnsDecision::Action::kForward) REQUIRE(!name.ends_with(".anon"));
  if (decision.action == DnsDecision::Action::kResolveAnon) REQUIRE("." + decision.name == name);

  if (const std::optional<Bytes> relayed = relay_dns_reply(*query, in.rest())) {
    if (const auto found = DnsFindings::of(*relayed))
      REQUIRE(found->answers.size() <= found->mentioned.size());
    const Bytes datagram = fit_dns_datagram(*query, *relayed);
    REQUIRE(datagram.size() <= (query->edns ? kDnsUdpSize : 512U) && Reader{datagram}.u16() == query->id);
  }
}

}  // namespace spindrift::test
