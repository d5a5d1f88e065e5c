#include "core/records/ranking.hpp"

#include <algorithm>

#include "core/crypto/hash.hpp"

namespace spindrift {

Ranking rank_authorities(const Network& network, ByteView subject) {
  const auto place = [&](const VerifyKey& key) { return digest("spindrift v1 ranking", {key, subject}); };
  std::vector<Authority> machines = network.authorities;
  std::ranges::sort(machines, {}, [&](const Authority& machine) {
    // By another hash, or an authority that ranks first would mostly put its own machine first too.
    return std::pair{place(machine.signer()),
                     digest("spindrift v1 machine ranking", {machine.identity.signing, subject})};
  });
  Ranking ranking;
  for (Authority& machine : machines) {
    if (ranking.empty() || ranking.back().front().signer() != machine.signer()) ranking.emplace_back();
    ranking.back().push_back(std::move(machine));
  }
  return ranking;
}

}  // namespace spindrift
