#pragma once

#include "relay/public_role.hpp"

namespace spindrift {

// The sessions that anonymous clients hold with a directory, each carrying requests on streams of their
// own.
class PublicSessions {
 public:
  static constexpr std::size_t kMostSessions = 32'768;

  static constexpr Duration kPatience = 150s;

  struct Ticket {
    SessionId session;
    StreamId stream;
  };
  // Every request gets one answer(), at once or later.
  using OnRequest = std::function<void(Instant, const Ticket&, const SessionBinding&, ByteView)>;

  PublicSessions(Context& context, const DhKeyPair& key, Forwarder& forwarder, OnRequest on_request);

  void receive(Instant now, const PayloadKey& payload_key, CellView cell);
  // Does nothing if the session has gone.
  void answer(const Ticket& ticket, Bytes reply);
  // The asker has shown that it holds this key. A trusted one may send large requests.
  void identify(const Ticket& ticket, const VerifyKey& key, bool trusted);
  // Zeros if it has shown none.
  [[nodiscard]] VerifyKey identity_of(const Ticket& ticket) const;
  // Returns true only once in a session, for what a puzzle that is bound to it has paid for.
  bool redeem(const Ticket& ticket);
  Instant poll(Instant now);
  [[nodiscard]] Instant deadline() const { return clients_.deadline(); }

 private:
  struct Client {
    Client(Instant now, Context& context, Carrier& carrier, const Opening& opening)
        : session{now, context, carrier, opening, nullptr} {}
    Session session;
    std::map<StreamId, Bytes> arriving;
    std::size_t unanswered = 0;
    std::optional<StreamId> oversized;  // Refused already; the rest of it is thrown away.
    VerifyKey identity{};
    bool trusted = false;
    bool redeemed = false;
  };

  void open(Instant now, const Payload& payload, const PayloadKey& payload_key, ByteView mac);
  void read_requests(Instant now, SessionId id, Client& client);

  Context& context_;
  HeadlessCarrier carrier_;
  OnRequest on_request_;
  HandshakeGate gate_;
  SessionTable<Client> clients_;
};

}  // namespace spindrift
