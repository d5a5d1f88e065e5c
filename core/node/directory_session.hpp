#pragma once

#include <list>

#include "core/path/route.hpp"
#include "core/records/network.hpp"
#include "core/session/session.hpp"

namespace spindrift {

// A session with one authority's directory, and the requests that are open on it.
class DirectorySession {
 public:
  // Called once the session is up, since some requests sign its binding.
  using Compose = std::function<Request(Instant, const SessionBinding&)>;
  // Runs inside poll(). It may ask again, but must not destroy the session.
  using OnReply = std::function<void(Instant, const Reply&)>;

  DirectorySession(Context& context, std::unique_ptr<Route> route, const Authority& authority);
  DirectorySession(const DirectorySession&) = delete;
  DirectorySession& operator=(const DirectorySession&) = delete;

  // `may_wait` is for a request that the directory holds until it has news.
  void ask(Instant now, Compose compose, OnReply on_reply, bool may_wait = false);
  void ask(Instant now, Request request, OnReply on_reply);
  // Lets the latest request overtake those that wait for a stream.
  void hurry_latest() { exchanges_.splice(exchanges_.begin(), exchanges_, std::prev(exchanges_.end())); }
  // For when another machine of the authority could be asked instead.
  void expect_prompt_answer(Instant now) { opens_by_ = now + 2500ms; }
  // Is shown every reply first.
  void watch(OnReply watcher) { watcher_ = std::move(watcher); }
  Instant poll(Instant now);
  void close(Instant now) { session_.transport().close(now); }

  // After a failure no further reply comes.
  [[nodiscard]] bool failed() const { return failed_; }
  [[nodiscard]] bool established() const { return session_.established(); }
  [[nodiscard]] const SessionBinding& binding() const { return session_.binding(); }
  [[nodiscard]] bool idle() const { return exchanges_.empty(); }
  [[nodiscard]] const Authority& authority() const { return authority_; }

 private:
  struct Exchange {
    Compose compose;
    OnReply on_reply;
    Instant deadline;
    std::optional<StreamId> stream{};
    Bytes reply{};
  };

  void read_replies(Instant now);
  void write_requests(Instant now);

  Context& context_;
  Authority authority_;
  std::unique_ptr<Route> route_;
  Session session_;
  std::list<Exchange> exchanges_;
  OnReply watcher_;
  Instant opens_by_ = kNever;
  bool failed_ = false;
};

}  // namespace spindrift
