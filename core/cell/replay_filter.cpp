#include "core/cell/replay_filter.hpp"

#include <algorithm>

#include "core/crypto/secret.hpp"

namespace spindrift {

ReplayFilter::ReplayFilter(std::size_t most_bytes, Random& random)
    : index_key_{Secret<ReplayFilter, 16>::generate(random).expose()}, most_bytes_{most_bytes} {}

ReplayFilter::Place ReplayFilter::locate(const Block& mac, Step expiry) const {
  // Under a secret key, so that nobody can choose MACs that crowd one line.
  Place place{{}, expiry};
  std::memcpy(place.index.data(), index_key_.encrypt(mac).data(), sizeof place.index);
  for (const std::vector<Line>& filter : generations_[expiry & 15].filters) {
    __builtin_prefetch(&filter[line_of(place, filter.size())]);
  }
  return place;
}

ReplayFilter::Verdict ReplayFilter::check_and_add(const Place& place) {
  const auto& [index, expiry] = place;
  Line pattern;
  for (std::size_t i = 0; i < 12; ++i) pattern.words[i] = 1U << (index[0] >> (5 * i) & 31U);
  for (std::size_t i = 0; i < 4; ++i) pattern.words[12 + i] = 1U << (index[1] >> (5 * i) & 31U);
  const auto line_in = [&](std::vector<Line>& filter) -> Line& {
    return filter[line_of(place, filter.size())];
  };

  Generation& generation = generation_of(expiry);
  generation.expiry = expiry;
  for (std::vector<Line>& filter : generation.filters) {
    const Line& line = line_in(filter);
    std::uint32_t missing = 0;
    for (std::size_t i = 0; i < line.words.size(); ++i) missing |= pattern.words[i] & ~line.words[i];
    if (missing == 0) return Verdict::kSeen;
  }
  if (generation.entries == generation.lines * kEntriesPerLine && !grow(generation)) return Verdict::kFull;
  Line& line = line_in(generation.filters.back());
  for (std::size_t i = 0; i < line.words.size(); ++i) line.words[i] |= pattern.words[i];
  ++generation.entries;
  return Verdict::kNew;
}

bool ReplayFilter::grow(Generation& generation) {
  // Load changes slowly, so the step before is the best guess at this one. After that, capacity doubles.
  const std::size_t guess = generation_of(generation.expiry - 1).entries / kEntriesPerLine / 2;
  const std::size_t wanted = std::max({kLeastLines, generation.lines, guess});
  const std::size_t lines = std::min(wanted, (most_bytes_ - bytes_) / sizeof(Line));
  // A run of ever smaller filters would raise the error rate.
  if (lines < std::max(kLeastLines, generation.lines / 2)) return false;
  generation.filters.emplace_back(lines);
  generation.lines += lines;
  bytes_ += lines * sizeof(Line);
  return true;
}

void ReplayFilter::forget_expired(Step now) {
  for (Generation& generation : generations_) {
    if (generation.expiry > now) continue;
    bytes_ -= generation.lines * sizeof(Line);
    generation = {};
  }
}

}  // namespace spindrift
