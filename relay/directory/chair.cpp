#include "relay/directory/chair.hpp"

#include <algorithm>

#include "core/records/fields.hpp"
#include "relay/directory/keys.hpp"

namespace spindrift {
namespace {
constexpr Duration kTryInterval = 3s;
// Between the clocks of two front ends.
constexpr Duration kClockError = 3s;
}  // namespace

bool Chair::alone() const {
  return std::ranges::count(office_.network().authorities, office_.key.public_key(), &Authority::signer) <= 1;
}

bool Chair::held() const { return office_.named() && (alone() || office_.now < held_until_); }

Instant Chair::poll() {
  if (alone() || !office_.named()) return kNever;
  if (office_.now < next_try_) return next_try_;
  next_try_ = office_.now + kTryInterval;
  office_.store.read({key_in(Table::kChair)}, [this](Store::Entries entries) {
    if (entries) stand(entries->front());
  });
  return next_try_;
}

void Chair::stand(const Store::Entry& entry) {
  const VerifyKey& self = office_.machine.signing.public_key();
  Reader in{entry.value};
  in.require(in.u8() == kStoredVersion);
  const bool ours = in.array<32>() == self;
  if (!ours && office_.wall() < read_time(in)) return;
  Bytes value = Writer{}.u8(kStoredVersion).bytes(self).u48(millis_of(office_.wall() + kTerm)).finish();
  office_.store.commit(office_.wall(),
                       {{{entry.key, entry.revision}}, {{entry.key, std::move(value), kTerm}}},
                       [this, until = office_.now + kTerm - kClockError](Store::Outcome outcome) {
                         if (outcome == Store::Outcome::kDone) held_until_ = std::max(held_until_, until);
                       });
}

}  // namespace spindrift
