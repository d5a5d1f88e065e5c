#pragma once

#include "core/node/network_view.hpp"
#include "core/path/uplink.hpp"

namespace spindrift {

// A relay's standing session with an authority: it gets the time, keeps its own descriptor registered, and
// waits there for changes to the others', so that a restarted relay is usable again within moments.
class Registration {
 public:
  Registration(Uplink& uplink, const Identity& identity, const Network& network, double bits_per_second);

  // `own` is null until the time is known and there are onion keys to publish.
  Instant poll(Instant now, const Descriptor::Ptr& own);

  [[nodiscard]] const RelayTable::Ptr& relays() const { return view_.relays(); }
  // Why the relay may not be listed; empty if all is well so far.
  [[nodiscard]] std::string_view problem() const { return problem_; }

 private:
  void connect(Instant now);
  void register_with(Instant now, const Descriptor::Ptr& own);
  void wait_for_changes(Instant now);

  Uplink& uplink_;
  const Identity& identity_;
  std::uint32_t capacity_kbit_;
  NetworkView view_;
  std::unique_ptr<DirectorySession> session_;
  Descriptor::Ptr registered_;
  std::string_view problem_;
  Instant next_connect_ = kLongAgo;
  Instant next_register_ = kLongAgo;
  Instant next_time_ = kLongAgo;
  Instant next_changes_ = kLongAgo;
};

}  // namespace spindrift
