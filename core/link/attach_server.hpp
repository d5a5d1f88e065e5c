#pragma once

#include <map>
#include <unordered_map>

#include "core/base/gate.hpp"
#include "core/base/token_bucket.hpp"
#include "core/crypto/hash.hpp"
#include "core/link/attach_wire.hpp"
#include "core/link/halves.hpp"
#include "core/records/descriptor.hpp"

namespace spindrift {

// One machine, or one home: an IPv4 address or an IPv6 /64.
IpPrefix host_of(const Endpoint& endpoint);

// A guard's side of its clients' links. It belongs to one thread, but others may call its const methods
// while they share its gate.
class AttachServer {
 public:
  static constexpr std::size_t kMostLinks = 16'384;
  static constexpr std::size_t kMostLinksPerHost = 256;

  // What the guard tells a client that attaches.
  struct Greeting {
    WallTime time;
    const Descriptor& descriptor;
    // The authorities', so that a client whose copy is stale need not show itself to one.
    std::span<const Descriptor::Ptr> authorities;
  };

  // What is needed to carry an attached client's cells. It lasts until the next receive() or expire().
  struct Client {
    LinkMasks masks;
    Endpoint address;
    std::atomic<bool> split;
    mutable std::atomic<Instant> last_heard;
  };

  AttachServer(const DhKeyPair& key, Random& random, DatagramSink& sink, DropCounts& drops, Gate& gate);

  // Returns true if the datagram, now unmasked, is a cell from an attached client. Anything else is
  // answered or counted here.
  bool receive(Instant now, const Endpoint& from, bool split, CellView cell, const Greeting& greeting);
  std::optional<Datagram> receive_half(const Endpoint& from, ByteView half) {
    return halves_.receive(from, half, drops_);
  }
  void expire(Instant now);

  // Null if no such client is attached.
  [[nodiscard]] const Client* find(const Endpoint& address) const;
  [[nodiscard]] const Client* find(Handle handle) const;
  // Masks the cell and sends it to the client. Returns false if the handle is unknown.
  bool hand_over(Handle handle, CellView cell, Random& random, DatagramSink& sink) const;
  [[nodiscard]] std::size_t size() const { return links_.size(); }

 private:
  struct Link : Client {
    Link(LinkMasks masks, const Endpoint& address, bool split, Instant now)
        : Client{std::move(masks), address, split, now} {}

    Handle handle{};
    ReclaimSecret reclaim;
    HelloNonce hello{};
    std::uint64_t last_ping = 0;
  };
  using Links = std::map<Endpoint, Link>;

  void on_hello(Instant now, const Endpoint& from, bool split, CellView cell, const Greeting& greeting);
  void welcome(Instant now, const Endpoint& from, bool split, const HelloNonce& nonce, ByteView message,
               const Greeting& greeting);
  [[nodiscard]] bool has_welcomed(const Endpoint& from, const HelloNonce& nonce) const;
  Links::iterator confirm(Links::iterator offer);
  void on_ping(Instant now, const Endpoint& from, Link& link, bool split, CellView cell,
               const Greeting& greeting);
  [[nodiscard]] Cookie cookie_for(const Endpoint& address, Instant when) const;
  bool may_attach(Instant now, const Endpoint& from);
  void transmit(const Endpoint& to, bool split, CellView datagram);

  DhKeyPair key_;
  Random& random_;
  DatagramSink& sink_;
  DropCounts& drops_;
  Gate& gate_;
  LinkMask hello_mask_;
  LinkMask welcome_mask_;
  Halves halves_;
  Secret<struct CookieKeyTag, 32> cookie_key_;
  ShortHash hash_;
  TokenBucket cookies_{2000, 2000};
  TokenBucket handshakes_{500, 500};
  std::vector<TokenBucket> handshakes_by_host_;

  Links links_;
  // Welcomed, but not yet heard under the new keys. A replayed hello gets no further than this.
  Links offers_;
  std::unordered_map<Handle, Links::iterator> by_handle_;
};

}  // namespace spindrift
