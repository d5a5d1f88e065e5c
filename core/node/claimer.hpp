#pragma once

#include <set>

#include "core/node/overlay.hpp"
#include "core/records/puzzle.hpp"

namespace spindrift {

// Gets a lease for a claim, and renews it. It carries the papers between the authorities: their votes, then
// on a majority of those their signatures, then the finished lease for all to keep.
class Claimer {
 public:
  Claimer(Overlay& overlay, const Identity& identity, Claim claim, std::shared_ptr<Tree> tree);
  Claimer(const Claimer&) = delete;
  Claimer& operator=(const Claimer&) = delete;

  Instant poll(Instant now);

  [[nodiscard]] const Claim& claim() const { return terms_.claim; }
  // Set once a majority has stored it.
  [[nodiscard]] const std::optional<Lease>& lease() const { return lease_; }
  [[nodiscard]] const Bytes& document() const { return document_; }
  // Why the last attempt failed, unless that is likely to pass by itself.
  [[nodiscard]] Status refusal() const { return refusal_; }

 private:
  struct Attempt {
    Puzzle puzzle;
    Document votes;
    Document grant;
    std::uint64_t solution = 0;
    std::vector<std::unique_ptr<DirectorySession>> sessions{};
    enum class Stage : std::uint8_t { kVoting, kSigning, kStoring, kAbandoned } stage = Stage::kVoting;
    std::set<VerifyKey> stored{};
    std::map<VerifyKey, Reply> refusals{};
    std::optional<std::uint32_t> held_address{};
    Instant ends_at = kNever;
  };

  void begin(Instant now);
  Instant poll_attempt(Instant now);
  void ask_all(Instant now, const Document& document);
  void on_reply(Instant now, const VerifyKey& signer, const Reply& reply);
  void on_held(Instant now, const VerifyKey& signer, const Lease& held, const Document& document);
  void advance(Instant now);
  Duration learn_from_refusals();
  [[nodiscard]] std::uint32_t address_from(std::uint64_t number) const;

  Overlay& overlay_;
  const Identity& identity_;
  std::shared_ptr<Tree> tree_;
  Lease terms_;
  unsigned price_ = 0;
  std::optional<Attempt> attempt_;
  Instant next_attempt_ = kLongAgo;
  unsigned failures_ = 0;
  std::uint32_t serial_ = 0;  // Of the network file at the last attempt.

  std::optional<Lease> lease_;
  Bytes document_;
  Status refusal_ = Status::kOk;
};

}  // namespace spindrift
