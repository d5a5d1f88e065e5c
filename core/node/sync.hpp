#pragma once

#include "core/node/network_view.hpp"

namespace spindrift {

// One round in which a client brings its view up to date. One authority is asked for everything, and the next
// if that one fails. The others are asked for the time and for urgent changes, which a liar might leave out.
class Sync {
 public:
  using Sessions = std::vector<std::unique_ptr<DirectorySession>>;

  Sync(Instant now, Context& context, NetworkView& view, Sessions sessions);
  Sync(const Sync&) = delete;
  Sync& operator=(const Sync&) = delete;

  Instant poll(Instant now);
  void close(Instant now);

  [[nodiscard]] bool over(Instant now) const;
  [[nodiscard]] bool succeeded() const { return ends_at_ != kNever; }

 private:
  struct Source {
    std::unique_ptr<DirectorySession> session;
    unsigned tries = 0;
    bool answering = false;
  };

  Instant poll_sessions(Instant now);
  void choose_next(Instant now);
  void ask_for_all(Instant now, Source& source);
  void ask_for_missing(Instant now);
  [[nodiscard]] bool may_try(const Source& source) const;

  Context& context_;
  NetworkView& view_;
  std::vector<Source> sources_;
  WallTime since_;
  unsigned most_tries_;
  Instant next_source_at_ = kLongAgo;
  Instant keeps_order_until_;
  Instant ends_at_ = kNever;
};

}  // namespace spindrift
