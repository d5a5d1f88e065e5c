#pragma once

#include <list>

#include "core/path/uplink.hpp"
#include "relay/directory/leases.hpp"
#include "relay/directory/relay_registry.hpp"
#include "relay/directory/tail_shelf.hpp"
#include "relay/public_sessions.hpp"

namespace spindrift {

// The directory role of an authority: it answers requests, and holds those that wait for news.
class Directory {
 public:
  static constexpr std::size_t kMostWaiting = 65'536;  // Of each kind.
  static constexpr std::size_t kMostTests = 256;

  Directory(Instant now, Uplink& uplink, const Identity& identity, const Network& network, Store& store,
            Forwarder& forwarder);
  Directory(const Directory&) = delete;
  Directory& operator=(const Directory&) = delete;

  Instant poll(Instant now);
  [[nodiscard]] Instant sessions_due() const { return sessions_.deadline(); }
  [[nodiscard]] const RelayTable::Ptr& relays() const { return registry_.table(); }

 private:
  using Ticket = PublicSessions::Ticket;

  struct Asker {
    Instant now;
    WallTime wall;
    Ticket ticket;
    const SessionBinding& binding;
  };
  struct Waiting {
    Ticket ticket;
    Instant until;
    WallTime since{};
  };
  // An address is listed only once its relay has answered there, or anyone could aim the network at a
  // third party.
  struct Test {
    Ticket ticket;
    Instant until;
    Descriptor::Ptr descriptor;
    std::uint32_t weight;
    std::shared_ptr<Attachment> link;
  };

  void on_request(const Asker& asker, ByteView bytes);
  // Each returns nothing if the request is held.
  std::optional<Reply> handle(const Asker& asker, const TimeRequest& request) const;
  std::optional<Reply> handle(const Asker& asker, const RelaysRequest& request);
  std::optional<Reply> handle(const Asker& asker, const RegisterRequest& request);
  std::optional<Reply> handle(const Asker& asker, const ClaimRequest& request);
  std::optional<Reply> handle(const Asker& asker, const PublishRequest& request);
  std::optional<Reply> handle(const Asker& asker, const LookUpRequest& request);

  Status admit(WallTime now, const Descriptor::Ptr& descriptor, std::uint32_t weight);
  void release_publisher(const VerifyKey& service);
  void poll_tests(Instant now);
  void poll_waiting(Instant now);

  Uplink& uplink_;
  Context& context_;
  const Identity& identity_;
  const Network& network_;
  Forwarder& forwarder_;
  RelayRegistry registry_;
  Leases leases_;
  TailShelf shelf_;
  PublicSessions sessions_;

  Descriptor::Ptr own_descriptor_;
  std::list<Test> tests_;
  std::vector<Waiting> waiting_relays_;
  std::map<VerifyKey, Waiting> waiting_services_;
  RelayTable::Ptr announced_;
  Instant next_sweep_ = kLongAgo;
};

}  // namespace spindrift
