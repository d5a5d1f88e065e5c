#include <gtest/gtest.h>

#include "core/base/budget.hpp"
#include "core/base/network_clock.hpp"
#include "core/base/token_bucket.hpp"

namespace spindrift {
namespace {

constexpr Instant kOrigin{1000s};
constexpr WallTime kMidday{1'800'000'000s};

int drain(TokenBucket& bucket, Instant now) {
  int taken = 0;
  while (bucket.take(now)) ++taken;
  return taken;
}

TEST(TokenBucket, StartsFullAndSavesUpOneBurstAtMost) {
  TokenBucket bucket{10, 5};
  EXPECT_EQ(drain(bucket, kOrigin), 5);
  EXPECT_EQ(drain(bucket, kOrigin + 250ms), 2);
  EXPECT_EQ(drain(bucket, kOrigin + 1h), 5);
}

TEST(TokenBucket, GainsNothingFromTimeThatRunsBack) {
  TokenBucket bucket{10, 5};
  drain(bucket, kOrigin);
  EXPECT_EQ(drain(bucket, kOrigin - 1s), 0);
  EXPECT_EQ(drain(bucket, kOrigin), 0);
}

TEST(TokenBucket, IsReadyWhenItSaysAndHardlySooner) {
  for (const double rate : {0.3, 7.0, 1e3 / 3, 1e5}) {
    TokenBucket bucket{rate, 3};
    drain(bucket, kOrigin);
    for (int i = 0; i < 100; ++i) {
      const Instant ready = bucket.ready_at(2);
      ASSERT_FALSE(TokenBucket{bucket}.has(ready - 2us, 2)) << rate;
      ASSERT_TRUE(bucket.take(ready, 2)) << rate;
    }
  }
}

TEST(TokenBucket, AppliesANewRateOnlyFromThenOn) {
  TokenBucket bucket{1, 100};
  drain(bucket, kOrigin);
  bucket.set_rate(kOrigin + 2s, 10, 100);
  EXPECT_EQ(drain(bucket, kOrigin + 3s), 12);
}

TEST(Allowance, GrantsItsFloorWhenOthersHaveTakenEverything) {
  Budget budget{100};
  Allowance greedy{budget, 10, 1000};
  Allowance modest{budget, 10, 1000};
  EXPECT_FALSE(greedy.has_room(101));
  ASSERT_TRUE(greedy.has_room(100));
  greedy.take(100);
  EXPECT_TRUE(modest.has_room(10));
  EXPECT_FALSE(modest.has_room(11));
  greedy.give_back(50);
  EXPECT_TRUE(modest.has_room(50));
  EXPECT_EQ(greedy.used(), 50U);
}

TEST(Allowance, StopsAtItsCeilingAndReturnsItsClaimWhenItGoes) {
  Budget budget{100};
  {
    Allowance allowance{budget, 10, 40};
    allowance.take(30);
    EXPECT_TRUE(allowance.has_room(10));
    EXPECT_FALSE(allowance.has_room(11));
    EXPECT_EQ(budget.used, 30U);
  }
  EXPECT_EQ(budget.used, 0U);
}

TEST(NetworkClock, CarriesOnFromWhatItWasToldInEitherDirection) {
  NetworkClock clock;
  EXPECT_FALSE(clock.known());
  clock.set(kOrigin, kMidday);
  EXPECT_TRUE(clock.known());
  EXPECT_EQ(clock.at(kOrigin + 90s), kMidday + 90s);
  clock.set(kOrigin + 90s, kMidday);
  EXPECT_EQ(clock.at(kOrigin + 91s), kMidday + 1s);
}

TEST(NetworkClock, StandsStillRatherThanStepBackOnARelay) {
  NetworkClock clock;
  clock.advance_to(kOrigin, kMidday);
  clock.advance_to(kOrigin + 10s, kMidday - 20s);
  clock.advance_to(kOrigin + 11s, kMidday - 19s);
  EXPECT_EQ(clock.at(kOrigin + 11s), kMidday + 10s);
  EXPECT_EQ(clock.at(kOrigin + 40s), kMidday + 10s);
  EXPECT_EQ(clock.at(kOrigin + 45s), kMidday + 15s);
  clock.advance_to(kOrigin + 45s, kMidday + 1h);
  EXPECT_EQ(clock.at(kOrigin + 45s), kMidday + 1h);
}

}  // namespace
}  // namespace spindrift
