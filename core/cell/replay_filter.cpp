#include "core/cell/replay_filter.hpp"

#include <algorithm>
#include <thread>

#include "core/crypto/secret.hpp"

namespace spindrift {
namespace {

// Held for a few nanoseconds, and wanted by two threads at once about as often as two MACs share a line.
class LineLock {
 public:
  explicit LineLock(std::uint32_t& word) : word_{word} {
    while (word_.exchange(1, std::memory_order_acquire) != 0) std::this_thread::yield();
  }
  LineLock(const LineLock&) = delete;
  LineLock& operator=(const LineLock&) = delete;
  ~LineLock() { word_.store(0, std::memory_order_release); }

 private:
  std::atomic_ref<std::uint32_t> word_;
};

}  // namespace

ReplayFilter::ReplayFilter(const FilterPlan& plan, Random& random)
    : index_key_{Secret<ReplayFilter, 16>::generate(random).expose()}, plan_{plan} {}

ReplayFilter::Place ReplayFilter::locate(const Block& mac, Step expiry) const {
  // Under a secret key, so that nobody can choose MACs that crowd one line.
  const Place place{std::bit_cast<decltype(Place::index)>(index_key_.encrypt(mac)), expiry};
  const Generation& generation = generations_[expiry & 15];
  for (const Filter& filter : std::span{generation.filters}.first(generation.count)) {
    __builtin_prefetch(&filter.lines[filter.line_of(place)], 1);
  }
  return place;
}

// Copies of a MAC pass the same lines in the same order, and a filter that is full stays so. They therefore
// meet under the lock of the line that takes the first of them.
ReplayFilter::Verdict ReplayFilter::check_and_add(const Place& place) {
  Generation& generation = generations_[place.expiry & 15];
  for (std::size_t i = 0; i < generation.count || grow(place.expiry, i); ++i) {
    const Verdict verdict = generation.filters[i].check_and_add(place);
    if (verdict != Verdict::kFull) return verdict;
  }
  return Verdict::kFull;
}

ReplayFilter::Verdict ReplayFilter::Filter::check_and_add(const Place& place) {
  const std::size_t number = line_of(place);
  Line& line = lines[number];
  const LineLock lock{line.lock};
  const std::uint32_t has_room = sample < sample_when_full ? ~0U : 0;
  std::uint32_t missing = 0;
#pragma GCC unroll 16
  for (std::size_t i = 0; i < line.words.size(); ++i) {
    if (i == hashes) break;
    // Twelve words take five bits each from the first half of the index, and the rest from the second.
    const std::uint32_t bit = 1U << (place.index[i / 12] >> (5 * (i % 12)) & 31U);
    missing |= bit & ~line.words[i];
    line.words[i] |= bit & has_room;
  }
  if (missing == 0) return Verdict::kSeen;
  if (has_room == 0) return Verdict::kFull;
  if (number < FilterPlan::kLeastLines) ++sample;
  return Verdict::kNew;
}

std::size_t ReplayFilter::Generation::lines() const {
  std::size_t total = 0;
  for (const Filter& filter : std::span{filters}.first(count)) total += filter.lines.size();
  return total;
}

std::size_t ReplayFilter::Generation::lines_filled() const {
  std::uint64_t total = 0;
  for (const Filter& filter : std::span{filters}.first(count)) {
    total += std::uint64_t{filter.lines.size()} * filter.sample / filter.sample_when_full;
  }
  return total;
}

bool ReplayFilter::grow(Step expiry, std::size_t known_filters) {
  const std::scoped_lock lock{growing_};
  Generation& generation = generations_[expiry & 15];
  if (generation.count > known_filters) return true;
  const std::size_t held = generation.lines();
  // A run of small filters would raise the error rate.
  const std::size_t least = std::max(FilterPlan::kLeastLines, held);
  if (lines_ + least > plan_.most_lines) return false;

  // Load changes slowly, so the busiest step is the best guess at this one, and most get by with one filter.
  std::size_t busiest = 0;
  for (const Generation& other : generations_) busiest = std::max(busiest, other.lines_filled());
  const std::size_t guess = std::min(std::max(busiest + busiest / 4, 3 * held), plan_.step_lines);
  const std::size_t lines = std::clamp(guess, least, plan_.most_lines - lines_);

  Filter& filter = generation.filters[known_filters];
  filter.lines = PagedTable<Line>(lines);
  filter.hashes = plan_.hashes;
  filter.sample_when_full = FilterPlan::kLeastLines * plan_.entries_per_line;
  filter.sample = 0;
  lines_ += lines;
  generation.expiry = expiry;
  ++generation.count;
  return true;
}

void ReplayFilter::forget_expired(Step now) {
  for (Generation& generation : generations_) {
    if (generation.expiry > now) continue;
    lines_ -= generation.lines();
    for (Filter& filter : std::span{generation.filters}.first(generation.count.exchange(0))) {
      filter.lines = PagedTable<Line>{};
    }
  }
}

}  // namespace spindrift
