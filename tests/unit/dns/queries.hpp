#pragma once

#include <sstream>

#include "dns/message.hpp"

namespace spindrift::test {

inline DnsQuery query_for(const std::string& name, std::uint16_t type = kDnsTypeA) {
  DnsQuery query{.id = 0x1234, .flags = 0x0100, .question = {.type = type}};
  std::istringstream labels{name};
  for (std::string label; std::getline(labels, label, '.');) query.question.labels.push_back(label);
  return query;
}

inline DnsRcode rcode_of(const Bytes& reply) { return static_cast<DnsRcode>(reply.at(3) & 15U); }
inline bool is_truncated(const Bytes& reply) { return (reply.at(2) & 2U) != 0; }
inline unsigned answers_in(const Bytes& reply) { return reply.at(7); }

}  // namespace spindrift::test
