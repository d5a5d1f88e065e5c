#include "core/session/conduits.hpp"

#include "core/session/passages.hpp"

namespace spindrift {

class Passages::End final : public Conduit {
 public:
  End(std::shared_ptr<Passages> owner, PassagePtr passage)
      : owner_{std::move(owner)}, passage_{std::move(passage)} {}
  End(const End&) = delete;
  End& operator=(const End&) = delete;

  ~End() override {
    Passage& passage = *passage_;
    passage.on_ready = nullptr;
    if (!owner_->is_live(passage) || passage.state == State::kAnswered) return;
    passage.input_ended&& passage.output_ended ? owner_->forget(passage) : owner_->abandon(passage);
  }

  void answer(const ErrandAnswer& answer) override { owner_->answer(passage_, answer); }

  void on_ready(std::function<void()> callback) override {
    passage_->on_ready = callback ? std::make_shared<std::function<void()>>(std::move(callback)) : nullptr;
    if (passage_->state != State::kDeciding) owner_->tell_later(passage_);
  }

  Input read() override {
    if (!is_open() || passage_->input_ended) return {{}, passage_->input_ended};
    // A reset is told as a cut, and must not pass for an end.
    if (owner_->streams().is_reset_by_peer(passage_->id)) return {};
    Streams::Input input = owner_->streams().read(passage_->id);
    passage_->input_ended = input.ended;
    counts().received += input.bytes.size();
    if (!input.bytes.empty()) owner_->wake();
    return {std::move(input.bytes), input.ended};
  }

  [[nodiscard]] std::size_t room() const override {
    if (!is_open() || passage_->output_ended) return 0;
    const std::size_t room = owner_->streams().room(passage_->id, owner_->queue());
    if (room == 0) owner_->short_of_room_.insert(passage_->id);
    return room;
  }

  void write(Bytes bytes) override { send(std::move(bytes), false); }
  void end_output() override { send({}, true); }
  [[nodiscard]] bool is_cut() const override { return !owner_->is_live(*passage_) && passage_->cut; }

 private:
  [[nodiscard]] bool is_open() const { return owner_->is_live(*passage_) && passage_->state == State::kOpen; }
  [[nodiscard]] PayloadCounts& counts() const { return owner_->session_->context().payload; }

  void send(Bytes bytes, bool last) {
    if (!is_open() || passage_->output_ended) return;
    passage_->output_ended = last;
    counts().sent += bytes.size();
    if (!owner_->streams().write(passage_->id, std::move(bytes), last)) return owner_->cut(passage_);
    std::ignore = room();  // So that a writer who has used it all is told of more.
    owner_->wake();
  }

  std::shared_ptr<Passages> owner_;
  PassagePtr passage_;
};

std::unique_ptr<Conduit> Passages::conduit_for(const PassagePtr& passage) {
  return std::make_unique<End>(shared_from_this(), passage);
}

Conduits::Conduits(Session& session, std::function<void()> wake)
    : passages_{std::make_shared<Passages>(session, std::move(wake))} {}

Conduits::~Conduits() { passages_->close(); }

void Conduits::ask(Instant now, const Errand& errand, ErrandDone done) {
  passages_->ask(now, errand, std::move(done));
}

void Conduits::serve(ErrandHandler handler) { passages_->serve(std::move(handler)); }

Instant Conduits::poll(Instant now) {
  const std::shared_ptr<Passages> kept = passages_;  // A callback may destroy this object.
  return kept->poll(now);
}

std::size_t Conduits::size() const { return passages_->size(); }

}  // namespace spindrift
