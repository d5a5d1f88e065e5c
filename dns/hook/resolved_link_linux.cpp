#include "dns/hook/resolved_link.hpp"

#include <fmt/core.h>
#include <ifaddrs.h>
#include <linux/veth.h>
#include <net/if.h>

#include <memory>

#include "core/base/user_error.hpp"
#include "core/runtime/netlink_linux.hpp"
#include "core/runtime/system_error.hpp"

namespace spindrift {
namespace {

// Too small for IPv6, so that the link never gets such an address.
constexpr unsigned kLinkMtu = 1000;
// resolved ignores a link with no address wider than link scope. Site scope satisfies it, and keeps the
// kernel from choosing the address as a source.
constexpr std::uint32_t kLinkAddress = 0xa9fe5301;  // 169.254.83.1

void change_link(netlink::Request request, const std::string& name) {
  if (const int error = request.ask(); error != 0) {
    throw UserError{fmt::format("Cannot change the link {}: {}. Run as root, on a kernel that has veth.",
                                name, error_text(error))};
  }
}

std::string peer_name(const std::string& name) { return name + "2"; }
int index_of_link(const std::string& name) { return static_cast<int>(if_nametoindex(name.c_str())); }

// A pair, because resolved wants a carrier, and not every kernel has dummy links.
void create_pair(const std::string& name) {
  netlink::Request request{RTM_NEWLINK, NLM_F_CREATE | NLM_F_EXCL, ifinfomsg{}};
  nlmsghdr* message = request.header();
  mnl_attr_put_strz(message, IFLA_IFNAME, name.c_str());
  nlattr* info = mnl_attr_nest_start(message, IFLA_LINKINFO);
  mnl_attr_put_strz(message, IFLA_INFO_KIND, "veth");
  nlattr* data = mnl_attr_nest_start(message, IFLA_INFO_DATA);
  nlattr* peer = mnl_attr_nest_start(message, VETH_INFO_PEER);
  mnl_nlmsg_put_extra_header(message, sizeof(ifinfomsg));
  mnl_attr_put_strz(message, IFLA_IFNAME, peer_name(name).c_str());
  for (nlattr* nest : {peer, data, info}) mnl_attr_nest_end(message, nest);
  change_link(request, name);
}

void give_address(const std::string& name) {
  netlink::Request request{RTM_NEWADDR, NLM_F_CREATE | NLM_F_REPLACE,
                           ifaddrmsg{.ifa_family = AF_INET,
                                     .ifa_prefixlen = 32,
                                     .ifa_scope = RT_SCOPE_SITE,
                                     .ifa_index = static_cast<std::uint32_t>(index_of_link(name))}};
  request.put(IFA_LOCAL, IpAddress::v4(kLinkAddress));
  change_link(request, name);
}

bool runs_with_address(const std::string& name) {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return false;
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner{first, freeifaddrs};
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    if (each->ifa_name == name && each->ifa_addr != nullptr && each->ifa_addr->sa_family == AF_INET)
      return (each->ifa_flags & IFF_RUNNING) != 0;
  }
  return false;
}

}  // namespace

int ensure_resolved_link(const std::string& name) {
  if (!runs_with_address(name)) {
    if (index_of_link(name) == 0) create_pair(name);
    for (const std::string& end : {peer_name(name), name}) bring_up(index_of_link(end), kLinkMtu, 0);
    give_address(name);
  }
  return index_of_link(name);
}

bool remove_resolved_link(const std::string& name) {
  const int index = index_of_link(name);
  if (index != 0) change_link({RTM_DELLINK, 0, ifinfomsg{.ifi_index = index}}, name);
  return index != 0;
}

}  // namespace spindrift
