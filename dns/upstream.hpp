#pragma once

#include <map>

#include "core/runtime/event_loop.hpp"
#include "dns/message.hpp"
#include "dns/system_resolvers.hpp"

struct ares_channeldata;

namespace spindrift {

// Reads the system's settings and sends nothing. Empty if they cannot be read.
SystemResolvers read_system_resolvers();

// Whether a query sent to `server` would arrive at a socket that is bound to `listen`.
bool reaches_listener(const Endpoint& server, const Endpoint& listen);

// Asks ordinary resolvers through c-ares, which retries, fails over, and turns to TCP for long replies.
class DnsUpstream {
 public:
  // Called exactly once, at the latest by the destructor. The reply is unchecked, and empty on failure.
  using Done = std::function<void(ByteView reply)>;

  // Either every query has EDNS or none has: c-ares takes it as a property of the channel, and on FORMERR
  // cuts the record off a query without looking. There must be a server.
  DnsUpstream(EventLoop& loop, const std::vector<Endpoint>& servers, std::chrono::milliseconds timeout,
              bool edns);
  DnsUpstream(const DnsUpstream&) = delete;
  DnsUpstream& operator=(const DnsUpstream&) = delete;

  // Sends the question under a fresh id.
  void ask(DnsQuery query, Done done);

 private:
  void watch(int fd, bool read, bool write);
  void process(int readable_fd, int writable_fd);
  void schedule();

  EventLoop& loop_;
  Timer timer_;
  std::map<int, FdWatch> watches_;
  // Last, because its destruction calls watch().
  std::unique_ptr<ares_channeldata, void (*)(ares_channeldata*)> channel_;
};

}  // namespace spindrift
