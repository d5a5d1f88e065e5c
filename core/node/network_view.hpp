#pragma once

#include "core/node/directory_session.hpp"
#include "core/path/uplink.hpp"

namespace spindrift {

// What a node has learnt from the authorities and checked: the time, the list and the descriptors.
class NetworkView {
 public:
  // A relay's clock must never step back; a client's may.
  enum class Kind : std::uint8_t { kClient, kRelay };

  NetworkView(Context& context, const Network& network, Kind kind);

  void ask_time(Instant now, DirectorySession& session);
  // `done` is told whether the reply was sound.
  void ask_relays(Instant now, DirectorySession& session, bool wait, std::function<void(Instant, bool)> done);
  // A session with an authority, which sees this node's address.
  std::unique_ptr<DirectorySession> open_direct(Instant now, Uplink& uplink);
  // The time from an attachment, which is taken as it is: there is nothing yet to check it against.
  void start_clock(Instant now, WallTime time);
  // The list and descriptors, to keep on disk. Restoring checks their signatures, and ignores a bad copy.
  [[nodiscard]] Bytes snapshot() const;
  void restore(ByteView snapshot);
  // Descriptors from a guard, of which only the authorities' are kept.
  void on_guard_news(ByteView news);

  [[nodiscard]] const Network& network() const { return network_; }
  [[nodiscard]] const RelayTable::Ptr& relays() const { return relays_; }
  // Whether the list is in force, and the onion keys are recent enough to work.
  [[nodiscard]] bool current(Instant now) const;
  [[nodiscard]] Descriptor::Ptr descriptor_of(const Authority& authority) const;
  [[nodiscard]] const Authority& draw_authority() const;

 private:
  void on_signed_time(Instant now, const Authority& authority, WallTime time);
  void set_clock(Instant now, WallTime time);
  bool apply(Instant now, const Reply& reply);
  void merge(const std::vector<Bytes>& descriptors);

  Context& context_;
  const Network& network_;
  Kind kind_;
  std::map<VerifyKey, Duration> offsets_;
  TokenBucket correction_;  // In seconds.
  Bytes list_document_;
  RelayList list_;
  RelayTable::Descriptors descriptors_;
  RelayTable::Descriptors from_guards_;
  RelayTable::Ptr relays_ = std::make_shared<RelayTable>();
  WallTime synced_{};
  bool complete_ = false;
};

}  // namespace spindrift
