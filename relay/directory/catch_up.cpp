#include "relay/directory/catch_up.hpp"

#include <algorithm>

namespace spindrift {
namespace {

constexpr Duration kUsualGap = 24h;
// After an update the others are still signing, so a few passes follow closely.
constexpr Duration kGapAfterUpdate = 5s;
// For each authority that is read. A lease costs several signature checks, and this leaves time for other
// work.
constexpr Duration kPagePause = 200ms;
constexpr Duration kAnswerTimeout = 10s;
constexpr std::size_t kMostLeasesAtOnce = 100;

}  // namespace

Instant CatchUp::poll() {
  const Network& network = office_.network();
  if (std::exchange(serial_, network.serial) != network.serial) {
    const bool recent = !network.formers.empty() && office_.wall() < network.formers.back().until;
    readings_.clear();
    for (const VerifyKey& signer : network.signers()) {
      if (signer != office_.key.public_key())
        readings_[signer] = std::make_shared<Reading>(Reading{recent ? kGapAfterUpdate : kUsualGap});
    }
  }
  Instant next = kNever;
  for (const auto& [authority, reading] : readings_) {
    if (reading->storing > 0) continue;
    if (reading->next) turn_page(*reading);
    if (office_.now >= reading->due) ask(authority, reading);
    next = std::min(next, reading->due);
  }
  return next;
}

bool CatchUp::complete() const {
  return serial_ == office_.network().serial &&
         std::ranges::all_of(readings_, [](const auto& entry) { return entry.second->complete; });
}

void CatchUp::turn_page(Reading& reading) const {
  const Bytes next = *std::exchange(reading.next, std::nullopt);
  if (std::exchange(reading.failed, false)) {
    reading.due = office_.now + kAnswerTimeout;
    return;
  }
  reading.from = next;
  reading.due = office_.now + (next.empty() ? reading.gap : kPagePause * static_cast<int>(readings_.size()));
  if (!next.empty()) return;
  reading.complete = true;
  reading.gap = std::min(kUsualGap, 4 * reading.gap);
}

void CatchUp::ask(const VerifyKey& authority, const ReadingPtr& reading) {
  std::vector<Contact*> machines = office_.peers();
  std::erase_if(machines, [&](const Contact* peer) {
    return peer->authority().signer() != authority || !peer->accepted();
  });
  reading->due = office_.now + (machines.empty() ? 1s : kAnswerTimeout);
  if (machines.empty()) return;
  const std::uint64_t number = ++reading->question;
  machines[number % machines.size()]->session().ask(
      office_.now, LeasesRequest{reading->from}, [this, reading, number](Instant, const Reply& page) {
        if (number == reading->question && page.status == Status::kOk && page.document.size() < 256)
          store(reading, page);
      });
}

void CatchUp::store(const ReadingPtr& reading, const Reply& page) {
  reading->next = page.document;
  for (const Bytes& item : std::span{page.items}.first(std::min(page.items.size(), kMostLeasesAtOnce))) {
    const std::optional<Document> granted = Document::parse(item);
    if (!granted) continue;
    const std::optional<Lease> lease = Lease::verify(*granted, office_.network(), office_.wall());
    if (!lease) continue;
    ++reading->storing;
    leases_.keep(*lease, *granted, [reading](const Reply& reply) {
      --reading->storing;
      if (reply.status == Status::kStorageFailed || reply.status == Status::kBusy) reading->failed = true;
    });
  }
}

}  // namespace spindrift
