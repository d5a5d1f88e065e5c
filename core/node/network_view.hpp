#pragma once

#include "core/node/directory_session.hpp"
#include "core/node/time_keeper.hpp"
#include "core/path/uplink.hpp"
#include "core/records/catalogue.hpp"
#include "core/records/network_history.hpp"

namespace spindrift {

// What a node has learnt from the authorities and checked: the network file's updates, the time, the list and
// the descriptors.
class NetworkView {
 public:
  using Kind = TimeKeeper::Kind;

  NetworkView(Context& context, NetworkHistory history, Kind kind);
  NetworkView(const NetworkView&) = delete;
  NetworkView& operator=(const NetworkView&) = delete;

  // A session with an authority, which sees this node's address.
  std::unique_ptr<DirectorySession> open_direct(Instant now, Uplink& uplink, const Authority& authority);
  void ask_time(Instant now, DirectorySession& session);
  void start_clock(Instant now, WallTime guard_time) { time_.on_guard_time(now, guard_time); }

  // Asks for what has changed since then, and for whatever is missing.
  [[nodiscard]] RelaysRequest request(Instant now, WallTime since) const;
  // Returns true if the reply was sound, and has left nearly nothing missing.
  bool apply(Instant now, const Reply& reply);
  // The onion keys that were published before then have all arrived.
  void mark_synced(WallTime until) { synced_ = until; }
  // Zero unless changes since then would be enough.
  [[nodiscard]] WallTime synced(Instant now) const;
  // Makes a new table of what has arrived. Returns when to call again.
  Instant poll(Instant now);

  // What an authority learns at first hand.
  Catalogue& catalogue() { return catalogue_; }
  Status apply_update(ByteView document) { return history_.apply(document); }

  // The list and descriptors, to keep on disk. Restoring checks their signatures, and ignores a bad copy.
  [[nodiscard]] Bytes snapshot() const;
  void restore(ByteView snapshot);
  // Descriptors from a guard, of which only the authorities' are kept.
  void on_guard_news(ByteView news);

  [[nodiscard]] const NetworkHistory& history() const { return history_; }
  [[nodiscard]] const Network& network() const { return history_.current(); }
  [[nodiscard]] const RelayTable::Ptr& relays() const { return relays_; }
  // Whether the list is in force, and the onion keys are recent enough to work.
  [[nodiscard]] bool current(Instant now) const;
  [[nodiscard]] Descriptor::Ptr descriptor_of(const Authority& authority) const;

 private:
  void renew_table(Instant now);

  Context& context_;
  NetworkHistory history_;
  Kind kind_;
  TimeKeeper time_;
  Catalogue catalogue_;
  RelayTable::Descriptors from_guards_;
  RelayTable::Ptr relays_ = std::make_shared<RelayTable>();
  WallTime synced_{};
  Instant next_table_ = kLongAgo;
};

}  // namespace spindrift
