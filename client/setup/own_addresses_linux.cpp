#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>

#include "client/setup/own_addresses.hpp"

namespace spindrift {

std::vector<IpAddress> own_ipv4_addresses() {
  ifaddrs* list = nullptr;
  if (getifaddrs(&list) != 0) return {};
  std::vector<IpAddress> addresses;
  for (const ifaddrs* at = list; at != nullptr; at = at->ifa_next) {
    if (at->ifa_addr == nullptr || at->ifa_addr->sa_family != AF_INET) continue;
    if ((at->ifa_flags & (IFF_UP | IFF_LOOPBACK | IFF_POINTOPOINT)) != IFF_UP) continue;
    addresses.push_back(
        IpAddress::v4(ntohl(reinterpret_cast<const sockaddr_in*>(at->ifa_addr)->sin_addr.s_addr)));
  }
  freeifaddrs(list);
  return addresses;
}

}  // namespace spindrift
