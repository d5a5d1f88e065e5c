#pragma once

#include "core/session/conduits.hpp"
#include "relay/public_role.hpp"

namespace spindrift {

// The sessions that anonymous clients hold with an exit. What they ask for is the host's business.
class ExitSessions {
 public:
  static constexpr std::size_t kMostSessions = 4096;
  static constexpr std::size_t kMostHalfOpen = 1024;
  // A client that sleeps or roams for less than this keeps its connections.
  static constexpr Duration kPatience = 15min;
  static constexpr Duration kIdleBeforeEviction = 10s;

  class Host {
   public:
    virtual ~Host() = default;
    virtual void on_errand(Instant now, SessionId client, const Errand& errand,
                           std::unique_ptr<Conduit> conduit) = 0;
    // An IP packet in the carried form.
    virtual void on_packet(Instant now, SessionId client, ByteView packet) = 0;
    // Its transport is gone after this, and its conduits are cut.
    virtual void on_left(SessionId client) = 0;
  };

  ExitSessions(Context& context, const DhKeyPair& key, Forwarder& forwarder, Host& host,
               std::size_t most_sessions = kMostSessions);
  ~ExitSessions();
  ExitSessions(const ExitSessions&) = delete;
  ExitSessions& operator=(const ExitSessions&) = delete;

  Instant poll(Instant now);
  [[nodiscard]] Instant deadline() const { return clients_.deadline(); }
  // Null if the client has gone. What is written to it leaves at the next poll.
  Transport* transport_of(SessionId client);
  // Tells every client that its session is over, and from then on opens none until reopen().
  void close(Instant now);
  void reopen() { closed_ = false; }

  [[nodiscard]] std::size_t size() const { return clients_.size(); }

 private:
  struct Client {
    Client(Instant now, ExitSessions& owner, const Opening& opening);

    HeadlessCarrier carrier;
    Session session;
    Conduits conduits;
    Instant last_used;  // For more than a check.
  };

  void receive(Instant now, const PayloadKey& payload_key, CellView cell);
  void open(Instant now, const Opening& opening);
  bool make_room(Instant now);
  void remove(SessionId id);

  Context& context_;
  Forwarder& forwarder_;
  Host& host_;
  std::size_t most_sessions_;
  HandshakeGate gate_;
  std::deque<SessionId> newest_;  // Only these may be half open.
  std::size_t next_line_ = 0;
  Instant now_{};
  bool closed_ = false;
  SessionTable<Client> clients_;
};

}  // namespace spindrift
