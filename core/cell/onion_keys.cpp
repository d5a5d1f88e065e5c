#include "core/cell/onion_keys.hpp"

namespace spindrift {
namespace {
// Descriptors carry the time in milliseconds, and both ends of a link must read the same one.
WallTime coarse(WallTime time) { return std::chrono::floor<std::chrono::seconds>(time); }
}  // namespace

OnionKeys::OnionKeys(WallTime now, Random& random) {
  generate(false, random);
  generate(true, random);
  schedule_.switch_at = coarse(now) + kOnionKeyPeriod;
}

bool OnionKeys::rotate(WallTime now, Random& random) {
  const bool retired = !schedule_.newer_bit;
  generate(retired, random);
  schedule_.newer_bit = retired;
  // After a long suspend the other key is overdue as well, and goes as soon as its successor is known.
  schedule_.switch_at = std::max(schedule_.ends_at(), coarse(now) + kOnionKeyGrace);
  return retired;
}

void OnionKeys::generate(bool bit, Random& random) {
  const DhKeyPair pair = DhKeyPair::generate(random);
  secrets_[bit ? 1 : 0] = pair.secret;
  schedule_.keys[bit ? 1 : 0] = pair.public_key;
}

}  // namespace spindrift
