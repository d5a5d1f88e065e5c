#pragma once

#include "core/records/puzzle.hpp"
#include "relay/directory/ledger.hpp"

namespace spindrift {

// Gives each name and address to the first key that claims it, for as long as that key renews the claim.
//
// An authority votes for one claim at a time, and signs only one that a majority has voted for. A liar can
// vote twice and so give two rivals a majority each. So before it signs, an authority locks the name and asks
// the others whether they have done the same for anyone else: of two honest ones, at least one sees the
// other's lock. Only a majority's votes count as a rival, so a liar cannot invent one.
class Leases {
 public:
  // Few enough that all their questions cross a slow link before the first times out.
  static constexpr std::size_t kMostChecks = 48;

  explicit Leases(Office& office);

  // The caller has checked that the asker holds the claim's key.
  void claim(const Lease& terms, const Document& papers, std::uint64_t solution, Ledger::Done done);
  // Keeps a lease that a majority has signed, and adds this authority's signature.
  void keep(const Lease& lease, const Document& granted, Ledger::Done done);
  Instant poll();

  [[nodiscard]] Ledger& ledger() { return ledger_; }

 private:
  struct Check {
    Lease terms;
    Bytes votes;
    Ledger::Done done;
    Instant until;
    std::set<VerifyKey> answered{};
    Status rival = Status::kOk;
  };

  Ledger::Change consider(const Lease& terms, const Bytes& votes, unsigned paid, const Ledger::Page& page);
  [[nodiscard]] Ledger::Change sign(const Lease& terms, const Bytes& votes) const;
  void check_with_peers(const Lease& terms, const Bytes& votes, Ledger::Done done);
  void on_holders(std::uint64_t number, const VerifyKey& peer, const Reply& reply);
  void conclude(const Check& check);

  Office& office_;
  Ledger ledger_;
  Price price_;
  std::map<std::uint64_t, Check> checks_;
  std::uint64_t next_check_ = 0;
};

}  // namespace spindrift
