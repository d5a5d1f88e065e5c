#pragma once

#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>

#include <cstring>

#include "core/runtime/network_config.hpp"

// Asking the kernel about links, addresses, routes and rules, and changing them.
namespace spindrift::netlink {

inline constexpr unsigned kLinksAddressesAndRoutes =
    RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR | RTMGRP_IPV4_ROUTE | RTMGRP_IPV6_ROUTE;

// Throws UserError unless the error is 0.
void check(int error, std::string_view action);

// Throws UserError.
FileDescriptor open_socket(int protocol, unsigned groups);
// For a listener that only cares that something has changed.
void discard_notices(const FileDescriptor& socket);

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
  int ask(OnReply on_reply = {});

 private:
  static constexpr std::size_t kMaxSize = 512;
  alignas(nlmsghdr) ByteArray<kMaxSize> buffer_{};
};

// Completes a request for a route, and asks it.
int ask_with_metrics(const Request& route, const RouteMetrics& metrics);

// Collects the entries that `read` makes of a dump's messages.
template <class Entry>
std::vector<Entry> list(Request dump, std::string_view action,
                        const std::function<std::optional<Entry>(const nlmsghdr&)>& read) {
  constexpr int kTries = 8;
  std::vector<Entry> entries;
  int error = EINTR;  // The tables changed during the dump.
  for (int attempt = 0; attempt < kTries && error == EINTR; ++attempt) {
    entries.clear();
    error = dump.ask([&](const nlmsghdr& message) {
      if (std::optional<Entry> entry = read(message)) entries.push_back(std::move(*entry));
    });
  }
  check(error, action);
  return entries;
}

struct Route {
  IpPrefix destination;
  std::uint32_t table = 0;
  std::uint8_t type = RTN_UNICAST;
  std::uint8_t protocol = 0;
  std::vector<int> interfaces;  // Several, if it has several paths.
  std::optional<IpAddress> source;
  bool has_gateway = false;
  bool operator==(const Route&) const = default;
};

// Of every table. AF_UNSPEC gives both IP versions.
std::vector<Route> list_routes(std::uint8_t family);

template <class Fixed>
const Fixed& fixed_part_of(const nlmsghdr& message) {
  return *static_cast<const Fixed*>(mnl_nlmsg_get_payload(&message));
}

template <class Fixed>
ByteView attributes_of(const nlmsghdr& message) {
  const auto* payload = static_cast<const std::uint8_t*>(mnl_nlmsg_get_payload(&message));
  return ByteView{payload, mnl_nlmsg_get_payload_len(&message)}.subspan(sizeof(Fixed));
}

// The attribute's payload; empty if there is none.
ByteView find_attribute(ByteView attributes, std::uint16_t type);
// Netlink's integers are in the machine's own byte order.
std::optional<int> integer_at(ByteView payload, std::size_t index);
std::string text_in(ByteView payload);
// An empty payload gives the family's unspecified address.
IpAddress address_in(ByteView payload, std::uint8_t family);

inline std::uint8_t family_of(const IpAddress& address) { return address.is_v4() ? AF_INET : AF_INET6; }
inline bool is_ip(std::uint8_t family) { return family == AF_INET || family == AF_INET6; }

}  // namespace spindrift::netlink
