#pragma once

#include "core/node/directory_session.hpp"
#include "core/records/relay_table.hpp"

namespace spindrift {

// What a node has learnt from the authorities and checked: the time, the list and the descriptors.
class NetworkView {
 public:
  // A relay's clock must never step back; a client's may.
  enum class Kind : std::uint8_t { kClient, kRelay };

  NetworkView(Context& context, const Network& network, Kind kind)
      : context_{context}, network_{network}, kind_{kind} {}

  void ask_time(Instant now, DirectorySession& session);
  // `done` is told whether the reply was sound.
  void ask_relays(Instant now, DirectorySession& session, bool wait, std::function<void(Instant, bool)> done);
  // An authority's word on the time, authenticated and fresh.
  void on_time(Instant now, const Authority& authority, WallTime time);
  // Descriptors from a guard, of which only the authorities' are kept.
  void on_guard_news(ByteView news);

  [[nodiscard]] const Network& network() const { return network_; }
  [[nodiscard]] const RelayTable::Ptr& relays() const { return relays_; }
  [[nodiscard]] bool current(Instant now) const { return relays_->expires() > context_.clock.at(now); }
  [[nodiscard]] Descriptor::Ptr descriptor_of(const Authority& authority) const;
  [[nodiscard]] const Authority& draw_authority() const;

 private:
  bool apply(Instant now, const Reply& reply);

  Context& context_;
  const Network& network_;
  Kind kind_;
  std::map<VerifyKey, Duration> offsets_;
  RelayList list_;
  RelayTable::Descriptors descriptors_;
  RelayTable::Descriptors from_guards_;
  RelayTable::Ptr relays_ = std::make_shared<RelayTable>();
  WallTime synced_{};
};

}  // namespace spindrift
