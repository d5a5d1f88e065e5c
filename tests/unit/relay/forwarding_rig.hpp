#pragma once

#include "core/cell/builder.hpp"
#include "core/link/attachment.hpp"
#include "relay/forwarder.hpp"
#include "tests/unit/core/support.hpp"

namespace spindrift {

// Keeps the latest datagram, without allocating, and all of them if asked to.
struct LatestSocket final : DatagramSink {
  void send(const Endpoint& to, ByteView datagram) override {
    ++count;
    last_to = to;
    copy_bytes(datagram, last);
    if (all) all->send(to, datagram);
  }
  [[nodiscard]] bool congested() const override { return blocked; }

  std::size_t count = 0;
  Endpoint last_to;
  Datagram last{};
  bool blocked = false;
  std::optional<Outbox> all;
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

inline Context context_at_noon(Random& random) {
  Context context{random};
  context.clock.set(kStart, kNoon);
  return context;
}

// One forwarder between two listed relays, which the test plays.
struct ForwardingRig {
  using Arrivals = std::vector<std::pair<Endpoint, Bytes>>;
  using Reasons = std::map<std::string_view, std::uint64_t>;

  ForwardingRig() {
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
    forwarder.receive(now, std::array{Received{from, MutableBytes{buffer}.first(bytes.size())}});
  }
  static std::vector<Received> batch_of(Arrivals& arrivals) {
    std::vector<Received> batch;
    for (auto& [from, bytes] : arrivals) batch.push_back({from, bytes});
    return batch;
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
  LatestSocket socket;
  Forwarder forwarder{now, context, identity, network, {{host(1)}, 0, {.cached_keys = 256}}, socket};
  Neighbour left{2, random};
  Neighbour right{3, random};
  Outbox uplink;
  DropCounts client_drops;
  ByteArray<2 * kDatagramSize> buffer{};
};

}  // namespace spindrift
