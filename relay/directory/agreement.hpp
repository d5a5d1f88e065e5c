#pragma once

#include "relay/directory/office.hpp"
#include "relay/directory/relay_registry.hpp"

namespace spindrift {

// Agrees with the other authorities on one list a period.
//
// A liar could send different votes to different authorities, and so have two lists signed. So votes travel
// by Dolev and Strong's broadcast: each is passed on with one more signature, and counts only if it has as
// many as rounds have begun. With one round more than there can be liars, every honest authority ends with
// the same votes. That holds while their clocks agree, and their messages arrive, within one round.
class Agreement {
 public:
  static constexpr Duration kListLife = 3h;

  Agreement(Office& office, RelayRegistry& registry) : office_{office}, registry_{registry} {}

  // A vote, or signatures on a list, from a machine of the authority `sender`.
  Status receive(const VerifyKey& sender, ByteView bytes);
  // `voting` is whether this machine speaks for its authority now.
  Instant poll(bool voting);

 private:
  struct Period {
    // By their origins. A second one is kept only to show that its origin lied.
    std::map<VerifyKey, std::vector<RelayList>> votes;
    bool voted = false;
    bool decided = false;
    std::optional<Document> list;
    std::map<VerifyKey, Document> signatures;  // By their senders, until they can be checked.
  };

  [[nodiscard]] Duration period_length() const;
  [[nodiscard]] std::size_t rounds() const;
  [[nodiscard]] WallTime end_of_round(WallTime start, std::size_t round) const;
  Period* period_at(WallTime start);
  Status on_vote(const Document& vote);
  void vote(WallTime start, Period& period);
  void decide(WallTime start, Period& period);
  void collect_signatures(Period& period);
  void broadcast(const Document& document);

  Office& office_;
  RelayRegistry& registry_;
  std::map<WallTime, Period> periods_;  // At most the last, the present and the next.
  std::optional<WallTime> voting_since_;
};

}  // namespace spindrift
