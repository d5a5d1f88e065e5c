#include "relay/directory/tail_shelf.hpp"

#include "tests/unit/core/support.hpp"

namespace spindrift {
namespace {

class ShelfTest : public testing::Test {
 protected:
  // The shelf reads only a tail's expiry, so a serial number stands in for the rest.
  PublishRequest batch(std::size_t count, Duration life = 100s) {
    PublishRequest request{.service = service, .tails = std::vector<PublishedTail::Encoded>(count)};
    const auto expiry = std::chrono::floor<std::chrono::milliseconds>((now + life).time_since_epoch());
    for (auto& tail : request.tails) SpanWriter{tail}.u48(expiry.count()).u32(++serial);
    return request;
  }
  std::vector<std::uint32_t> drain() {
    std::vector<std::uint32_t> serials;
    for (auto tails = shelf.take(now, service); !tails.empty(); tails = shelf.take(now, service)) {
      EXPECT_LE(tails.size(), kTailsPerLookUp);
      for (const Bytes& tail : tails) serials.push_back(Reader{ByteView{tail}.subspan(6)}.u32());
    }
    return serials;
  }
  using Serials = std::vector<std::uint32_t>;

  TailShelf shelf;
  WallTime now = kNoon;
  const VerifyKey service{1};
  std::uint32_t serial = 0;
};

TEST_F(ShelfTest, HandsOutEachTailOnceNewestFirstAndOnlyForItsService) {
  shelf.put(now, batch(3));
  shelf.put(now, batch(2));
  EXPECT_TRUE(shelf.take(now, {2}).empty());
  EXPECT_EQ(drain(), (Serials{5, 4, 3, 2, 1}));
  EXPECT_EQ(drain(), Serials{});
}

TEST_F(ShelfTest, DiscardsTailsThatAreReplacedNearlyDeadOrTooLongLived) {
  shelf.put(now, batch(1));
  PublishRequest replacement = batch(1);
  replacement.replace = true;
  shelf.put(now, replacement);
  shelf.put(now, batch(1, 30s));
  shelf.put(now, batch(1, kMostStepsAhead * kStepLength + 1s));
  now += 25s;
  EXPECT_EQ(drain(), Serials{2});
}

TEST_F(ShelfTest, IgnoresWhatAReplacementInTheSameSessionHasOvertaken) {
  const auto put = [&](bool replace, TailShelf::Order order) {
    PublishRequest request = batch(1);
    request.replace = replace;
    EXPECT_TRUE(shelf.put(now, request, order));
  };
  put(true, {7, 4});
  put(true, {7, 2});
  put(false, {7, 0});
  put(false, {7, 6});
  EXPECT_EQ(drain(), (Serials{4, 1}));
  put(true, {8, 0});
  EXPECT_EQ(drain(), Serials{5});
}

TEST_F(ShelfTest, ChargesOnlyForTheServiceThatIsDrainedAndOnlyForAWhile) {
  shelf.put(now, batch(8));
  for (int i = 0; i < 40; ++i) {
    EXPECT_EQ(shelf.price(kStart, service) == 0, i <= 24) << i;
    shelf.take(now, service);
  }
  EXPECT_EQ(shelf.price(kStart, service), 16U);
  EXPECT_EQ(shelf.price(kStart, {2}), 0U);
  shelf.forget_expired(kStart, now);
  EXPECT_EQ(shelf.price(kStart, service), 16U) << "an empty shelf keeps its price";
  EXPECT_EQ(shelf.price(kStart + 2s, service), 12U);
  shelf.put(now, batch(kMostTailsPublished));
  EXPECT_EQ(shelf.price(kStart + 2500ms, service), 0U) << "it falls faster for a service that supplies more";
}

TEST_F(ShelfTest, RunsLowOnceAThirdOfABatchHasGone) {
  EXPECT_TRUE(shelf.runs_low(service));
  shelf.put(now, batch(12));
  shelf.take(now, service);
  EXPECT_FALSE(shelf.runs_low(service));
  shelf.take(now, service);
  EXPECT_TRUE(shelf.runs_low(service));
}

TEST_F(ShelfTest, KeepsOnlyTheNewestOfOneServicesTails) {
  for (int i = 0; i < 3; ++i) ASSERT_TRUE(shelf.put(now, batch(kMostTailsPublished)));
  const Serials kept = drain();
  EXPECT_EQ(kept.size(), TailShelf::kMostPerService);
  EXPECT_EQ(kept.front(), serial);
}

TEST_F(ShelfTest, RefusesTailsBeyondItsBoundUntilSomeExpire) {
  PublishRequest request = batch(kMostTailsPublished);
  std::size_t held = 0;
  for (; held <= TailShelf::kMostTails && shelf.put(now, request); held += request.tails.size()) {
    SpanWriter{request.service}.u64(held);
  }
  EXPECT_EQ(held, TailShelf::kMostTails / kMostTailsPublished * kMostTailsPublished);
  now += 100s;
  shelf.forget_expired(kStart, now);
  EXPECT_TRUE(shelf.put(now, batch(kMostTailsPublished)));
}

}  // namespace
}  // namespace spindrift
