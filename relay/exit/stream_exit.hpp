#pragma once

#include "core/base/token_bucket.hpp"
#include "relay/exit/dialler.hpp"
#include "relay/exit/exit_meter.hpp"

namespace spindrift {

// An exit at the application level: it opens ordinary sockets and asks resolvers for its clients.
class StreamExit {
 public:
  // A session has at most Streams::kMostOpen.
  static constexpr std::size_t kMostErrands = 16'384;

  struct Counts {
    std::uint64_t connected = 0;
    std::uint64_t resolved = 0;
    std::uint64_t prohibited = 0;
    std::uint64_t failed = 0;
    std::uint64_t busy = 0;
  };

  // The destinations and the meter must outlive it.
  StreamExit(EventLoop& loop, const Destinations& destinations, ExitMeter& meter)
      : loop_{loop}, destinations_{destinations}, meter_{meter}, resolver_{loop} {}

  // For kConnect and kResolve.
  void run(Instant now, SessionId client, const Errand& errand, std::unique_ptr<Conduit> conduit);
  void on_left(SessionId client);
  // Resets the connections that the destinations no longer allow.
  void enforce();

  [[nodiscard]] ExitResolver& resolver() { return resolver_; }
  [[nodiscard]] const ExitResolver& resolver() const { return resolver_; }
  [[nodiscard]] std::size_t connections() const;
  [[nodiscard]] const Counts& counts() const { return counts_; }

 private:
  using JobId = std::pair<SessionId, std::uint64_t>;
  struct Job {
    std::unique_ptr<Conduit> conduit;  // Until the splice takes it.
    std::optional<Dialler> dialler;
    std::optional<Splice> splice;
    Endpoint target;
  };

  void resolve(const JobId& id, ByteView message);
  void on_dialled(const JobId& id, ErrandAnswer::Status status, FileDescriptor socket,
                  const Endpoint& target);
  void conclude(const JobId& id, const ErrandAnswer& answer);

  EventLoop& loop_;
  const Destinations& destinations_;
  ExitMeter& meter_;
  std::map<SessionId, TokenBucket> allowances_;
  std::map<JobId, Job> jobs_;
  std::uint64_t next_job_ = 0;
  Counts counts_;
  ExitResolver resolver_;  // Last, because its destruction concludes jobs.
};

}  // namespace spindrift
