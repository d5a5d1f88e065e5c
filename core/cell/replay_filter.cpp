#include "core/cell/replay_filter.hpp"

#include <algorithm>
#include <new>
#include <optional>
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

void ReplayFilter::locate(const Block& mac, Step expiry, Place& place) const {
  // Under a secret key, so that nobody can choose MACs that crowd one line.
  const auto index = std::bit_cast<std::array<std::uint32_t, 4>>(index_key_.encrypt(mac));
  place.position = index[3];
  place.expiry = expiry;
#pragma GCC unroll 16
  for (std::size_t i = 0; i < place.bits.size(); ++i)
    place.bits[i] = 1U << (index[i / 5] >> (5 * (i % 5)) & 31U);
}

// Copies of a MAC pass the same lines in the same order, and a filter that is full stays so. They therefore
// meet under the lock of the line that takes the first of them.
ReplayFilter::Verdict ReplayFilter::check_and_add(const Place& place) {
  Generation& generation = generations_[place.expiry & 15];
  for (std::size_t i = 0; i < generation.count || grow(place.expiry, i); ++i) {
    Filter& filter = generation.filters[i];
    const std::size_t line = filter.line_of(place);
    std::optional<LineLock> lock;
    if (!one_thread_) lock.emplace(filter.lines[line].lock);
    const Verdict verdict = filter.check_and_add(place, line);
    if (verdict != Verdict::kFull) return verdict;
  }
  return Verdict::kFull;
}

inline ReplayFilter::Verdict ReplayFilter::Filter::check_and_add(const Place& place,
                                                                 std::size_t line_number) {
  Line& line = lines[line_number];
  Words bits;
  for (std::size_t i = 0; i < bits.size(); ++i) bits[i] = place.bits[i] & in_use[i];
  std::uint32_t missing = 0;
  // Left as a loop, it compiles to vector code.
#pragma GCC unroll 1
  for (std::size_t i = 0; i < bits.size(); ++i) missing |= bits[i] & ~line.words[i];
  if (missing == 0) return Verdict::kSeen;
  if (sample >= sample_when_full) return Verdict::kFull;
  for (std::size_t i = 0; i < bits.size(); ++i) line.words[i] |= bits[i];
  if (line_number < FilterPlan::kLeastLines) ++sample;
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
  try {
    filter.lines = PagedTable<Line>(lines);
  } catch (const std::bad_alloc&) {
    return false;
  }
  for (std::size_t i = 0; i < filter.in_use.size(); ++i) filter.in_use[i] = i < plan_.hashes ? ~0U : 0;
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
