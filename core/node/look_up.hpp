#pragma once

#include <set>

#include "core/node/overlay.hpp"
#include "core/records/puzzle.hpp"

namespace spindrift {

// One question about one service. It goes at once to the authorities that should hold the service's tails,
// and to further ones for as long as no answer can be believed.
class LookUp {
 public:
  // Checks a reply that claims to have found the service, and keeps what is good in it.
  enum class Finding : std::uint8_t { kNothing, kLease, kTails };
  using Examine = std::function<Finding(Instant, const Authority&, const Reply&)>;

  // `ranked_by` is the service's shown name, as far as the asker knows it.
  LookUp(Instant now, Overlay& overlay, std::shared_ptr<Tree> tree, LookUpRequest::Subject subject,
         std::string_view ranked_by, Examine examine);
  LookUp(const LookUp&) = delete;
  LookUp& operator=(const LookUp&) = delete;

  Instant poll(Instant now);

  [[nodiscard]] bool over() const { return over_; }
  [[nodiscard]] bool found() const { return best_ != Finding::kNothing; }
  // Enough authorities deny it that one of them is honest.
  [[nodiscard]] bool denied() const { return !found() && deniers_.size() >= needed_deniers_; }

 private:
  struct Question {
    std::unique_ptr<DirectorySession> session;
    std::optional<Puzzle> puzzle{};
    unsigned payments = 0;
    bool settled = false;
  };

  void ask_next(Instant now);
  void ask(Instant now, Question& question, std::uint64_t solution);
  Instant poll(Instant now, Question& question);
  void on_reply(Instant now, Question& question, const Reply& reply);
  [[nodiscard]] bool may_ask_more() const;
  [[nodiscard]] std::size_t next_machine() const;

  Overlay& overlay_;
  std::shared_ptr<Tree> tree_;
  LookUpRequest::Subject subject_;
  Examine examine_;
  std::vector<Authority> machines_;
  std::size_t stocked_machines_ = 0;  // Only the first so many can have tails.
  std::size_t asked_machines_ = 0;
  std::size_t needed_deniers_;
  std::list<Question> questions_;
  std::set<VerifyKey> deniers_;
  std::set<VerifyKey> suppliers_;
  Finding best_ = Finding::kNothing;
  Instant next_question_;
  Instant ends_at_;
  Instant pays_until_ = kNever;
  bool over_ = false;
};

}  // namespace spindrift
