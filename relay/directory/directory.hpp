#pragma once

#include "relay/directory/agreement.hpp"
#include "relay/directory/bulletin.hpp"
#include "relay/directory/catch_up.hpp"
#include "relay/directory/chair.hpp"
#include "relay/directory/registrar.hpp"
#include "relay/directory/tail_shelf.hpp"
#include "relay/public_sessions.hpp"

namespace spindrift {

// The directory role of one machine: it hands requests to its parts, and holds those that wait for news.
class Directory {
 public:
  static constexpr std::size_t kMostWaiting = 65'536;  // Of each kind.

  // The parts of the relay that it runs in.
  struct Node {
    const Identity& identity;
    Uplink& uplink;
    NetworkView& view;
    Registration& registration;
    Forwarder& forwarder;
  };

  Directory(Instant now, const Node& node, Store& store, const IdentitySeed& authority);
  Directory(const Directory&) = delete;
  Directory& operator=(const Directory&) = delete;

  Instant poll(Instant now, const Contact::Declaration& own);
  [[nodiscard]] Instant sessions_due() const { return sessions_.deadline(); }
  // Why it takes no part in the network's directory, with the fix; empty if it does.
  [[nodiscard]] std::string_view problem() const;

  [[nodiscard]] Registrar& registrar() { return registrar_; }
  // Whether it has copied the other authorities' leases. Empty at a front end that leaves this to another.
  [[nodiscard]] std::optional<bool> caught_up() const {
    return chair_.held() ? std::optional{catch_up_.complete()} : std::nullopt;
  }

  [[nodiscard]] RelayRegistry& registry() { return registrar_.registry(); }
  [[nodiscard]] Leases& leases() { return leases_; }

 private:
  using Ticket = PublicSessions::Ticket;

  struct Asker {
    Ticket ticket;
    SessionBinding binding;
  };
  struct WaitingRelay {
    Ticket ticket;
    Instant until;
    RelaysRequest request;
  };
  struct WaitingService {
    Ticket ticket;
    Instant until;
  };

  void on_request(const Asker& asker, ByteView bytes);
  // Each ends in one answer(), at once or later.
  void handle(const Asker& asker, const TimeRequest& request);
  void handle(const Asker& asker, const RelaysRequest& request);
  void handle(const Asker& asker, const RegisterRequest& request);
  void handle(const Asker& asker, const ClaimRequest& request);
  void handle(const Asker& asker, const PublishRequest& request);
  void handle(const Asker& asker, const LookUpRequest& request);
  void handle(const Asker& asker, const VoteRequest& request);
  void handle(const Asker& asker, const HolderRequest& request);
  void handle(const Asker& asker, const LeasesRequest& request);
  void answer(const Ticket& ticket, Reply reply);
  Ledger::Done answerer(const Asker& asker);

  [[nodiscard]] bool has_news(const RelaysRequest& request) const;
  [[nodiscard]] Reply news(const RelaysRequest& request) const;
  void shelve(const Ticket& ticket, const PublishRequest& request);
  void add_tails(const Asker& asker, std::uint64_t solution, Reply& reply);
  void release_publisher(const VerifyKey& service);
  void poll_waiting();

  Office office_;
  Chair chair_{office_};
  Registrar registrar_;
  Agreement agreement_{office_, registrar_.registry()};
  Bulletin bulletin_;
  Leases leases_{office_};
  CatchUp catch_up_{office_, leases_};
  TailShelf shelf_;
  PublicSessions sessions_;

  Contact::Declaration declared_;
  Instant next_declaration_ = kLongAgo;
  std::vector<WaitingRelay> waiting_relays_;
  std::map<VerifyKey, WaitingService> waiting_services_;
  RelayTable::Ptr announced_;
  std::uint32_t announced_serial_ = 0;
  Instant next_sweep_ = kLongAgo;
};

}  // namespace spindrift
