#include "core/session/conduits.hpp"

#include "core/base/reader.hpp"
#include "core/base/writer.hpp"

namespace spindrift {
namespace {

// Enough for most pages to arrive as fast as the session allows.
constexpr std::uint64_t kConnectWindow = std::uint64_t{128} << 10U;
constexpr std::size_t kHeadingLength = 2;

// One stream's errand. The Conduit shares it, and so can outlive the session.
struct Passage {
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
    const std::size_t length = heading.size() < kHeadingLength ? 0 : Reader{heading}.u16();
    return kHeadingLength + length - heading.size();
  }
};
using PassagePtr = std::shared_ptr<Passage>;

}  // namespace

// Only poll() and the destructor call back. All else just takes note, so a callback may do anything.
class Conduits::Impl : public std::enable_shared_from_this<Impl> {
 public:
  using State = Passage::State;
  using Status = ErrandAnswer::Status;

  Impl(Session& session, std::function<void()> wake)
      : session_{&session}, wake_{std::move(wake)}, restarts_{session.restarts()} {}

  void ask(Instant now, const Errand& errand, ErrandDone done) {
    if (!Errand::is_host(errand.host) || errand.encode().size() > Errand::kMostBytes)
      return done({Status::kMalformed}, nullptr);
    const auto passage = std::make_shared<Passage>(Passage{.errand = errand, .done = std::move(done)});
    if (!follow_session()) return cut(passage);
    if (!send_errand(passage)) return passage->done({Status::kBusy}, nullptr);
    set_deadline(*passage, now);
    wake();
  }

  void serve(ErrandHandler handler) {
    handler_ = std::move(handler);
    streams().accept_incoming();
  }

  Instant poll(Instant now) {
    while (follow_session()) {
      const std::optional<StreamId> id = streams().next_arrival();
      if (!id) break;
      on_arrival(now, *id);
    }
    if (now >= next_deadline_) expire(now);
    std::erase_if(short_of_room_, [this](StreamId id) {
      if (streams().room(id, queue()) == 0) return false;
      to_tell_.push_back(passages_.at(id));
      return true;
    });
    tell();
    return to_tell_.empty() ? next_deadline_ : now;
  }

  void close() {
    wake_ = nullptr;
    follow_session();
    while (!passages_.empty()) cut(PassagePtr{passages_.begin()->second});
    session_ = nullptr;
    tell();
  }

  [[nodiscard]] std::size_t size() const { return passages_.size(); }

  // The rest is for a Conduit.

  bool is_live(const Passage& passage) { return follow_session() && passage.state != State::kOver; }

  void answer(const PassagePtr& passage, const ErrandAnswer& answer) {
    if (!is_live(*passage) || passage->state != State::kDeciding) return;
    const bool opens = answer.status == Status::kOk && passage->errand.kind == Errand::Kind::kConnect;
    if (!streams().write(passage->id, Writer{}.sized(kHeadingLength, answer.encode()).finish(), !opens))
      return cut(passage);
    passage->state = opens ? State::kOpen : State::kAnswered;
    if (opens) passage->deadline = kNever;
    opens ? tell_later(passage) : drain(passage);
    wake();
  }

  Conduit::Input read(Passage& passage) {
    if (!is_live(passage) || passage.input_ended) return {{}, passage.input_ended};
    if (passage.state != State::kOpen || streams().is_reset_by_peer(passage.id)) return {};
    Streams::Input input = streams().read(passage.id);
    passage.input_ended = input.ended;
    if (!input.bytes.empty()) wake();
    return {std::move(input.bytes), input.ended};
  }

  std::size_t room(const Passage& passage) {
    if (!is_live(passage) || passage.state != State::kOpen || passage.output_ended) return 0;
    const std::size_t room = streams().room(passage.id, queue());
    if (room == 0) short_of_room_.insert(passage.id);
    return room;
  }

  void write(const PassagePtr& passage, Bytes bytes, bool last) {
    if (!is_live(*passage) || passage->state != State::kOpen || passage->output_ended) return;
    passage->output_ended = last;
    if (!streams().write(passage->id, std::move(bytes), last)) return cut(passage);
    room(*passage);
    wake();
  }

  void tell_later(const PassagePtr& passage) {
    to_tell_.push_back(passage);
    wake();
  }

  void release(Passage& passage) {
    passage.on_ready = nullptr;
    if (!is_live(passage) || passage.state == State::kAnswered) return;
    passage.input_ended&& passage.output_ended ? forget(passage) : abandon(passage);
  }

 private:
  Streams& streams() { return session_->transport().streams(); }
  // The other half of a useful window is for what has been sent.
  [[nodiscard]] std::size_t queue() const { return session_->transport().useful_window() / 2; }
  void wake() const {
    if (wake_) wake_();
  }

  // Returns false if the session is over.
  bool follow_session() {
    if (session_ == nullptr) return false;
    const bool closed = session_->transport().closed();
    if (std::exchange(restarts_, session_->restarts()) == session_->restarts() && !closed) return true;
    short_of_room_.clear();
    if (handler_) streams().accept_incoming();
    for (const auto& [id, passage] : std::exchange(passages_, {})) {
      // No byte of a connection is sent before the answer, so asking twice is harmless.
      if (!closed && passage->state == State::kAsking && send_errand(passage)) continue;
      passage->state = State::kOver;
      cut(passage);
    }
    return !closed;
  }

  bool send_errand(const PassagePtr& passage) {
    const bool connects = passage->errand.kind == Errand::Kind::kConnect;
    const std::optional<StreamId> id = streams().open(connects ? kConnectWindow : Streams::kFirstCredit);
    if (!id) return false;
    if (!streams().write(*id, Writer{}.sized(kHeadingLength, passage->errand.encode()).finish(), !connects)) {
      streams().reset(*id);
      return false;
    }
    passage->id = *id;
    passage->heading.clear();
    passages_.emplace(*id, passage);
    return true;
  }

  void on_arrival(Instant now, StreamId id) {
    const auto found = passages_.find(id);
    PassagePtr passage = found != passages_.end() ? found->second : nullptr;
    if (streams().is_reset_by_peer(id)) {
      streams().read(id);
      if (passage) cut(passage);
      return;
    }
    if (!passage) {
      passage = std::make_shared<Passage>(Passage{State::kHearing, id});
      passages_.emplace(id, passage);
      set_deadline(*passage, now);
    }
    if (passage->state == State::kOpen) return to_tell_.push_back(passage);
    if (passage->state == State::kAnswered) return drain(passage);
    if (passage->state == State::kDeciding || !read_heading(passage)) return;
    const Bytes heading = std::exchange(passage->heading, {});
    const ByteView body = ByteView{heading}.subspan(kHeadingLength);
    passage->state == State::kAsking ? on_answer(passage, body) : on_errand(passage, body);
  }

  // Returns true once it is whole.
  bool read_heading(const PassagePtr& passage) {
    while (passage->heading_lacks() > 0) {
      const bool too_long =
          passage->state == State::kHearing && passage->heading_lacks() > Errand::kMostBytes;
      if (passage->input_ended || too_long) {
        cut(passage);
        return false;
      }
      const Streams::Input input = streams().read(passage->id, passage->heading_lacks());
      passage->input_ended = input.ended;
      if (input.bytes.empty() && !input.ended) return false;
      append(passage->heading, input.bytes);
    }
    return true;
  }

  void on_errand(const PassagePtr& passage, ByteView body);
  void on_answer(const PassagePtr& passage, ByteView body);

  void drain(const PassagePtr& passage) {
    while (!passage->input_ended) {
      const Streams::Input input = streams().read(passage->id);
      passage->input_ended = input.ended;
      if (input.bytes.empty() && !input.ended) return;
    }
    forget(*passage);
  }

  void set_deadline(Passage& passage, Instant now) {
    passage.deadline = now + kPatience;
    next_deadline_ = std::min(next_deadline_, passage.deadline);
  }

  void expire(Instant now) {
    next_deadline_ = kNever;
    std::vector<PassagePtr> late;
    for (const auto& [id, passage] : passages_) {
      if (passage->deadline <= now) {
        late.push_back(passage);
      } else {
        next_deadline_ = std::min(next_deadline_, passage->deadline);
      }
    }
    for (const PassagePtr& passage : late) {
      if (passage->state == State::kOver) continue;
      cut(passage);
      if (passage->done) std::exchange(passage->done, nullptr)({Status::kTimedOut}, nullptr);
    }
  }

  void forget(Passage& passage) {
    passage.state = State::kOver;
    short_of_room_.erase(passage.id);
    passages_.erase(passage.id);
  }

  void abandon(Passage& passage) {
    streams().reset(passage.id);
    forget(passage);
    wake();
  }

  void cut(const PassagePtr& passage) {
    if (is_listed(*passage)) abandon(*passage);
    passage->state = State::kOver;
    passage->cut = true;
    tell_later(passage);
  }

  [[nodiscard]] bool is_listed(const Passage& passage) const {
    const auto found = passages_.find(passage.id);
    return found != passages_.end() && found->second.get() == &passage;
  }

  void tell() {
    for (const PassagePtr& passage : std::exchange(to_tell_, {})) {
      if (passage->done) {
        std::exchange(passage->done, nullptr)({Status::kCut}, nullptr);
      } else if (const auto on_ready = passage->on_ready) {
        (*on_ready)();
      }
    }
  }

  Session* session_;  // Null once the Conduits are gone.
  std::function<void()> wake_;
  ErrandHandler handler_;
  unsigned restarts_;
  std::map<StreamId, PassagePtr> passages_;
  std::set<StreamId> short_of_room_;
  std::vector<PassagePtr> to_tell_;
  Instant next_deadline_ = kNever;
};

class Conduits::End final : public Conduit {
 public:
  End(std::shared_ptr<Impl> owner, PassagePtr passage)
      : owner_{std::move(owner)}, passage_{std::move(passage)} {}
  ~End() override { owner_->release(*passage_); }
  End(const End&) = delete;
  End& operator=(const End&) = delete;

  void answer(const ErrandAnswer& answer) override { owner_->answer(passage_, answer); }
  void on_ready(std::function<void()> callback) override {
    passage_->on_ready = callback ? std::make_shared<std::function<void()>>(std::move(callback)) : nullptr;
    if (passage_->state != Passage::State::kDeciding) owner_->tell_later(passage_);
  }
  Input read() override { return owner_->read(*passage_); }
  [[nodiscard]] std::size_t room() const override { return owner_->room(*passage_); }
  void write(Bytes bytes) override { owner_->write(passage_, std::move(bytes), false); }
  void end_output() override { owner_->write(passage_, {}, true); }
  [[nodiscard]] bool is_cut() const override { return !owner_->is_live(*passage_) && passage_->cut; }

 private:
  std::shared_ptr<Impl> owner_;
  PassagePtr passage_;
};

void Conduits::Impl::on_errand(const PassagePtr& passage, ByteView body) {
  passage->state = State::kDeciding;
  const std::optional<Errand> errand = Errand::parse(body);
  if (!errand || !handler_) return answer(passage, {Status::kMalformed});
  passage->errand.kind = errand->kind;
  handler_(*errand, std::make_unique<End>(shared_from_this(), passage));
}

void Conduits::Impl::on_answer(const PassagePtr& passage, ByteView body) {
  std::optional<ErrandAnswer> answer = ErrandAnswer::parse(body);
  if (!answer) return cut(passage);
  const bool connects = passage->errand.kind == Errand::Kind::kConnect;
  std::unique_ptr<Conduit> conduit;
  if (connects && answer->status == Status::kOk) {
    passage->state = State::kOpen;
    passage->deadline = kNever;
    conduit = std::make_unique<End>(shared_from_this(), passage);
  } else {
    !connects && passage->input_ended ? forget(*passage) : abandon(*passage);
  }
  std::exchange(passage->done, nullptr)(*std::move(answer), std::move(conduit));
}

Conduits::Conduits(Session& session, std::function<void()> wake)
    : impl_{std::make_shared<Impl>(session, std::move(wake))} {}

Conduits::~Conduits() { impl_->close(); }

void Conduits::ask(Instant now, const Errand& errand, ErrandDone done) {
  impl_->ask(now, errand, std::move(done));
}

void Conduits::serve(ErrandHandler handler) { impl_->serve(std::move(handler)); }

Instant Conduits::poll(Instant now) {
  const std::shared_ptr<Impl> kept = impl_;  // A callback may destroy this object.
  return kept->poll(now);
}

std::size_t Conduits::size() const { return impl_->size(); }

}  // namespace spindrift
