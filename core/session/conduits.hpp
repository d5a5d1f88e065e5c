#pragma once

#include <memory>

#include "core/session/errand.hpp"
#include "core/session/session.hpp"

namespace spindrift {

// One end of a stream that carries an errand. It may outlive its session, and then reads as cut. Destroying
// it resets the stream unless both directions have ended, or it has given an answer after which nothing
// follows.
class Conduit {
 public:
  struct Input {
    Bytes bytes;
    bool ended = false;  // Nothing more will come.
  };

  virtual ~Conduit() = default;

  // For the side that was asked: once, before any write. Only kOk to a kConnect leaves the stream open.
  virtual void answer(const ErrandAnswer& answer) = 0;

  // Runs inside the session's poll when there is input, new room, or a cut. It may destroy the conduit.
  virtual void on_ready(std::function<void()> callback) = 0;
  // The next of what has arrived; call it until it gives nothing. The peer may send more only as this is
  // called, so a slow reader slows the writer.
  virtual Input read() = 0;
  // How much write() takes now.
  [[nodiscard]] virtual std::size_t room() const = 0;
  virtual void write(Bytes bytes) = 0;
  virtual void end_output() = 0;
  [[nodiscard]] virtual bool is_cut() const = 0;
};

// Called exactly once. The conduit is null unless a kConnect was answered with kOk.
using ErrandDone = std::function<void(ErrandAnswer, std::unique_ptr<Conduit>)>;
using ErrandHandler = std::function<void(const Errand&, std::unique_ptr<Conduit>)>;

class Passages;

// The errands of one session, which must outlive it. When the session ends or starts afresh, or this object
// is destroyed, they are all cut; but on a fresh start, those that have no answer yet are asked again.
class Conduits {
 public:
  // An errand that has no answer by then ends with kTimedOut.
  static constexpr Duration kPatience = 45s;

  // `wake` says that the session has something new to send, and wants a poll.
  explicit Conduits(Session& session, std::function<void()> wake = nullptr);
  ~Conduits();
  Conduits(const Conduits&) = delete;
  Conduits& operator=(const Conduits&) = delete;

  // It may be called before the session is established. `done` runs at once (kBusy, kMalformed), inside
  // poll(), or from the destructor; it may ask again, except from the destructor.
  void ask(Instant now, const Errand& errand, ErrandDone done);
  // The peer's streams are refused until this is called.
  void serve(ErrandHandler handler);
  // Call it before the session's own poll.
  Instant poll(Instant now);
  // Errands that await an answer, and conduits that are open.
  [[nodiscard]] std::size_t size() const;

 private:
  std::shared_ptr<Passages> passages_;
};

}  // namespace spindrift
