#pragma once

#include "relay/port/ether/frames.hpp"

// The messages of ARP (RFC 826), of neighbour discovery (RFC 4861), and of ping.
namespace spindrift::ether {

// What the two protocols have in common.
struct Discovery {
  bool asks = false;
  IpAddress wanted{};        // By one that asks.
  IpAddress sender{};        // All zeros from a machine that is testing whether `wanted` is free.
  std::optional<Mac> mac{};  // The sender's.
  bool overrides = true;     // Whether it may replace another that is known.
};

std::optional<Discovery> read_arp(ByteView bytes);
// These three take ICMP whose checksum has been checked.
std::optional<Discovery> read_neighbour_message(const IpView& packet);
bool is_ping(const IpView& packet);
Bytes ping_answer(const Site& site, const Mac& to, const IpView& ping);

Bytes question_for(const Site& site, const IpAddress& wanted);
Bytes answer_to(const Site& site, const Mac& to, const Discovery& question);
// Asks switches that listen to MLD (RFC 3810) for the questions about the site's IPv6 address.
Bytes listener_report(const Site& site);

}  // namespace spindrift::ether
