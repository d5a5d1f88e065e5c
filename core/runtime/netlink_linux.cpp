#include "core/runtime/netlink_linux.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

#include "core/base/user_error.hpp"
#include "core/runtime/system_error.hpp"

namespace spindrift::netlink {
namespace {

constexpr std::size_t kMaxReply = 32768;
constexpr std::size_t kMaxAlgorithmName = 15;
constexpr int kNoticesPerTurn = 256;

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

std::vector<int> interfaces_of_route(ByteView attributes) {
  if (const std::optional<int> only = integer_at(find_attribute(attributes, RTA_OIF), 0)) return {*only};
  std::vector<int> interfaces;
  for (ByteView rest = find_attribute(attributes, RTA_MULTIPATH); rest.size() >= sizeof(rtnexthop);) {
    rtnexthop hop{};
    std::memcpy(&hop, rest.data(), sizeof hop);
    interfaces.push_back(hop.rtnh_ifindex);
    rest = rest.subspan(std::clamp<std::size_t>(hop.rtnh_len, sizeof hop, rest.size()));
  }
  return interfaces;
}

std::optional<Route> read_route(const nlmsghdr& message) {
  const auto& fixed = fixed_part_of<rtmsg>(message);
  if (!is_ip(fixed.rtm_family) || (fixed.rtm_flags & RTM_F_CLONED) != 0) return std::nullopt;
  const ByteView attributes = attributes_of<rtmsg>(message);
  const auto find = [&](std::uint16_t type) { return find_attribute(attributes, type); };
  const ByteView source = find(RTA_PREFSRC);
  return Route{
      .destination = {address_in(find(RTA_DST), fixed.rtm_family), fixed.rtm_dst_len},
      .table = static_cast<std::uint32_t>(integer_at(find(RTA_TABLE), 0).value_or(fixed.rtm_table)),
      .type = fixed.rtm_type,
      .protocol = fixed.rtm_protocol,
      .interfaces = interfaces_of_route(attributes),
      .source = source.empty() ? std::nullopt : std::optional{address_in(source, fixed.rtm_family)},
      .has_gateway = !find(RTA_GATEWAY).empty() || !find(RTA_VIA).empty() || !find(RTA_MULTIPATH).empty()};
}

}  // namespace

void check(int error, std::string_view action) {
  if (error == 0) return;
  const char* fix = error == EPERM ? "run as root or with CAP_NET_ADMIN"
                                   : "look for a conflict in `ip address` and `ip route`";
  throw UserError{fmt::format("cannot {}: {}; {}", action, error_text(error), fix)};
}

FileDescriptor open_socket(int protocol, unsigned groups) {
  FileDescriptor fd{socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, protocol)};
  const sockaddr_nl address{.nl_family = AF_NETLINK, .nl_groups = groups};
  if (!fd || bind(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    throw UserError{
        fmt::format("cannot open a netlink socket: {}; let this process use AF_NETLINK", error_text(errno))};
  }
  return fd;
}

void discard_notices(const FileDescriptor& socket) {
  // An overrun says the same as a notice.
  for (int i = 0; i < kNoticesPerTurn; ++i) {
    if (recv(socket.get(), nullptr, 0, MSG_DONTWAIT) < 0 && errno != ENOBUFS) break;
  }
}

int Request::ask(OnReply on_reply) {
  const FileDescriptor fd = open_socket(NETLINK_ROUTE, 0);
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

int ask_with_metrics(const Request& route, const RouteMetrics& metrics) {
  const auto attempt = [&](const std::string& congestion_control) {
    Request request = route;
    put_metrics(request, metrics, congestion_control);
    return request.ask();
  };
  const int error = attempt(metrics.congestion_control);
  return error == EINVAL ? attempt("") : error;
}

std::vector<Route> list_routes(std::uint8_t family) {
  return list<Route>({RTM_GETROUTE, NLM_F_DUMP, rtmsg{.rtm_family = family}}, "list the routes", read_route);
}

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

std::optional<int> integer_at(ByteView payload, std::size_t index) {
  int value = 0;
  if (payload.size() < (index + 1) * sizeof value) return std::nullopt;
  std::memcpy(&value, &payload[index * sizeof value], sizeof value);
  return value;
}

std::string text_in(ByteView payload) { return {payload.begin(), std::ranges::find(payload, 0)}; }

IpAddress address_in(ByteView payload, std::uint8_t family) {
  IpAddress address = family == AF_INET ? IpAddress::v4(0) : IpAddress{};
  if (payload.size() == address.octets().size()) {
    copy_bytes(payload, MutableBytes{address.bytes}.last(payload.size()));
  }
  return address;
}

}  // namespace spindrift::netlink
