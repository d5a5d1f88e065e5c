#pragma once

#include <deque>

#include "client/tunnel/exit_picker.hpp"
#include "client/tunnel/stream_catcher.hpp"
#include "client/tunnel/unanswered.hpp"
#include "core/node/exit_call.hpp"
#include "core/node/gateway.hpp"

namespace spindrift {

// A persona's way to the ordinary internet: its session with an exit, and the move to another if that fails.
class Outlet {
 public:
  // Errands that wait for a first list of relays.
  static constexpr std::size_t kMostWaiting = 256;
  static constexpr Duration kLongestWait = 20s;

  enum class State : std::uint8_t {
    kOff,
    kConnecting,
    kWorking,
    kNoneListed,
    kAmbiguous,  // Several exits have the name.
    kCutOff,
    kSilent,
    kUnable,
    kNothingReturns,
  };

  // No session is opened before start(), or the first use.
  Outlet(Overlay& overlay, Gateway& gateway, StreamCatcher& catcher, bool wants_packets)
      : overlay_{overlay}, gateway_{gateway}, catcher_{catcher}, wants_packets_{wants_packets} {}
  ~Outlet() { fail_waiting(kNever); }
  Outlet(const Outlet&) = delete;
  Outlet& operator=(const Outlet&) = delete;

  void choose(Instant now, const ExitChoice& choice);
  void start() { started_ = true; }
  void send(const IpPacket& packet);
  void ask(Instant now, Errand errand, ErrandDone done);
  Instant poll(Instant now);
  void close(Instant now);

  [[nodiscard]] State state() const { return state_; }
  [[nodiscard]] const ExitChoice& choice() const { return picker_.choice(); }
  // Null while there is no exit.
  [[nodiscard]] const ExitCall* call() const { return line_ ? &line_->call : nullptr; }
  [[nodiscard]] bool has_errands() const;

 private:
  struct Line {
    Line(Instant now, Outlet& outlet, const Relay& exit, std::shared_ptr<Tree> tree);

    FlowTable flows = FlowTable::to_exit();
    Unanswered packets;
    Unanswered errands;
    Instant opened;
    unsigned restarts = 0;
    ExitCall call;
  };
  struct Waiting {
    Errand errand;
    ErrandDone done;
    Instant since;
  };

  void open_line(Instant now);
  void review(Instant now);
  void review_line(Instant now);
  void set_line_aside(Instant now);
  Line& line_for(const IpPacket& packet);
  Instant poll_line(Instant now, Line& line);
  void end(Instant now, std::unique_ptr<Line>& line);
  void fail_waiting(Instant before);
  [[nodiscard]] State state_of_line(Instant now) const;

  Overlay& overlay_;
  Gateway& gateway_;
  StreamCatcher& catcher_;
  bool wants_packets_;
  bool started_ = false;
  ExitPicker picker_{{}, false};
  State state_ = State::kOff;
  // An exit can force a new session at will, and must not get new outers by it.
  std::map<VerifyKey, std::shared_ptr<Tree>> trees_;
  std::deque<Waiting> waiting_;
  Instant next_review_ = kLongAgo;
  Instant next_move_on_doubt_ = kLongAgo;
  Instant next_move_for_more_ = kLongAgo;
  std::unique_ptr<Line> line_;
  // Left without having failed, so they keep their open connections. No more than a sample holds.
  std::vector<std::unique_ptr<Line>> former_;
};

}  // namespace spindrift
