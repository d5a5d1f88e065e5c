#include "core/cell/replay_filter.hpp"

#include <set>

#include "tests/unit/core/support.hpp"

namespace spindrift {
namespace {

using Verdict = ReplayFilter::Verdict;

constexpr Step kNow = 1000;
const FilterPlan kRoomy = FilterPlan::make(50'000, std::size_t{256} << 20U);

// Neighbouring values, which a filter without a keyed index would crowd into one line.
Block mac_of(std::uint64_t number) { return little_endian_block(number); }

TEST(ReplayFilter, AgreesWithANaiveSetAsTimePasses) {
  ChaChaRandom random{1};
  ReplayFilter filter{kRoomy, random};
  std::set<std::pair<Step, std::uint64_t>> model;
  Step now = kNow;
  int replays = 0;
  for (int i = 0; i < 60'000; ++i) {
    if (random.below(1500) == 0) {
      now += random.chance(0.1) ? 16 : 1;
      filter.forget_expired(now);
    }
    const Step expiry = now + 1 + static_cast<Step>(random.below(kMostStepsAhead));
    const std::uint64_t number = random.below(3000);
    const bool fresh = model.emplace(expiry, number).second;
    replays += fresh ? 0 : 1;
    ASSERT_EQ(filter.check_and_add(mac_of(number), expiry), fresh ? Verdict::kNew : Verdict::kSeen) << i;
  }
  EXPECT_GT(replays, 1000);
  filter.forget_expired(now + kMostStepsAhead);
  EXPECT_EQ(filter.bytes(), 0U);
}

// The worst case: one step takes everything, so each look-up reads every filter that growth has added.
TEST(ReplayFilter, DropsUnderOneInAMillionAndForgetsNothingAsItGrows) {
  constexpr std::uint64_t kEntries = 2'097'152;
  ChaChaRandom random{2};
  ReplayFilter filter{kRoomy, random};
  std::uint64_t false_drops = 0;
  for (std::uint64_t i = 0; i < kEntries; ++i) {
    if (filter.check_and_add(mac_of(i), kNow) != Verdict::kNew) ++false_drops;
  }
  EXPECT_LT(false_drops * 1'000'000, kEntries);
  EXPECT_LE(filter.bytes(), 2 * 10 * kEntries);
  for (std::uint64_t i = 0; i < kEntries; i += 17) {
    ASSERT_EQ(filter.check_and_add(mac_of(i), kNow), Verdict::kSeen) << i;
  }
}

TEST(ReplayFilter, WhenFullDropsNewCellsAndRemembersTheOld) {
  constexpr std::size_t kBound = 70'000;
  ChaChaRandom random{3};
  ReplayFilter filter{FilterPlan::make(50'000, kBound), random};
  std::uint64_t held = 0;
  while (held < kBound && filter.check_and_add(mac_of(held), kNow + 1) == Verdict::kNew) ++held;
  EXPECT_GT(held, kBound / 16);
  for (std::uint64_t i = 0; i < 2 * held; ++i) {
    ASSERT_EQ(filter.check_and_add(mac_of(i), kNow + 1), i < held ? Verdict::kSeen : Verdict::kFull) << i;
  }
  EXPECT_EQ(filter.check_and_add(mac_of(0), kNow + 2), Verdict::kFull);
  EXPECT_LE(filter.bytes(), kBound);

  filter.forget_expired(kNow);
  EXPECT_EQ(filter.check_and_add(mac_of(0), kNow + 1), Verdict::kSeen);
  filter.forget_expired(kNow + 1);
  EXPECT_EQ(filter.check_and_add(mac_of(0), kNow + 2), Verdict::kNew);
}

}  // namespace
}  // namespace spindrift
