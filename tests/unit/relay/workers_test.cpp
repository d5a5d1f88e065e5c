#include <thread>

#include "tests/unit/relay/forwarding_rig.hpp"

namespace spindrift {
namespace {

class Workers : public testing::Test, public ForwardingRig {
 protected:
  static void run(ForwardingWorker& worker, Instant when, Arrivals arrivals) {
    worker.receive(when, batch_of(arrivals));
    while (worker.poll(when) <= when) {
    }
  }
  // Gives a datagram to the first worker, and what it posts to the main thread.
  void pass(const Endpoint& from, ByteView bytes) {
    run(first, now, {{from, to_bytes(bytes)}});
    if (first.has_posted()) forwarder.collect_parcels(now);
    settle();
  }

  LatestSocket first_socket;
  LatestSocket second_socket;
  ForwardingWorker& first = forwarder.add_worker(first_socket, std::make_unique<ChaChaRandom>(2));
  ForwardingWorker& second = forwarder.add_worker(second_socket, std::make_unique<ChaChaRandom>(3));
};

TEST_F(Workers, PassACellOnceWhicheverThreadsAndLinksItsCopiesComeBy) {
  constexpr std::size_t kCells = 2000;
  const auto client = attach(host(100));
  const SlotKey key = fresh_key();
  for (ForwardingWorker* worker : {&first, &second})
    run(*worker, now, {{left.address, to_bytes(rightward(key))}});
  drops_for(rightward(key));
  std::array<Arrivals, 3> copies;
  for (std::size_t i = 0; i < kCells; ++i) {
    const Datagram cell = cell_to(right.descriptor->id, key);
    copies[0].emplace_back(left.address, to_bytes(masked(cell, left)));
    copies[1].emplace_back(host(100), sent_by(*client, cell));
    copies[2].emplace_back(right.address, to_bytes(masked(cell, right)));
  }
  socket.count = first_socket.count = second_socket.count = 0;
  {
    const std::jthread one{[&] { run(first, now, std::move(copies[0])); }};
    const std::jthread other{[&] { run(second, now, std::move(copies[1])); }};
    forwarder.receive(now, batch_of(copies[2]));
  }
  EXPECT_EQ(socket.count + first_socket.count + second_socket.count, kCells);
  EXPECT_EQ(forwarder.counts().forwarded, kCells + 3);
  EXPECT_EQ(forwarder.drops()[Drop::kReplayed], 2 * kCells);
}

TEST_F(Workers, LeaveAttachingAndHalvesToTheMainThreadAndCarryTheClientsCells) {
  Attachment client{identity.public_part(), {host(1)}, now, random, uplink, client_drops};
  for (int trip = 0; trip < 3; ++trip) {
    client.poll(now);
    pass(host(100), uplink.take().at(0).bytes);
    client.receive(now, host(1), socket.last);
  }
  ASSERT_EQ(forwarder.attachments(), 1U);
  const SlotKey key = fresh_key();
  const auto boomerang = [&] {
    return sent_by(client, cell_of({}, build_tail(std::array{hop(key)}, client.handle(), random.array<16>(),
                                                  {}, random)));
  };
  for (int i = 0; i < 4; ++i, now += kAttachmentTimeout / 2) {
    pass(host(100), boomerang());
    EXPECT_TRUE(client.receive(now, host(1), first_socket.last));
  }
  EXPECT_EQ(first_socket.count, 4U) << "cells that only a worker sees must keep the link alive";

  Datagram whole = datagram_of(boomerang());
  Halves{identity.noise.public_key, 1}.send(host(1), CellView{whole}, random, uplink);
  for (const Sent& half : uplink.take()) pass(host(100), half.bytes);
  EXPECT_EQ(forwarder.counts().handed_over, 5U);
}

TEST_F(Workers, GetDeliveriesToTheMainThreadThroughAFloodOfJunk) {
  std::vector<Payload> delivered;
  forwarder.serve_directory([&](Instant, const PayloadKey& opener, CellView cell) {
    delivered.push_back(open_payload(opener, cell));
  });
  run(first, now, Arrivals(ParcelQueue::kMostParcels, {host(100), Bytes(kDatagramSize)}));
  const SlotKey key = fresh_key();
  pass(left.address, masked(cell_of({}, build_deliver_tail(hop(key), Role::kDirectory, random)), left));
  EXPECT_EQ(delivered, std::vector{payload});
  EXPECT_EQ(forwarder.drops()[Drop::kBadLink], ParcelQueue::kMostFromStrangers);
  EXPECT_EQ(forwarder.drops()[Drop::kCongested], ParcelQueue::kMostParcels - ParcelQueue::kMostFromStrangers);
}

TEST_F(Workers, ShowEveryCellToTheCatcherAndStopWhenTheForwarderIsClosed) {
  int seen = 0;
  forwarder.catch_own_cells([&](Instant, CellView) { return ++seen == 1; });
  const SlotKey key = fresh_key();
  for (int i = 0; i < 2; ++i) pass(left.address, rightward(key));
  forwarder.set_open(false);
  pass(left.address, rightward(key));
  EXPECT_EQ(seen, 2);
  EXPECT_EQ(forwarder.counts().forwarded, 1U);
  EXPECT_EQ(forwarder.drops()[Drop::kNotReady], 1U);
}

TEST_F(Workers, ForgetARetiredKeyThoughTheyAreBusyWhileEverythingChanges) {
  const SlotKey retired = fresh_key();
  const Arrivals load(40, {left.address, to_bytes(rightward(retired))});
  std::atomic<Instant> time = now;
  const auto keep_busy = [&](const std::stop_token& stop, ForwardingWorker* worker) {
    while (!stop.stop_requested()) run(*worker, time, load);
  };
  for (ForwardingWorker* worker : {&first, &second}) run(*worker, now, load);
  {
    const std::jthread one{keep_busy, &first};
    const std::jthread other{keep_busy, &second};
    for (std::uint32_t round = 0; round < 12; ++round) {
      for (const std::uint64_t before = forwarder.counts().received; forwarder.counts().received == before;)
        std::this_thread::yield();
      time = now += kOnionKeyPeriod / 4;
      forwarder.poll(now);
      forwarder.collect_parcels(now);
      forwarder.set_relays(table_of({left.descriptor, right.descriptor, forwarder.descriptor()}));
      forwarder.reconfigure(now, {{host(1)}, 1e9 + round, {.cached_keys = 256}});
      attach(host(100 + round));
    }
  }
  EXPECT_EQ(forwarder.counts().forwarded, 1U);
  left.links.retain({});
  right.links.retain({});
  for (ForwardingWorker* worker : {&first, &second}) {
    const std::uint64_t bad_macs = forwarder.drops()[Drop::kBadMac];
    const std::uint64_t forwarded = forwarder.counts().forwarded;
    run(*worker, now,
        {{left.address, to_bytes(rightward(retired))}, {left.address, to_bytes(rightward(fresh_key()))}});
    EXPECT_EQ(forwarder.drops()[Drop::kBadMac], bad_macs + 1);
    EXPECT_EQ(forwarder.counts().forwarded, forwarded + 1);
  }
  EXPECT_TRUE(right.links.remove(self(), wall(), CellView{second_socket.last}));
}

}  // namespace
}  // namespace spindrift
