#pragma once

#include <atomic>
#include <mutex>

#include "core/cell/expiry.hpp"
#include "core/cell/filter_plan.hpp"
#include "core/cell/pages.hpp"
#include "core/crypto/aes.hpp"

namespace spindrift {

// Remembers the MAC of every cell until the cell expires, in blocked Bloom filters.
//
// A MAC covers its absolute expiry, so a replay can only fall in the same expiry step as the original. Each
// step therefore has filters of its own: a look-up reads no others, and they go when the step has passed.
//
// Any number of threads may locate, prefetch and check at once. Of several copies of a MAC, on
// whichever threads, at most one is new. The methods that follow those need the filter to themselves.
class ReplayFilter {
 public:
  enum class Verdict : std::uint8_t { kNew, kSeen, kFull };

  using Words = std::array<std::uint32_t, FilterPlan::kWordsPerLine>;
  // Where a MAC stands in the filters.
  struct Place {
    Words bits;              // One in each word.
    std::uint32_t position;  // Of its line, as a fraction of a filter's length.
    Step expiry;
  };

  ReplayFilter(const FilterPlan& plan, Random& random);

  void locate(const Block& mac, Step expiry, Place& place) const;
  // A place's memory is never in the cache, so call this well ahead. Any expiry is safe here.
  void prefetch(const Place& place) const {
    const Generation& generation = generations_[place.expiry & 15];
    for (const Filter& filter : std::span{generation.filters}.first(generation.count)) {
      spindrift::prefetch(filter.lines[filter.line_of(place)]);
    }
  }
  // `expiry` must lie after the last step given to forget_expired(), and at most kMostStepsAhead after.
  Verdict check_and_add(const Place& place);
  Verdict check_and_add(const Block& mac, Step expiry) {
    Place place;
    locate(mac, expiry, place);
    return check_and_add(place);
  }

  void forget_expired(Step now);
  // For the filters that are made from now on.
  void replan(const FilterPlan& plan) { plan_ = plan; }
  // A promise that no two threads check at once, which saves the locks.
  void set_one_thread(bool promised) { one_thread_ = promised; }
  [[nodiscard]] std::size_t bytes() const { return lines_ * sizeof(Line); }

 private:
  // The lock comes with the memory that it guards, so taking it costs no further fetch.
  struct alignas(FilterPlan::kLineSize) Line {
    Words words;
    std::uint32_t lock;
  };
  static_assert(sizeof(Line) == FilterPlan::kLineSize);

  struct Filter {
    [[nodiscard]] std::size_t line_of(const Place& place) const {
      return std::uint64_t{place.position} * lines.size() >> 32U;
    }
    // kFull if the place is not here, and there is no room for it. The caller locks the line.
    Verdict check_and_add(const Place& place, std::size_t line_number);

    PagedTable<Line> lines;
    Words in_use{};  // All ones for as many words as it has hashes.
    // Only the entries of the first kLeastLines lines are counted, so threads seldom write here.
    std::size_t sample_when_full = 0;
    std::atomic<std::size_t> sample = 0;
  };
  struct Generation {
    [[nodiscard]] std::size_t lines() const;
    [[nodiscard]] std::size_t lines_filled() const;

    Step expiry = 0;
    std::atomic<std::size_t> count = 0;
    std::array<Filter, 24> filters;  // The first `count` exist, and all but the last of those are full.
  };

  bool grow(Step expiry, std::size_t known_filters);

  Aes128 index_key_;
  FilterPlan plan_;
  bool one_thread_ = false;
  std::array<Generation, 16> generations_;
  static_assert(kMostStepsAhead < 16);
  std::mutex growing_;
  std::atomic<std::size_t> lines_ = 0;
};

}  // namespace spindrift
