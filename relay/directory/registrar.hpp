#pragma once

#include "relay/directory/meter.hpp"
#include "relay/directory/office.hpp"
#include "relay/directory/relay_registry.hpp"

namespace spindrift {

// Fills the registry: it tests the relays that register, measures them, and keeps their records in the store.
class Registrar {
 public:
  static constexpr std::size_t kMostTests = 256;  // Besides one for each listed relay.

  Registrar(Office& office, Uplink& uplink) : office_{office}, uplink_{uplink}, registry_{office.network()} {}

  // `done` is called at once, or after a test.
  void admit(const RelayRegistry::Record& declared, std::function<void(Status)> done);
  // Only the front end in the chair measures and saves.
  Instant poll(bool in_chair);

  // Whether the store has been read, so that a vote would not drop relays that were listed before.
  [[nodiscard]] bool ready() const { return ready_; }
  [[nodiscard]] RelayRegistry& registry() { return registry_; }

 private:
  // An address is listed only once its relay has answered there, or anyone could aim the network at a third
  // party.
  struct Test {
    RelayRegistry::Record declared;
    std::function<void(Status)> done;
    Instant until;
    std::shared_ptr<Attachment> link;
  };

  void add(const RelayRegistry::Record& declared, bool tested);
  [[nodiscard]] bool is_testing(const VerifyKey& identity) const;
  Instant poll_tests();
  Instant poll_meter();
  void load(Bytes from);
  void save();

  Office& office_;
  Uplink& uplink_;
  RelayRegistry registry_;
  std::list<Test> tests_;
  std::unique_ptr<Meter> meter_;
  Instant next_measurement_ = kLongAgo;
  Instant next_sweep_ = kLongAgo;
  Instant next_load_ = kLongAgo;
  Instant next_save_ = kLongAgo;
  bool ready_ = false;
  bool in_chair_ = true;
};

}  // namespace spindrift
