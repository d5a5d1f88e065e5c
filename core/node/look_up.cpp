#include "core/node/look_up.hpp"

#include <algorithm>

#include "core/records/ranking.hpp"

namespace spindrift {
namespace {

constexpr Duration kAnswerPatience = 1500ms;
constexpr Duration kLongest = 30s;
constexpr unsigned kMostPayments = 4;
// A liar could go on naming prices, and keep the honest from being asked again.
constexpr Duration kLongestPayment = 10s;

}  // namespace

LookUp::LookUp(Instant now, Overlay& overlay, std::shared_ptr<Tree> tree, LookUpRequest::Subject subject,
               std::string_view ranked_by, Examine examine)
    : overlay_{overlay},
      tree_{std::move(tree)},
      subject_{std::move(subject)},
      examine_{std::move(examine)},
      ends_at_{now + kLongest} {
  const Network& network = overlay.network();
  const Ranking ranking = rank_authorities(network, bytes_of(ranked_by));
  needed_deniers_ = network.blocking_minority();
  const auto stocked = std::span{ranking}.first(network.witnesses());
  for (const auto& machines : stocked) machines_.push_back(machines.front());
  for (const auto& machines : stocked)
    machines_.insert(machines_.end(), machines.begin() + 1, machines.end());
  stocked_machines_ = machines_.size();
  for (const auto& machines : std::span{ranking}.subspan(stocked.size()))
    machines_.insert(machines_.end(), machines.begin(), machines.end());
  while (questions_.size() < stocked.size()) ask_next(now);
}

bool LookUp::may_ask_more() const {
  return !denied() && next_machine() < (found() ? stocked_machines_ : machines_.size());
}

// An authority that has given tails is asked no more, but the others are: they may have been a liar's.
std::size_t LookUp::next_machine() const {
  std::size_t index = asked_machines_;
  while (index < machines_.size() && suppliers_.contains(machines_[index].signer())) ++index;
  return index;
}

void LookUp::ask_next(Instant now) {
  asked_machines_ = next_machine() + 1;
  const Authority& machine = machines_[asked_machines_ - 1];
  ask(now, questions_.emplace_back(Question{overlay_.open_directory(tree_, machine)}), 0);
  next_question_ = now + kAnswerPatience;
}

void LookUp::ask(Instant now, Question& question, std::uint64_t solution) {
  question.session->ask(now, LookUpRequest{subject_, solution},
                        [this, &question](Instant at, const Reply& reply) { on_reply(at, question, reply); });
}

void LookUp::on_reply(Instant now, Question& question, const Reply& reply) {
  const Authority& authority = question.session->authority();
  if (reply.status == Status::kNotFound) deniers_.insert(authority.signer());
  const Finding finding = reply.status == Status::kOk ? examine_(now, authority, reply) : Finding::kNothing;
  best_ = std::max(best_, finding);
  if (finding == Finding::kTails) suppliers_.insert(authority.signer());
  if (finding != Finding::kNothing)
    pays_until_ =
        std::min(pays_until_, now + (finding == Finding::kTails ? kLongestPayment / 3 : kLongestPayment));
  if (finding == Finding::kLease && reply.price > 0 && ++question.payments <= kMostPayments) {
    // A little more, since the price may rise meanwhile.
    question.puzzle.emplace(look_up_puzzle(question.session->binding()), reply.price + 1U);
    return;
  }
  question.settled = true;
  // The first tails may be a liar's dead ones, so the others get a moment more. And an authority that is away
  // must not hold up the next try at one that had none.
  if (finding != Finding::kNothing) ends_at_ = std::min(ends_at_, now + kAnswerPatience);
}

Instant LookUp::poll(Instant now, Question& question) {
  if (question.settled) return kNever;
  if (question.puzzle) {
    if (const std::optional<std::uint64_t> solution = question.puzzle->work()) {
      question.puzzle.reset();
      ask(now, question, *solution);
    }
  }
  const Instant next = question.session->poll(now);
  question.settled = question.settled || question.session->failed();
  if (question.settled) question.session->close(now);
  return question.puzzle ? std::min(next, now + Puzzle::kPause) : next;
}

Instant LookUp::poll(Instant now) {
  if (over_) return kNever;
  Instant next = kNever;
  for (Question& question : questions_) next = std::min(next, poll(now, question));
  const bool all_settled = std::ranges::all_of(questions_, &Question::settled);
  if (may_ask_more() && (all_settled || now >= next_question_)) {
    ask_next(now);
    if (found()) ends_at_ = now + kAnswerPatience;
    return now;
  }
  const auto paying = [](const Question& question) { return !question.settled && question.payments > 0; };
  const Instant end = std::ranges::any_of(questions_, paying) ? pays_until_ : ends_at_;
  over_ = all_settled || denied() || now >= end;
  if (!over_) return std::min({next, end, may_ask_more() ? next_question_ : kNever});
  for (const Question& question : questions_) question.session->close(now);
  if (!found() && !denied()) overlay_.on_directory_failure(now);
  return kNever;
}

}  // namespace spindrift
