#include "tests/bench/directory_crowd.hpp"

namespace spindrift::sim {
namespace {

constexpr Duration kTick = 5s;
constexpr std::size_t kTicksPerRegistration = 12;

}  // namespace

Crowd::Crowd(RelayNetwork& network, std::size_t size)
    : network_{network}, random_{network.world.random()}, next_tick_{network.world.now()} {
  // So that their rotations are spread evenly over the hour.
  while (members_.size() + network.relays.size() < size)
    members_.push_back(newcomer(kOnionKeyGrace + random_.between(0s, kOnionKeyPeriod)));
  for (Member& member : members_) publish(member);
  const Instant limit = network.world.now() + 15min;
  while (listed() < size) {
    if (network.world.now() > limit) throw std::runtime_error{"the crowd was not listed"};
    run_for(kTick);
  }
  run_for(kTick * kTicksPerRegistration);
}

std::size_t Crowd::listed() const { return network_.authority.node->relays().usable(); }

Crowd::Member Crowd::newcomer(Duration age) {
  IpAddress ipv6{random_.array<16>()};
  ipv6.bytes[0] = 0xfd;
  return {Identity{IdentitySeed::generate(random_)},
          {{IpAddress::v4(0x0a000000 + ++arrivals_), kDefaultPort}, {ipv6, kDefaultPort}},
          OnionKeys{wall() - age, random_}};
}

void Crowd::run_for(Duration duration) {
  World& world = network_.world;
  for (const Instant end = world.now() + duration; world.now() < end;) {
    if (world.now() >= next_tick_) tick();
    world.run_for(std::min(end, next_tick_) - world.now());
  }
}

void Crowd::tick() {
  next_tick_ += kTick;
  const std::size_t turn = ticks_++ % kTicksPerRegistration;
  const double chance = kChurn * seconds_of(kTick) / seconds_of(1h);
  for (std::size_t i = 0; i < members_.size(); ++i) {
    Member& member = members_[i];
    const DhPublic newest = member.keys.schedule().key(member.keys.schedule().newer_bit).public_key;
    if (random_.chance(chance)) member = newcomer(0s);
    if (random_.chance(chance)) member.keys = OnionKeys{wall(), random_};
    if (random_.chance(chance))
      member.record.capacity_kbit = member.record.capacity_kbit == 1000 ? 200 : 1000;
    if (wall() >= member.keys.rotates_at()) member.keys.rotate(wall(), random_);
    if (newest != member.keys.schedule().key(member.keys.schedule().newer_bit).public_key) {
      publish(member);
    } else if (i % kTicksPerRegistration == turn) {
      tell(member.record);
    }
  }
  for (const SimRelay& relay : network_.relays) tell({relay.lone_forwarder->descriptor()});
  for (SimRelay& authority : network_.authorities) authority.host.wake();
  if (turn != 0) return;
  const auto table = std::make_shared<const RelayTable>(network_.authority.node->relays());
  for (SimRelay& relay : network_.relays) relay.lone_forwarder->set_relays(table);
}

void Crowd::publish(Member& member) {
  member.record.descriptor =
      Descriptor::sign(member.identity, member.addresses, member.keys.schedule(), wall());
  tell(member.record);
}

// As if it had registered with each authority, and passed the test of its address.
void Crowd::tell(const RelayRegistry::Record& record) {
  for (const SimRelay& authority : network_.authorities) {
    Directory& directory = *authority.node->directory();
    directory.registry().add(wall(), record, true);
    directory.registrar().admit(record, [](Status) {});
  }
}

}  // namespace spindrift::sim
