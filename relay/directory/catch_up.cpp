#include "relay/directory/catch_up.hpp"

#include <algorithm>

namespace spindrift {
namespace {

constexpr Duration kUsualGap = 24h;
// After an update the others are still signing, so a few passes follow closely.
constexpr Duration kGapAfterUpdate = 5s;
constexpr Duration kGapAfterMiss = 1h;
// Each lease costs several signature checks, and this leaves most of the time for other work.
constexpr Duration kPause = 200ms;
constexpr Duration kAnswerTimeout = 10s;
constexpr unsigned kMostTries = 6;
constexpr std::size_t kMostLeasesAtOnce = 100;

}  // namespace

Instant CatchUp::poll() {
  const Instant now = office_.now;
  if (serial_ != office_.network().serial) {
    const auto& formers = office_.network().formers;
    pass_gap_ = !formers.empty() && office_.wall() < formers.back().until ? kGapAfterUpdate : kUsualGap;
    serial_ = office_.network().serial;
    read_.clear();
    begin_pass();
  }
  if (peers_.empty() && now >= next_pass_) begin_pass();
  if (peers_.empty()) return next_pass_;
  if (storing_ > 0) return now + kPause;
  if (now < next_question_) return next_question_;

  std::vector<Contact*> machines = office_.peers();
  std::erase_if(machines, [&](const Contact* peer) {
    return peer->authority().signer() != peers_.back() || !peer->accepted();
  });
  next_question_ = now + (machines.empty() ? 1s : kAnswerTimeout);
  if (++tries_ > kMostTries) {
    if (!read_.contains(peers_.back())) next_pass_ = std::min(next_pass_, now + kGapAfterMiss);
    next_peer();
  } else if (!machines.empty()) {
    ask(*machines[tries_ % machines.size()]);
  }
  return next_question_;
}

bool CatchUp::complete() const {
  const Network& network = office_.network();
  return serial_ == network.serial && storing_ == 0 && read_.size() + 1 == network.signers().size();
}

void CatchUp::begin_pass() {
  peers_ = office_.network().signers();
  std::erase(peers_, office_.key.public_key());
  next_pass_ = office_.now + pass_gap_;
  pass_gap_ = std::min(kUsualGap, 4 * pass_gap_);
  from_.clear();
  tries_ = batches_ = 0;
  ++question_;
  next_question_ = office_.now;
}

void CatchUp::ask(Contact& peer) {
  peer.session().ask(office_.now, LeasesRequest{from_},
                     [this, number = ++question_](Instant, const Reply& reply) {
                       if (number == question_ && reply.status == Status::kOk) on_leases(reply);
                     });
}

void CatchUp::on_leases(const Reply& reply) {
  for (const Bytes& item : std::span{reply.items}.first(std::min(reply.items.size(), kMostLeasesAtOnce))) {
    const std::optional<Lease> lease = Lease::verify(item, office_.network(), office_.wall());
    if (!lease) continue;
    ++storing_;
    leases_.keep(*lease, *Document::parse(item), [this](const Reply&) { --storing_; });
  }
  tries_ = 0;
  next_question_ = office_.now + kPause;
  // There cannot be more leases than addresses, however long a liar would go on.
  const bool goes_on = reply.document > from_ && reply.document.size() < 256 &&
                       ++batches_ < office_.network().range_size() / kMostLeasesAtOnce;
  from_ = reply.document;
  if (goes_on) return;
  read_.insert(peers_.back());
  next_peer();
}

void CatchUp::next_peer() {
  peers_.pop_back();
  from_.clear();
  tries_ = batches_ = 0;
  ++question_;
  next_question_ = office_.now + kPause;
}

}  // namespace spindrift
