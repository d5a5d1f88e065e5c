#pragma once

#include "core/records/puzzle.hpp"
#include "core/session/session.hpp"
#include "relay/forwarder.hpp"

// What a directory and an exit both need to hold sessions with strangers.
namespace spindrift {

// A public role's cells need no head.
class HeadlessCarrier final : public Carrier {
 public:
  // `line` is where its cells wait if the relay's way out is busy.
  HeadlessCarrier(Forwarder& forwarder, Kind kind, std::size_t line = 0)
      : forwarder_{forwarder}, kind_{kind}, line_{line} {}

  [[nodiscard]] Kind kind() const override { return kind_; }
  [[nodiscard]] bool ready() const override { return true; }
  BranchIndex send(Instant now, const Tail& tail, const Payload& payload) override {
    forwarder_.originate(now, tail, payload, line_);
    return 0;
  }

 private:
  Forwarder& forwarder_;
  Kind kind_;
  std::size_t line_;
};

// Reads the openings that have paid the price of the moment.
class HandshakeGate {
 public:
  // It reads no more than `most_per_second`, whatever they pay.
  HandshakeGate(Context& context, const DhKeyPair& key, const Price::Terms& terms, double most_per_second)
      : context_{context}, key_{key}, price_{terms}, handshakes_{most_per_second, most_per_second} {}

  // Counts a drop if it returns nothing.
  std::optional<Opening> admit(Instant now, const Payload& payload, const PayloadKey& payload_key,
                               ByteView mac);

 private:
  Context& context_;
  const DhKeyPair& key_;
  Price price_;
  TokenBucket handshakes_;
};

// Sessions by their id, each with the time of its next poll, so that a turn costs nothing for the idle ones.
template <class Client>
class SessionTable {
 public:
  struct Entry : Client {
    using Client::Client;
    Instant due = kNever;
  };

  // It is due at once.
  template <class... Arguments>
  Client& add(SessionId id, Arguments&&... arguments) {
    entries_.try_emplace(id, std::forward<Arguments>(arguments)...);
    return *wake(id);
  }
  [[nodiscard]] Client* find(SessionId id) { return entry_of(id); }
  [[nodiscard]] const Client* find(SessionId id) const {
    const auto found = entries_.find(id);
    return found != entries_.end() ? &found->second : nullptr;
  }
  // Finds it, and makes it due no later than `at`.
  Client* wake(SessionId id, Instant at = kLongAgo) {
    Entry* entry = entry_of(id);
    if (entry != nullptr && at < entry->due) schedule(id, *entry, at);
    return entry;
  }
  void erase(SessionId id) {
    // Out of the table first, since its destruction may look there.
    if (const auto node = entries_.extract(id)) agenda_.erase({node.mapped().due, id});
  }

  // `visit(id, client)` returns when that session is next due. It may erase the session, and no other.
  template <class Visit>
  Instant poll(Instant now, Visit visit) {
    while (deadline() <= now) {
      const SessionId id = agenda_.begin()->second;
      const Instant due = std::clamp(visit(id, *find(id)), now + 1us, now + Session::kHalfOpenLife);
      if (Entry* entry = entry_of(id)) schedule(id, *entry, due);
    }
    return deadline();
  }
  [[nodiscard]] Instant deadline() const { return agenda_.empty() ? kNever : agenda_.begin()->first; }

  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] auto begin() { return entries_.begin(); }
  [[nodiscard]] auto end() { return entries_.end(); }

 private:
  Entry* entry_of(SessionId id) {
    const auto found = entries_.find(id);
    return found != entries_.end() ? &found->second : nullptr;
  }
  void schedule(SessionId id, Entry& entry, Instant due) {
    agenda_.erase({std::exchange(entry.due, due), id});
    agenda_.emplace(due, id);
  }

  std::set<std::pair<Instant, SessionId>> agenda_;
  std::map<SessionId, Entry> entries_;
};

}  // namespace spindrift
