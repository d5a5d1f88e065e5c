#include "core/session/passages.hpp"

#include "core/base/writer.hpp"

namespace spindrift {
namespace {
// Enough for most pages to arrive as fast as the session allows.
constexpr std::uint64_t kConnectWindow = std::uint64_t{128} << 10U;
}  // namespace

void Passages::ask(Instant now, const Errand& errand, ErrandDone done) {
  if (!Errand::is_host(errand.host) || errand.encode().size() > Errand::kMostBytes)
    return done({Status::kMalformed}, nullptr);
  const auto passage = std::make_shared<Passage>(Passage{.errand = errand, .done = std::move(done)});
  if (!follow_session()) return cut(passage);
  if (!send_errand(passage)) return passage->done({Status::kBusy}, nullptr);
  set_deadline(*passage, now);
  wake();
}

void Passages::serve(ErrandHandler handler) {
  handler_ = std::move(handler);
  streams().accept_incoming();
}

Instant Passages::poll(Instant now) {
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

void Passages::close() {
  wake_ = nullptr;
  follow_session();
  while (!passages_.empty()) cut(PassagePtr{passages_.begin()->second});
  session_ = nullptr;
  tell();
}

void Passages::wake() const {
  if (wake_) wake_();
}

bool Passages::follow_session() {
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

bool Passages::is_listed(const Passage& passage) const {
  const auto found = passages_.find(passage.id);
  return found != passages_.end() && found->second.get() == &passage;
}

bool Passages::send_errand(const PassagePtr& passage) {
  const bool connects = passage->errand.kind == Errand::Kind::kConnect;
  const std::optional<StreamId> id = streams().open(connects ? kConnectWindow : Streams::kFirstCredit);
  if (!id) return false;
  if (!streams().write(*id, Writer{}.sized(Passage::kLengthSize, passage->errand.encode()).finish(),
                       !connects)) {
    streams().reset(*id);
    return false;
  }
  passage->id = *id;
  passage->heading.clear();
  passages_.emplace(*id, passage);
  return true;
}

void Passages::on_arrival(Instant now, StreamId id) {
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
  const ByteView body = ByteView{heading}.subspan(Passage::kLengthSize);
  passage->state == State::kAsking ? on_answer(passage, body) : on_errand(passage, body);
}

bool Passages::read_heading(const PassagePtr& passage) {
  while (passage->heading_lacks() > 0) {
    const bool too_long = passage->state == State::kHearing && passage->heading_lacks() > Errand::kMostBytes;
    if (passage->input_ended || too_long) {
      cut(passage);
      return false;
    }
    // Part of an errand stays in the stream, where it counts against the memory budget.
    const std::size_t arrived = streams().unread(passage->id);
    if (passage->state == State::kHearing && arrived > 0 && arrived < passage->heading_lacks()) return false;
    const Streams::Input input = streams().read(passage->id, passage->heading_lacks());
    passage->input_ended = input.ended;
    if (input.bytes.empty() && !input.ended) return false;
    append(passage->heading, input.bytes);
  }
  return true;
}

void Passages::on_errand(const PassagePtr& passage, ByteView body) {
  passage->state = State::kDeciding;
  const std::optional<Errand> errand = Errand::parse(body);
  if (!errand || !handler_) return answer(passage, {Status::kMalformed});
  passage->errand.kind = errand->kind;
  handler_(*errand, conduit_for(passage));
}

void Passages::on_answer(const PassagePtr& passage, ByteView body) {
  std::optional<ErrandAnswer> answer = ErrandAnswer::parse(body);
  if (!answer) return cut(passage);
  const bool connects = passage->errand.kind == Errand::Kind::kConnect;
  std::unique_ptr<Conduit> conduit;
  if (connects && answer->status == Status::kOk) {
    passage->state = State::kOpen;
    passage->deadline = kNever;
    conduit = conduit_for(passage);
  } else {
    !connects && passage->input_ended ? forget(*passage) : abandon(*passage);
  }
  std::exchange(passage->done, nullptr)(*std::move(answer), std::move(conduit));
}

void Passages::answer(const PassagePtr& passage, const ErrandAnswer& answer) {
  if (!is_live(*passage) || passage->state != State::kDeciding) return;
  const bool opens = answer.status == Status::kOk && passage->errand.kind == Errand::Kind::kConnect;
  if (!streams().write(passage->id, Writer{}.sized(Passage::kLengthSize, answer.encode()).finish(), !opens))
    return cut(passage);
  passage->state = opens ? State::kOpen : State::kAnswered;
  if (opens) passage->deadline = kNever;
  opens ? tell_later(passage) : drain(passage);
  wake();
}

void Passages::drain(const PassagePtr& passage) {
  while (!passage->input_ended) {
    const Streams::Input input = streams().read(passage->id);
    passage->input_ended = input.ended;
    if (input.bytes.empty() && !input.ended) return;
  }
  forget(*passage);
}

void Passages::set_deadline(Passage& passage, Instant now) {
  passage.deadline = now + Conduits::kPatience;
  next_deadline_ = std::min(next_deadline_, passage.deadline);
}

void Passages::expire(Instant now) {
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

void Passages::forget(Passage& passage) {
  passage.state = State::kOver;
  short_of_room_.erase(passage.id);
  passages_.erase(passage.id);
}

void Passages::abandon(Passage& passage) {
  streams().reset(passage.id);
  forget(passage);
  wake();
}

void Passages::cut(const PassagePtr& passage) {
  if (is_listed(*passage)) abandon(*passage);
  passage->state = State::kOver;
  passage->cut = true;
  tell_later(passage);
}

void Passages::tell_later(const PassagePtr& passage) {
  to_tell_.push_back(passage);
  wake();
}

void Passages::tell() {
  for (const PassagePtr& passage : std::exchange(to_tell_, {})) {
    if (passage->done) {
      std::exchange(passage->done, nullptr)({Status::kCut}, nullptr);
    } else if (const auto on_ready = passage->on_ready) {
      (*on_ready)();
    }
  }
}

}  // namespace spindrift
