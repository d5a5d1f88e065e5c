#pragma once

#include <deque>
#include <list>

#include "core/runtime/daemon/connector.hpp"
#include "relay/exit/destinations.hpp"
#include "relay/exit/exit_resolver.hpp"

namespace spindrift {

// Opens one TCP connection for a client: resolves the name, judges each address, and races those that pass,
// in the manner of RFC 8305. Destroying it gives up.
class Dialler {
 public:
  using Status = ErrandAnswer::Status;
  // The socket is empty unless the status is kOk.
  using Done = std::function<void(Status, FileDescriptor, Endpoint)>;

  struct Means {
    EventLoop& loop;
    ExitResolver& resolver;
    const Destinations& destinations;
  };

  // `done` runs once, never inside the constructor, and may destroy the dialler.
  Dialler(const Means& means, SessionId client, const Errand& errand, Done done);
  Dialler(const Dialler&) = delete;
  Dialler& operator=(const Dialler&) = delete;

 private:
  void look_up(SessionId client, DnsQuestion question);
  void on_found(const ExitResolver::Result& result);
  void consider(const IpAddress& address, std::deque<IpAddress>& line);
  void note(Status failure);
  void step();
  void attempt(const Endpoint& target);
  void finish(Status status, FileDescriptor socket = {}, Endpoint target = {});

  Means means_;
  std::uint16_t port_;
  Done done_;
  std::shared_ptr<Dialler*> self_ = std::make_shared<Dialler*>(this);  // Look-ups may outlive it.
  unsigned look_ups_ = 0;
  std::array<std::deque<IpAddress>, 2> untried_;  // IPv6, then IPv4.
  unsigned turn_ = 0;
  std::list<Connector> attempts_;
  std::size_t failed_attempts_ = 0;
  Status failure_ = Status::kNoSuchName;
  Timer next_step_;
  Timer give_up_;
};

}  // namespace spindrift
