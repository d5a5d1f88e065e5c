#pragma once

#include "core/records/puzzle.hpp"
#include "core/session/session.hpp"

namespace spindrift {

// Sends an open to a directory or an exit. One under load ignores opens that have not paid, so each new
// attempt pays more. Returns false if its keys are not known.
inline bool introduce_to_public(Instant now, Random& random, Carrier& carrier, Session& session) {
  const std::optional<Tail> tail = carrier.deliver_tail(now);
  if (!tail) return false;
  const unsigned attempt = session.introductions();
  const unsigned bits = attempt == 0 ? 0 : std::min(kDearestDirectoryHandshake, 10 + 2 * attempt);
  Puzzle puzzle{Opening::puzzle(tail->payload_key, ByteView{tail->header}.subspan(kMacOffset, kMacSize)),
                bits, random.u64()};
  session.introduce(now, *tail, SessionId{puzzle.solve()});
  return true;
}

}  // namespace spindrift
