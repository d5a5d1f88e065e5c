#include <set>

#include "core/records/names.hpp"
#include "relay/directory/leases.hpp"
#include "relay/directory/relay_registry.hpp"
#include "relay/directory/sqlite_store.hpp"
#include "relay/directory/tail_shelf.hpp"
#include "tests/unit/core/support.hpp"

namespace spindrift {
namespace {

class AuthorityTest : public testing::Test {
 protected:
  const Identity authority = identity_from(0);
  Network network{.name = "test", .authorities = {{authority.public_part()}}};
  SqliteStore store{":memory:"};
  WallTime now = kNoon;
};

class LeasesTest : public AuthorityTest {
 protected:
  Reply ask(int service, std::string_view name) {
    return leases.claim(now, Claim::sign(identity_from(service), name));
  }
  Lease granted(int service, std::string_view name) {
    return Lease::verify(ask(service, name).document, network, now).value();
  }
  bool is_held_by(const LookUpRequest::Subject& subject, int service) {
    const std::optional<StoredLease> lease = leases.find(now, subject);
    return lease && lease->service == identity_from(service).signing.public_key();
  }

  ChaChaRandom random{1};
  Leases leases{authority.signing, network, store, random};
  const std::string name = "www.a.anon";
};

TEST_F(LeasesTest, GoToTheFirstKeyAndAreFoundByNameKeyOrAddress) {
  const Lease lease = granted(1, name);
  const Reply refusal = ask(2, name);
  EXPECT_EQ(refusal.status, Status::kTaken);
  EXPECT_TRUE(refusal.document.empty());
  const VerifyKey key = lease.claim.identity.signing;
  EXPECT_TRUE(is_held_by(name, 1));
  EXPECT_TRUE(is_held_by(key, 1));
  EXPECT_TRUE(is_held_by(IpAddress::v4(lease.ipv4), 1));
  EXPECT_TRUE(is_held_by(ipv6_of(key), 1));
  EXPECT_FALSE(leases.find(now, identity_from(2).signing.public_key()));
}

TEST_F(LeasesTest, KeepTheirAddressWhenRenewedAndHideTheHour) {
  const Lease first = granted(1, name);
  now += 1h;
  EXPECT_EQ(granted(1, name).expires, first.expires);
  now += 80 * 24h;
  const Lease renewed = granted(1, name);
  EXPECT_EQ(renewed.ipv4, first.ipv4);
  EXPECT_EQ(renewed.expires, first.expires + 80 * 24h);
  now = first.expires;
  EXPECT_EQ(ask(2, name).status, Status::kTaken);
}

TEST_F(LeasesTest, PassToAnotherKeyOnlyOnceExpired) {
  const Lease first = granted(1, name);
  now = first.expires - 1ms;
  EXPECT_EQ(ask(2, name).status, Status::kTaken);
  now = first.expires;
  EXPECT_FALSE(leases.find(now, name));
  EXPECT_EQ(ask(2, name).status, Status::kOk);
  EXPECT_EQ(ask(1, name).status, Status::kTaken);
  EXPECT_TRUE(is_held_by(name, 2));
}

TEST_F(LeasesTest, FreeTheOldNameOnARenameButNotOnARefusedOne) {
  const Lease first = granted(1, name);
  granted(2, "b.anon");
  EXPECT_EQ(ask(1, "b.anon").status, Status::kTaken);
  EXPECT_TRUE(is_held_by(name, 1));
  EXPECT_EQ(granted(1, "c.anon").ipv4, first.ipv4);
  EXPECT_FALSE(leases.find(now, name));
}

TEST_F(LeasesTest, NeverShareAnAddressAndRefuseWhenTheRangeIsFull) {
  network.ipv4_range = IpPrefix::parse("10.9.0.192/26").value();
  std::set<std::uint32_t> addresses;
  Status status = Status::kOk;
  for (int service = 1; service <= 100; ++service) {
    const Reply reply = ask(service, "");
    status = reply.status;
    if (status == Status::kOk)
      EXPECT_TRUE(addresses.insert(Lease::verify(reply.document, network, now)->ipv4).second);
  }
  EXPECT_EQ(status, Status::kFull);
  EXPECT_EQ(addresses.size(), 62U) << "all but the node's own part and .255";
  now += Leases::kLife;
  EXPECT_EQ(ask(101, "").status, Status::kOk);
}

TEST_F(LeasesTest, MoveIntoANewRange) {
  granted(1, name);
  network.ipv4_range = IpPrefix::parse("100.64.0.0/10").value();
  EXPECT_TRUE(network.ipv4_range.contains(IpAddress::v4(granted(1, name).ipv4)));
}

class RegistryTest : public AuthorityTest {
 protected:
  Descriptor::Ptr enrol(int relay, const Endpoint& address, std::uint32_t weight = 10) {
    Descriptor::Ptr descriptor = descriptor_at(identity_from(relay), {address}, now);
    EXPECT_EQ(registry->check(now, *descriptor), Status::kOk);
    registry->add(now, descriptor, weight);
    return descriptor;
  }
  void next_period() {
    now = registry->poll(now);
    registry->poll(now);
  }
  // What a client that has seen every earlier reply is told.
  Reply news() {
    Reply reply = Reply::parse(registry->changes(now, since).encode()).value();
    since = reply.time;
    return reply;
  }
  RelayList list() { return RelayList::verify(registry->changes(now, {}).document, network).value(); }

  std::optional<RelayRegistry> registry{std::in_place, now, authority.signing, network, store};
  WallTime since{};
};

TEST_F(RegistryTest, SignsOneListAPeriod) {
  enrol(0, host(0), 0);
  EXPECT_EQ(registry->poll(now), now + network.list_period);
  const Bytes first = news().document;
  now += 1s;
  const Descriptor::Ptr relay = enrol(1, host(1));
  EXPECT_EQ(registry->poll(now), kNoon + network.list_period);
  EXPECT_EQ(registry->changes(now, {}).document, first);
  EXPECT_TRUE(news().items.empty());

  next_period();
  EXPECT_EQ(news().items, std::vector<Bytes>{relay->encoded});
  EXPECT_EQ(list().relays.size(), 2U);
  EXPECT_EQ(registry->table()->usable(), 1U);
  EXPECT_EQ(registry->table()->find(host(1))->listing.flags, ListedRelay::kGuard);
  EXPECT_EQ(registry->table()->find(host(0))->listing.flags, 0);
}

TEST_F(RegistryTest, SignsAnUnchangedListAgainOnlyNowAndThen) {
  std::set<WallTime> lists;
  while (now < kNoon + 1h) {
    next_period();
    if (const Bytes document = news().document; !document.empty()) lists.insert(list().published);
  }
  EXPECT_EQ(lists.size(), 4U);
  EXPECT_GT(list().expires, now + 2h);
}

TEST_F(RegistryTest, TellsOfARestartedRelayAtOnceAndOnlyOnce) {
  enrol(1, host(1));
  enrol(2, host(2));
  next_period();
  EXPECT_EQ(news().items.size(), 2U);
  EXPECT_FALSE(registry->changed_since(since));
  // Both in the very millisecond of the reply before.
  for (const int relay : {1, 2}) {
    const Descriptor::Ptr restarted = enrol(relay, host(relay));
    EXPECT_TRUE(registry->changed_since(since));
    const Reply reply = news();
    EXPECT_EQ(reply.items, std::vector<Bytes>{restarted->encoded});
    EXPECT_TRUE(reply.document.empty());
    registry->poll(now);
    EXPECT_EQ(registry->table()->find(host(relay))->descriptor, restarted);
    registry->add(now, restarted, 10);
    EXPECT_TRUE(news().items.empty());
  }
}

TEST_F(RegistryTest, UnlistsASilentRelayButNeverItself) {
  enrol(0, host(0), 0);
  enrol(1, host(1));
  const Descriptor::Ptr steady = enrol(2, host(2));
  while (now < kNoon + RelayRegistry::kUnlistAfter) {
    registry->add(now, steady, 10);
    next_period();
  }
  EXPECT_EQ(list().relays.size(), 3U);
  next_period();
  EXPECT_EQ(list().relays.size(), 2U);
  EXPECT_EQ(registry->table()->find(host(1)), nullptr);
  EXPECT_EQ(store.relays().size(), 2U);
}

TEST_F(RegistryTest, RefusesOlderFutureAndLapsedDescriptors) {
  const Descriptor::Ptr held = enrol(1, host(1));
  const auto verdict = [&](int relay, WallTime published) {
    return registry->check(now, *descriptor_at(identity_from(relay), {host(9)}, published));
  };
  EXPECT_EQ(registry->check(now, *held), Status::kOk);
  EXPECT_EQ(verdict(1, now - 1ms), Status::kStale);
  EXPECT_EQ(verdict(1, now), Status::kStale);
  EXPECT_EQ(verdict(1, now + 1ms), Status::kOk);
  EXPECT_EQ(verdict(2, now + 61s), Status::kStale);
  EXPECT_EQ(verdict(2, now - 2 * kOnionKeyPeriod), Status::kStale);
}

TEST_F(RegistryTest, KnowsOneRelayAtEachAddress) {
  const Descriptor::Ptr first = enrol(1, host(1));
  EXPECT_TRUE(registry->is_reachable(*first));
  EXPECT_FALSE(registry->is_reachable(*descriptor_at(identity_from(1), {host(2)})));
  EXPECT_FALSE(registry->is_reachable(*descriptor_at(identity_from(2), {host(1)})));
  const Descriptor::Ptr successor = enrol(2, host(1));
  next_period();
  EXPECT_FALSE(registry->is_reachable(*first));
  EXPECT_EQ(news().items, std::vector<Bytes>{successor->encoded});
}

TEST_F(RegistryTest, ServesBothRelaysAfterTheySwapAddresses) {
  enrol(1, host(1));
  enrol(2, host(2));
  next_period();
  news();
  enrol(1, host(2));
  enrol(2, host(1));
  next_period();
  EXPECT_EQ(news().items.size(), 2U);
  EXPECT_EQ(registry->changes(now, {}).items.size(), 2U);
}

TEST_F(RegistryTest, ListsItsRelaysAgainAfterARestartAndStillRefusesOlderDescriptors) {
  const Descriptor::Ptr relay = enrol(1, host(1), 77);
  next_period();
  news();
  store.put_relay({9}, {{1, 2, 3}, 1});
  now += 30min;
  registry.emplace(now, authority.signing, network, store);
  next_period();
  EXPECT_EQ(news().items, std::vector<Bytes>{relay->encoded});
  EXPECT_EQ(list().relays.at(0).weight, 77U);
  EXPECT_TRUE(registry->is_reachable(*relay));
  EXPECT_EQ(registry->check(now, *descriptor_at(identity_from(1), {host(1)}, kNoon - 1s)), Status::kStale);
}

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
  shelf.forget_expired(now);
  EXPECT_TRUE(shelf.put(now, batch(kMostTailsPublished)));
}

}  // namespace
}  // namespace spindrift
