#pragma once

#include "core/base/reader.hpp"
#include "core/session/conduits.hpp"

namespace spindrift {

// One stream's errand. The Conduit shares it, and so can outlive the session.
struct Passage {
  static constexpr std::size_t kLengthSize = 2;

  enum class State : std::uint8_t {
    kAsking,    // We await the answer.
    kHearing,   // We await the errand.
    kDeciding,  // The peer awaits our answer.
    kOpen,
    kAnswered,  // For good; the stream lasts until the peer has ended it.
    kOver,
  };

  State state = State::kAsking;
  StreamId id = 0;
  Errand errand{};
  ErrandDone done{};
  Instant deadline = kNever;
  Bytes heading{};  // The errand or answer so far, with its length.
  std::shared_ptr<std::function<void()>> on_ready{};
  bool cut = false;
  bool input_ended = false;
  bool output_ended = false;

  [[nodiscard]] std::size_t heading_lacks() const {
    const std::size_t length = heading.size() < kLengthSize ? 0 : Reader{heading}.u16();
    return kLengthSize + length - heading.size();
  }
};
using PassagePtr = std::shared_ptr<Passage>;

// What Conduits and each Conduit share. Only poll() and close() call back. All else just takes note, so a
// callback may do anything.
class Passages : public std::enable_shared_from_this<Passages> {
 public:
  Passages(Session& session, std::function<void()> wake)
      : session_{&session}, wake_{std::move(wake)}, restarts_{session.restarts()} {}

  void ask(Instant now, const Errand& errand, ErrandDone done);
  void serve(ErrandHandler handler);
  Instant poll(Instant now);
  void close();
  [[nodiscard]] std::size_t size() const { return passages_.size(); }

 private:
  using State = Passage::State;
  using Status = ErrandAnswer::Status;
  class End;

  Streams& streams() { return session_->transport().streams(); }
  // The other half of a useful window is for what has been sent.
  [[nodiscard]] std::size_t queue() const { return session_->transport().useful_window() / 2; }
  void wake() const;
  // Returns false if the session is over.
  bool follow_session();
  bool is_live(const Passage& passage) { return follow_session() && passage.state != State::kOver; }
  [[nodiscard]] bool is_listed(const Passage& passage) const;

  bool send_errand(const PassagePtr& passage);
  void on_arrival(Instant now, StreamId id);
  // Returns true once it is whole.
  bool read_heading(const PassagePtr& passage);
  void on_errand(const PassagePtr& passage, ByteView body);
  void on_answer(const PassagePtr& passage, ByteView body);
  void answer(const PassagePtr& passage, const ErrandAnswer& answer);
  std::unique_ptr<Conduit> conduit_for(const PassagePtr& passage);
  void drain(const PassagePtr& passage);
  void set_deadline(Passage& passage, Instant now);
  void expire(Instant now);

  void forget(Passage& passage);
  // Also resets the stream.
  void abandon(Passage& passage);
  // Also tells whoever holds the passage.
  void cut(const PassagePtr& passage);
  void tell_later(const PassagePtr& passage);
  void tell();

  Session* session_;  // Null once the Conduits are gone.
  std::function<void()> wake_;
  ErrandHandler handler_;
  unsigned restarts_;
  std::map<StreamId, PassagePtr> passages_;
  std::set<StreamId> short_of_room_;
  std::vector<PassagePtr> to_tell_;
  Instant next_deadline_ = kNever;
};

}  // namespace spindrift
