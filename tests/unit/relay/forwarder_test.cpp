#include "relay/forwarder.hpp"

#include "core/cell/builder.hpp"
#include "core/link/attachment.hpp"
#include "tests/unit/core/support.hpp"
#include "tests/unit/relay/allocations.hpp"

namespace spindrift {
namespace {

// Keeps the latest datagram, without allocating.
struct Socket final : DatagramSink {
  void send(const Endpoint& to, ByteView datagram) override {
    ++count;
    last_to = to;
    copy_bytes(datagram, last);
  }
  [[nodiscard]] bool congested() const override { return blocked; }

  std::size_t count = 0;
  Endpoint last_to;
  Datagram last{};
  bool blocked = false;
};

struct Neighbour {
  Neighbour(std::uint32_t number, Random& random)
      : address{host(number)},
        keys{kNoon, random},
        descriptor{Descriptor::sign(identity_from(number), {address}, keys.schedule(), kNoon)} {}

  Endpoint address;
  OnionKeys keys;
  Descriptor::Ptr descriptor;
  RelayLinks links{keys};
};

Context context_at_noon(Random& random) {
  Context context{random};
  context.clock.set(kStart, kNoon);
  return context;
}

// One forwarder between two listed relays, which the test plays.
class Forwarding : public testing::Test {
 protected:
  using Arrivals = std::vector<std::pair<Endpoint, Bytes>>;
  using Reasons = std::map<std::string_view, std::uint64_t>;

  Forwarding() {
    forwarder.set_relays(table_of({left.descriptor, right.descriptor, forwarder.descriptor()}));
  }

  [[nodiscard]] WallTime wall() const { return context.clock.at(now); }
  [[nodiscard]] Relay self() const { return {{}, forwarder.descriptor()}; }
  SlotKey fresh_key() {
    return SlotKey::generate(forwarder.descriptor()->onion.current(wall()), random).value();
  }
  Hop hop(const SlotKey& key, Step life = 3) {
    return {forwarder.descriptor()->id, &key, step_at(wall()) + life};
  }

  Datagram cell_of(std::span<const Hop> head, const Tail& tail) {
    Datagram cell{};
    build_cell(head, tail, payload, random, CellView{cell});
    return cell;
  }
  // A head that ends here, and names `next` as its tail's first relay.
  Datagram cell_to(RelayId next, const SlotKey& key, Step life = 3) {
    return cell_of(std::array{hop(key, life)}, {.first = next, .header = {7}});
  }
  Datagram masked(Datagram cell, Neighbour& from) {
    EXPECT_TRUE(from.links.apply(self(), wall(), CellView{cell}));
    return cell;
  }
  Datagram rightward(const SlotKey& key, Step life = 3) {
    return masked(cell_to(right.descriptor->id, key, life), left);
  }

  void receive(const Endpoint& from, ByteView bytes) {
    copy_bytes(bytes, buffer);
    forwarder.receive(now, from, MutableBytes{buffer}.first(bytes.size()), bytes.size());
  }
  void settle() {
    while (forwarder.poll(now) <= now) {
    }
  }
  // The drops that one datagram causes.
  Reasons drops_for(ByteView bytes, const Endpoint& from = host(2)) {
    context.drops = {};
    receive(from, bytes);
    settle();
    Reasons reasons;
    for (std::size_t i = 0; i < kDropNames.size(); ++i) {
      if (const auto count = context.drops[static_cast<Drop>(i)]) reasons[kDropNames[i]] = count;
    }
    return reasons;
  }
  static Reasons one(std::string_view reason) { return {{reason, 1}}; }

  std::unique_ptr<Attachment> attach(const Endpoint& from) {
    auto client = std::make_unique<Attachment>(identity.public_part(), std::vector{host(1)}, now, random,
                                               uplink, client_drops);
    for (int trip = 0; trip < 3; ++trip) {
      client->poll(now);
      receive(from, uplink.take().at(0).bytes);
      client->receive(now, host(1), socket.last);
    }
    return client;
  }
  Bytes sent_by(Attachment& client, Datagram cell) {
    client.send(now, CellView{cell});
    return uplink.take().at(0).bytes;
  }

  ChaChaRandom random{1};
  Instant now = kStart;
  Context context = context_at_noon(random);
  const Identity identity = identity_from(1);
  const Network network;
  const Payload payload = random.array<kPayloadSize>();
  Socket socket;
  Forwarder forwarder{now, context, identity, network, {{host(1)}, 0, {.cached_keys = 256}}, socket};
  Neighbour left{2, random};
  Neighbour right{3, random};
  Outbox uplink;
  DropCounts client_drops;
  ByteArray<2 * kDatagramSize> buffer{};
};

TEST_F(Forwarding, JoinsAndSendsOnToAnyListedRelayEvenTheOneItCameFrom) {
  const SlotKey key = fresh_key();
  for (Neighbour* next : {&right, &left}) {
    EXPECT_EQ(drops_for(masked(cell_to(next->descriptor->id, key), left)), Reasons{});
    EXPECT_EQ(socket.last_to, next->address);
    ASSERT_TRUE(next->links.remove(self(), wall(), CellView{socket.last}));
    EXPECT_EQ(to_array(CellView{socket.last}.header()), Header{7});
    EXPECT_EQ(open_payload({}, CellView{socket.last}), payload);
  }
  const Forwarder::Counts& counts = forwarder.counts();
  EXPECT_EQ(counts.received, 2U);
  EXPECT_EQ(counts.joined, 2U);
  EXPECT_EQ(counts.forwarded, 2U);
  EXPECT_EQ(counts.cache_misses, 1U);
  EXPECT_EQ(counts.cache_hits, 1U);
}

TEST_F(Forwarding, CarriesAClientsCellBackToItThroughEightSlotsOfItsOwn) {
  const auto client = attach(host(100));
  ASSERT_EQ(forwarder.attachments(), 1U);
  const SlotKey key = fresh_key();
  const std::vector hops(kSlots, hop(key));
  const Tail tail = build_tail(hops, client->handle(), {1}, PayloadKey::generate(random), random);
  EXPECT_EQ(drops_for(sent_by(*client, cell_of(hops, tail)), host(100)), Reasons{});
  EXPECT_EQ(forwarder.counts().handed_over, 1U);
  Datagram arrived = client->receive(now, host(1), socket.last).value();
  TailLayers{hops}.undo({1}, CellView{arrived}.body());
  EXPECT_EQ(open_payload(tail.payload_key, CellView{arrived}), payload);
}

TEST_F(Forwarding, DeliversOnlyToARoleThatItHas) {
  const SlotKey key = fresh_key();
  const auto for_role = [&](Role role) {
    return masked(cell_of({}, build_deliver_tail(hop(key), role, random)), left);
  };
  EXPECT_EQ(drops_for(for_role(Role::kDirectory)), one("bad_command"));
  std::vector<Payload> delivered;
  forwarder.serve_directory([&](Instant, const PayloadKey& opener, CellView cell) {
    delivered.push_back(open_payload(opener, cell));
  });
  EXPECT_EQ(drops_for(for_role(Role{9})), one("bad_command"));
  EXPECT_EQ(drops_for(for_role(Role::kDirectory)), Reasons{});
  EXPECT_EQ(delivered, std::vector{payload});

  forwarder.originate(now, build_deliver_tail(hop(key), Role::kDirectory, random), payload);
  settle();
  EXPECT_EQ(delivered.size(), 1U) << "a role must not be re-entered";
}

TEST_F(Forwarding, CountsEachBadDatagramUnderItsReasonAndAnswersNone) {
  const SlotKey key = fresh_key();
  const Datagram good = rightward(key);
  Bytes longer = to_bytes(good);
  longer.push_back(0);
  Datagram low_order = cell_to(right.descriptor->id, key);
  copy_bytes(DhPublic{}, CellView{low_order}.slot_key());
  const Tail unattached = build_tail(std::array{hop(key)}, Handle{5}, {}, {}, random);

  EXPECT_EQ(drops_for({}), one("wrong_size"));
  EXPECT_EQ(drops_for(ByteView{good}.first(kDatagramSize - 1)), one("wrong_size"));
  EXPECT_EQ(drops_for(ByteView{good}.first(kHalfSize)), one("wrong_size"));
  EXPECT_EQ(drops_for(longer), one("wrong_size"));
  EXPECT_EQ(drops_for(random.array<kDatagramSize>()), one("bad_link"));
  EXPECT_EQ(drops_for(flipped(good, 500)), one("bad_link"));
  EXPECT_EQ(drops_for(good, right.address), one("bad_link"));
  EXPECT_EQ(drops_for(good, host(100)), one("bad_link"));
  EXPECT_EQ(drops_for(flipped(good, 5000)), one("bad_mac"));
  EXPECT_EQ(drops_for(masked(low_order, left)), one("bad_key"));
  EXPECT_EQ(drops_for(rightward(key, 0)), one("expired"));
  EXPECT_EQ(drops_for(rightward(key, kMostStepsAhead + 1)), one("expired"));
  EXPECT_EQ(drops_for(masked(cell_to(RelayId{5}, key), left)), one("unknown_relay"));
  EXPECT_EQ(drops_for(masked(cell_of({}, unattached), left)), one("unknown_handle"));
  EXPECT_EQ(socket.count, 0U);

  EXPECT_EQ(drops_for(good), Reasons{});
  EXPECT_EQ(drops_for(good), one("replayed"));
  now += 3 * kStepLength;
  EXPECT_EQ(drops_for(good), one("expired"));
  EXPECT_EQ(socket.count, 1U);
}

TEST_F(Forwarding, TakesARunApart) {
  const SlotKey key = fresh_key();
  Bytes run = Writer{}.bytes(rightward(key)).bytes(rightward(key)).u8(0).finish();
  forwarder.receive(now, left.address, run, kDatagramSize);
  settle();
  EXPECT_EQ(socket.count, 2U);
  EXPECT_EQ(context.drops[Drop::kWrongSize], 1U);
  EXPECT_EQ(forwarder.counts().cache_misses, 1U)
      << "the second waited behind the first, and shares its X25519";
}

TEST_F(Forwarding, KeepsWorkingForNeighboursThatMissedItsRotation) {
  now += kOnionKeyPeriod + kOnionKeyGrace;
  const Descriptor::Ptr before = forwarder.descriptor();
  const Datagram cell = rightward(fresh_key());
  EXPECT_EQ(drops_for(cell), Reasons{});
  EXPECT_NE(forwarder.descriptor()->onion.keys, before->onion.keys);
  EXPECT_GT(forwarder.descriptor()->published, before->published);
  EXPECT_TRUE(right.links.remove({{}, before}, wall(), CellView{socket.last}));
}

TEST_F(Forwarding, NeverMakesAHitWaitForMisses) {
  const SlotKey cached = fresh_key();
  ASSERT_EQ(drops_for(rightward(cached)), Reasons{});
  const Datagram miss = masked(random.array<kDatagramSize>(), left);
  for (std::size_t i = 0; i < Forwarder::kMostWaitingMisses + 5; ++i) receive(left.address, miss);
  EXPECT_EQ(context.drops[Drop::kMissQueueFull], 5U);
  receive(left.address, rightward(cached));
  EXPECT_EQ(socket.count, 2U);
  EXPECT_EQ(forwarder.counts().cache_misses, 1U) << "no X25519 runs while datagrams are read";

  receive(right.address, masked(cell_to(left.descriptor->id, fresh_key()), right));
  EXPECT_EQ(forwarder.poll(now), now);
  EXPECT_EQ(socket.count, 3U) << "another link's miss must not wait behind the flood";
  EXPECT_LE(forwarder.counts().cache_misses, 1U + 8U);
}

TEST_F(Forwarding, GivesMissesASmallShareWhileHitsPourInAndAllTheTimeAfter) {
  const SlotKey cached = fresh_key();
  ASSERT_EQ(drops_for(rightward(cached)), Reasons{});
  const Datagram miss = masked(random.array<kDatagramSize>(), left);
  for (int i = 0; i < 100; ++i) receive(left.address, miss);
  for (int turn = 0; turn < 8; ++turn) {
    for (int i = 0; i < 64; ++i) receive(left.address, rightward(cached));
    EXPECT_EQ(forwarder.poll(now), now);
  }
  EXPECT_EQ(forwarder.counts().cache_misses, 1U + 2U);
  forwarder.poll(now);
  EXPECT_EQ(forwarder.counts().cache_misses, 1U + 2U + 8U);
}

TEST_F(Forwarding, GivesOneIpv6SubnetOneTurnHoweverManyAddressesItUses) {
  Arrivals flood;
  for (std::uint8_t i = 0; i < 40; ++i) {
    Endpoint from = endpoint("fd00:7::");
    from.address.bytes[15] = i;
    flood.emplace_back(from, sent_by(*attach(from), random.array<kDatagramSize>()));
  }
  for (int round = 0; round < 4; ++round) {
    for (const auto& [from, miss] : flood) receive(from, miss);
  }
  for (int i = 0; i < 4; ++i) receive(left.address, rightward(fresh_key()));
  forwarder.poll(now);
  EXPECT_EQ(forwarder.counts().forwarded, 4U);
}

TEST(Allocations, AreNoticedInEveryForm) {
  struct alignas(64) Wide {
    char byte;
  };
  const std::size_t before = allocations();
  const auto plain = std::make_unique<int>();
  const auto array = std::make_unique<int[]>(3);
  const auto aligned = std::make_unique<Wide>();
  EXPECT_EQ(allocations() - before, 3U);
}

TEST_F(Forwarding, AllocatesNothingForACell) {
  const auto client = attach(host(100));
  const SlotKey cached = fresh_key();
  const auto traffic = [&](int rounds) {
    Arrivals arrivals;
    for (int i = 0; i < rounds; ++i) {
      const Tail tail = build_tail(std::array{hop(cached)}, client->handle(), random.array<16>(), {}, random);
      const Datagram hit = rightward(cached);
      for (const Datagram& cell :
           {hit, hit, rightward(fresh_key()), masked(cell_of({}, tail), left),
            masked(random.array<kDatagramSize>(), left), random.array<kDatagramSize>()}) {
        arrivals.push_back({left.address, to_bytes(cell)});
      }
      arrivals.push_back({host(100), sent_by(*client, cell_to(right.descriptor->id, cached))});
    }
    return arrivals;
  };
  const auto allocations_for = [&](const Arrivals& arrivals) {
    const std::size_t before = allocations();
    for (std::size_t i = 0; i < arrivals.size(); ++i) {
      socket.blocked = i % 100 < 50;
      receive(arrivals[i].first, arrivals[i].second);
      if (i % 30 == 0) settle();
    }
    socket.blocked = false;
    settle();
    return allocations() - before;
  };

  EXPECT_GT(allocations_for(traffic(1)), 0U)
      << "a link's masks and a step's filter are made when first needed";
  // More fresh keys than the cache holds, so that it evicts too.
  EXPECT_EQ(allocations_for(traffic(300)), 0U);
  EXPECT_EQ(forwarder.counts().forwarded, 3U * 301);
  EXPECT_EQ(forwarder.counts().handed_over, 301U);
  EXPECT_GE(forwarder.counts().cache_misses, 2U * 301);
  EXPECT_EQ(context.drops[Drop::kReplayed], 301U);
}

}  // namespace
}  // namespace spindrift
