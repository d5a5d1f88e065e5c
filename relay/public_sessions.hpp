#pragma once

#include "core/base/token_bucket.hpp"
#include "core/session/session.hpp"
#include "relay/forwarder.hpp"

namespace spindrift {

// The sessions that anonymous clients hold with a public role, each carrying requests on streams of their
// own.
class PublicSessions {
 public:
  static constexpr std::size_t kMostSessions = 32'768;
  static constexpr std::size_t kMostUnanswered = 8;  // Requests, in one session.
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
  Instant poll(Instant now);
  [[nodiscard]] Instant deadline() const { return agenda_.empty() ? kNever : agenda_.begin()->first; }

 private:
  class HeadlessCarrier final : public Carrier {
   public:
    explicit HeadlessCarrier(Forwarder& forwarder) : forwarder_{forwarder} {}
    [[nodiscard]] Kind kind() const override { return Kind::kAtPublic; }
    [[nodiscard]] bool ready() const override { return true; }
    BranchIndex send(Instant now, const Tail& tail, const Payload& payload) override {
      forwarder_.originate(now, tail, payload);
      return 0;
    }

   private:
    Forwarder& forwarder_;
  };

  struct Client {
    Client(Instant now, Context& context, Carrier& carrier, const Opening& opening)
        : session{now, context, carrier, opening, nullptr} {}
    Session session;
    std::map<StreamId, Bytes> arriving;
    std::size_t unanswered = 0;
    Instant due = kNever;
  };

  void open(Instant now, const Payload& payload, const PayloadKey& payload_key);
  void schedule(SessionId id, Client& client, Instant due);
  void read_requests(Instant now, SessionId id, Client& client);

  Context& context_;
  const DhKeyPair& key_;
  HeadlessCarrier carrier_;
  OnRequest on_request_;
  TokenBucket handshakes_{2000, 2000};
  std::map<SessionId, Client> clients_;
  std::set<std::pair<Instant, SessionId>> agenda_;
};

}  // namespace spindrift
