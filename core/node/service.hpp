#pragma once

#include "core/node/publisher.hpp"
#include "core/session/conduits.hpp"

namespace spindrift {

using VisitorId = std::uint64_t;

// A hidden service: its published tails, and a session for each visitor who has used one.
class Service {
 public:
  static constexpr std::size_t kMostVisitors = 1000;
  static constexpr std::size_t kMostHalfOpen = 128;
  // A live visitor is heard every minute or two, as it renews its tails.
  static constexpr Duration kPatience = 15min;

  class Host {
   public:
    virtual ~Host() = default;
    virtual void on_packet(VisitorId visitor, ByteView packet) = 0;
    virtual void on_connect(VisitorId /*visitor*/, std::uint16_t /*port*/, std::unique_ptr<Conduit> conduit) {
      conduit->answer({ErrandAnswer::Status::kProhibited});
    }
    virtual void on_left(VisitorId visitor) = 0;
  };

  struct Visitor {
    Visitor(Instant now, Service& service, VisitorId id, const Opening& opening);
    TreeRoute route;
    Session session;
    DhPublic client;  // Zeros at a public service.
    Instant next_poll = kLongAgo;
    std::uint64_t tree_generation = 0;
    Conduits conduits;
  };
  using Visitors = std::map<VisitorId, Visitor>;

  // With any `clients` it is private, and admits only those.
  Service(Overlay& overlay, const IdentitySeed& seed, std::string_view name, Host& host, bool ipv6 = true,
          std::vector<DhPublic> clients = {}, bool packets = true, std::size_t most_visitors = kMostVisitors);
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;

  Instant poll(Instant now);
  void close(Instant now);
  // Ends the sessions of any others. A private service stays private, and a public one public.
  void set_clients(Instant now, std::vector<DhPublic> clients);
  // For sending to the visitor, and only until the next poll(). Null if it has left.
  Transport* transport_of(VisitorId visitor);

  [[nodiscard]] const Publisher& publisher() const { return publisher_; }
  [[nodiscard]] const TreeRoute& door() const { return door_; }
  [[nodiscard]] const Visitors& visitors() const { return visitors_; }

 private:
  bool on_knock(Instant now, Arrival& arrival);
  [[nodiscard]] bool admits(const DhPublic& client) const;
  bool make_room(Instant now);

  Overlay& overlay_;
  Host& host_;
  Identity identity_;
  std::shared_ptr<Tree> tree_;
  TreeRoute door_;  // Issues the published tails.
  Publisher publisher_;
  std::vector<DhPublic> clients_;
  Price handshakes_;
  std::size_t most_visitors_;
  Visitors visitors_;
  VisitorId next_visitor_ = 1;
  Instant next_check_ = kLongAgo;
};

}  // namespace spindrift
