#include "core/runtime/network_config.hpp"

#include <fmt/core.h>
#include <libmnl/libmnl.h>
#include <linux/if.h>
#include <linux/if_link.h>
#include <linux/ipv6.h>
#include <linux/rtnetlink.h>

#include <algorithm>
#include <cerrno>
#include <thread>

#include "core/base/reader.hpp"
#include "core/base/user_error.hpp"
#include "core/runtime/system_error.hpp"

namespace spindrift {
namespace {

constexpr std::size_t kMaxRequest = 512;
constexpr std::size_t kMaxReply = 32768;
constexpr std::size_t kMaxAlgorithmName = 15;
constexpr int kNoticesPerTurn = 256;
constexpr int kLocalRouteTries = 1000;

void check(int error, std::string_view action) {
  if (error == 0) return;
  const char* fix = error == EPERM ? "run as root or with CAP_NET_ADMIN"
                                   : "look for a conflict in `ip address` and `ip route`";
  throw UserError{fmt::format("cannot {}: {}; {}", action, error_text(error), fix)};
}

FileDescriptor open_netlink(unsigned groups) {
  FileDescriptor fd{socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE)};
  const sockaddr_nl address{.nl_family = AF_NETLINK, .nl_groups = groups};
  if (!fd || bind(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    throw UserError{
        fmt::format("cannot open a netlink socket: {}; let this process use AF_NETLINK", error_text(errno))};
  }
  return fd;
}

// One question to the kernel, on a socket of its own so that no reply can belong to another.
class Request {
 public:
  using OnReply = std::function<void(const nlmsghdr&)>;

  template <class Fixed>
  Request(std::uint16_t type, unsigned flags, const Fixed& fixed) {
    mnl_nlmsg_put_header(buffer_.data());
    header()->nlmsg_type = type;
    header()->nlmsg_flags = static_cast<std::uint16_t>(NLM_F_REQUEST | NLM_F_ACK | flags);
    std::memcpy(mnl_nlmsg_put_extra_header(header(), sizeof fixed), &fixed, sizeof fixed);
  }

  nlmsghdr* header() { return reinterpret_cast<nlmsghdr*>(buffer_.data()); }
  void put(std::uint16_t type, std::uint32_t value) { mnl_attr_put_u32(header(), type, value); }
  void put(std::uint16_t type, const IpAddress& address) {
    mnl_attr_put(header(), type, address.octets().size(), address.octets().data());
  }

  // Returns the kernel's error, or 0.
  int ask(OnReply on_reply = {}) {
    const FileDescriptor fd = open_netlink(0);
    if (send(fd.get(), header(), header()->nlmsg_len, 0) < 0) return errno;
    const mnl_cb_t forward = [](const nlmsghdr* message, void* callback) {
      (*static_cast<OnReply*>(callback))(*message);
      return MNL_CB_OK;
    };
    Bytes reply(kMaxReply);
    int state = MNL_CB_OK;
    while (state == MNL_CB_OK) {
      const ssize_t size = TEMP_FAILURE_RETRY(recv(fd.get(), reply.data(), reply.size(), 0));
      if (size < 0) return errno;
      state = mnl_cb_run(reply.data(), static_cast<std::size_t>(size), 0, 0, on_reply ? forward : nullptr,
                         &on_reply);
    }
    return state == MNL_CB_ERROR ? errno : 0;
  }

 private:
  alignas(nlmsghdr) ByteArray<kMaxRequest> buffer_{};
};

template <class Fixed>
ByteView attributes_of(const nlmsghdr& message) {
  const auto* payload = static_cast<const std::uint8_t*>(mnl_nlmsg_get_payload(&message));
  return ByteView{payload, mnl_nlmsg_get_payload_len(&message)}.subspan(sizeof(Fixed));
}

// The attribute's payload; empty if there is none.
ByteView find_attribute(ByteView attributes, std::uint16_t type) {
  ByteView found;
  auto search = [&](const nlattr* attribute) {
    if (mnl_attr_get_type(attribute) != type) return;
    found = {static_cast<const std::uint8_t*>(mnl_attr_get_payload(attribute)),
             mnl_attr_get_payload_len(attribute)};
  };
  const mnl_attr_cb_t forward = [](const nlattr* attribute, void* callback) {
    (*static_cast<decltype(search)*>(callback))(attribute);
    return MNL_CB_OK;
  };
  if (!attributes.empty()) mnl_attr_parse_payload(attributes.data(), attributes.size(), forward, &search);
  return found;
}

// Netlink's integers are in the machine's own byte order.
std::optional<int> integer_at(ByteView payload, std::size_t index) {
  int value = 0;
  if (payload.size() < (index + 1) * sizeof value) return std::nullopt;
  std::memcpy(&value, &payload[index * sizeof value], sizeof value);
  return value;
}

std::uint8_t family_of(const IpAddress& address) { return address.is_v4() ? AF_INET : AF_INET6; }

void suppress_link_local_address(int interface) {
  Request request{RTM_SETLINK, 0, ifinfomsg{.ifi_index = interface}};
  nlattr* families = mnl_attr_nest_start(request.header(), IFLA_AF_SPEC);
  nlattr* ipv6 = mnl_attr_nest_start(request.header(), AF_INET6);
  mnl_attr_put_u8(request.header(), IFLA_INET6_ADDR_GEN_MODE, IN6_ADDR_GEN_MODE_NONE);
  mnl_attr_nest_end(request.header(), ipv6);
  mnl_attr_nest_end(request.header(), families);
  const int error = request.ask();
  if (error != EAFNOSUPPORT) check(error, "configure the interface");
}

int change_address(std::uint16_t type, unsigned flags, int interface, const IpAddress& address) {
  Request request{type, flags,
                  ifaddrmsg{.ifa_family = family_of(address),
                            .ifa_prefixlen = static_cast<std::uint8_t>(address.octets().size() * 8),
                            .ifa_flags = static_cast<std::uint8_t>(address.is_v4() ? 0 : IFA_F_NODAD),
                            .ifa_index = static_cast<std::uint32_t>(interface)}};
  request.put(IFA_LOCAL, address);
  return request.ask();
}

bool is_delivered_locally(const IpAddress& ipv6) {
  Request request{RTM_GETROUTE, 0, rtmsg{.rtm_family = AF_INET6, .rtm_dst_len = 128}};
  request.put(RTA_DST, ipv6);
  bool local = false;
  request.ask([&](const nlmsghdr& route) {
    local = static_cast<const rtmsg*>(mnl_nlmsg_get_payload(&route))->rtm_type == RTN_LOCAL;
  });
  return local;
}

Request route_request(std::uint16_t type, unsigned flags, int interface, const IpPrefix& destination) {
  Request request{type, flags,
                  rtmsg{.rtm_family = family_of(destination.address),
                        .rtm_dst_len = static_cast<std::uint8_t>(destination.length),
                        .rtm_table = RT_TABLE_MAIN,
                        .rtm_protocol = RTPROT_STATIC,
                        .rtm_scope = RT_SCOPE_LINK,
                        .rtm_type = RTN_UNICAST}};
  request.put(RTA_DST, destination.address);
  request.put(RTA_OIF, static_cast<std::uint32_t>(interface));
  return request;
}

void put_metrics(Request& request, const RouteMetrics& metrics, const std::string& congestion_control) {
  const auto put_if_set = [&](std::uint16_t type, std::uint32_t value) {
    if (value != 0) request.put(type, value);
  };
  const auto timeout = std::chrono::ceil<std::chrono::milliseconds>(metrics.min_retransmit_timeout);
  nlattr* nest = mnl_attr_nest_start(request.header(), RTA_METRICS);
  put_if_set(RTAX_ADVMSS, metrics.advertised_mss);
  put_if_set(RTAX_INITCWND, metrics.initial_congestion_window);
  put_if_set(RTAX_INITRWND, metrics.initial_receive_window);
  if (timeout > 0ms) {
    request.put(RTAX_RTO_MIN, static_cast<std::uint32_t>(timeout.count()));
    request.put(RTAX_LOCK, 1U << RTAX_RTO_MIN);  // TCP ignores this metric unless it is locked.
  }
  if (!congestion_control.empty() && congestion_control.size() <= kMaxAlgorithmName) {
    mnl_attr_put_strz(request.header(), RTAX_CC_ALGO, congestion_control.c_str());
  }
  mnl_attr_nest_end(request.header(), nest);
}

}  // namespace

void bring_up(int interface, unsigned mtu, unsigned queue_length) {
  // The MTU goes first, as it decides whether the interface has IPv6 settings at all.
  Request sizes{RTM_SETLINK, 0, ifinfomsg{.ifi_index = interface}};
  sizes.put(IFLA_MTU, mtu);
  sizes.put(IFLA_TXQLEN, queue_length);
  check(sizes.ask(), fmt::format("set the interface's MTU to {}", mtu));
  suppress_link_local_address(interface);
  // Without the multicast flag, discovery daemons do not announce the machine's name here.
  const ifinfomsg up{.ifi_index = interface, .ifi_flags = IFF_UP, .ifi_change = IFF_UP | IFF_MULTICAST};
  check(Request{RTM_SETLINK, 0, up}.ask(), "bring the interface up");
}

bool ipv6_enabled(int interface) {
  bool enabled = false;
  const int error = Request{RTM_GETLINK, 0, ifinfomsg{.ifi_index = interface}}.ask([&](const nlmsghdr& link) {
    const ByteView families = find_attribute(attributes_of<ifinfomsg>(link), IFLA_AF_SPEC);
    const ByteView settings = find_attribute(find_attribute(families, AF_INET6), IFLA_INET6_CONF);
    enabled = integer_at(settings, DEVCONF_DISABLE_IPV6) == 0;
  });
  check(error, "read the interface's settings");
  return enabled;
}

void add_address(int interface, const IpAddress& address) {
  check(change_address(RTM_NEWADDR, NLM_F_CREATE | NLM_F_REPLACE, interface, address),
        "add the address " + address.to_string());
  // Even without duplicate detection, a kernel worker finishes the job; until then packets to it are lost.
  for (int i = 0; i < kLocalRouteTries && !address.is_v4() && !is_delivered_locally(address); ++i) {
    std::this_thread::sleep_for(1ms);
  }
}

void remove_address(int interface, const IpAddress& address) {
  const int error = change_address(RTM_DELADDR, 0, interface, address);
  if (error != EADDRNOTAVAIL) check(error, "remove the address " + address.to_string());
}

void set_route(int interface, const InterfaceRoute& route) {
  const auto attempt = [&](const std::string& congestion_control) {
    Request request = route_request(RTM_NEWROUTE, NLM_F_CREATE | NLM_F_REPLACE, interface, route.destination);
    if (route.source) request.put(RTA_PREFSRC, *route.source);
    put_metrics(request, route.metrics, congestion_control);
    return request.ask();
  };
  int error = attempt(route.metrics.congestion_control);
  if (error == EINVAL) error = attempt("");
  check(error, "add a route to " + route.destination.to_string());
}

void remove_route(int interface, const IpPrefix& destination) {
  const int error = route_request(RTM_DELROUTE, 0, interface, destination).ask();
  if (error != ESRCH) check(error, "remove the route to " + destination.to_string());
}

std::vector<IpPrefix> local_routes(int except_interface) {
  std::vector<IpPrefix> routes;
  const auto collect = [&](const nlmsghdr& message) {
    const auto& route = *static_cast<const rtmsg*>(mnl_nlmsg_get_payload(&message));
    const ByteView attributes = attributes_of<rtmsg>(message);
    if (route.rtm_dst_len <= 1 || (route.rtm_type != RTN_UNICAST && route.rtm_type != RTN_LOCAL)) return;
    if ((route.rtm_flags & RTM_F_CLONED) != 0) return;
    if (integer_at(find_attribute(attributes, RTA_OIF), 0) == except_interface) return;
    routes.push_back({IpAddress::v4(Reader{find_attribute(attributes, RTA_DST)}.u32()), route.rtm_dst_len});
  };
  // EINTR says that the tables changed during the dump.
  int error = EINTR;
  for (int attempt = 0; attempt < 8 && error == EINTR; ++attempt) {
    routes.clear();
    error = Request{RTM_GETROUTE, NLM_F_DUMP, rtmsg{.rtm_family = AF_INET}}.ask(collect);
  }
  check(error, "list the routes");
  std::sort(routes.begin(), routes.end());
  routes.erase(std::unique(routes.begin(), routes.end()), routes.end());
  return routes;
}

RouteWatch::RouteWatch(EventLoop& loop, std::function<void()> on_change)
    : socket_{open_netlink(RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR | RTMGRP_IPV4_ROUTE |
                           RTMGRP_IPV6_ROUTE)},
      watch_{loop, socket_.get(), [fd = socket_.get(), on_change = std::move(on_change)](bool, bool) {
               // What a notice says does not matter, and neither does an overrun: something changed.
               for (int i = 0; i < kNoticesPerTurn; ++i) {
                 if (recv(fd, nullptr, 0, MSG_DONTWAIT) < 0 && errno != ENOBUFS) break;
               }
               on_change();
             }} {
  watch_.want(true, false);
}

}  // namespace spindrift
