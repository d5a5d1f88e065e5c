#pragma once

#include "core/records/messages.hpp"
#include "relay/directory/office.hpp"

namespace spindrift {

// Who holds which name and address, and each key's lease, as they stand in the store. Every change is one
// transaction over all three, so front ends cannot give anything away twice.
class Ledger {
 public:
  // How far a claim to a name or an address has come at this authority.
  struct Hold {
    enum class Stage : std::uint8_t {
      kVoted = 1,    // We have voted for it.
      kLocked = 2,   // A majority has, and we are asking the others whether they know of a rival.
      kSigned = 3,   // We have signed it, so it may be in force.
      kGranted = 4,  // We hold it with a majority's signatures.
    };

    VerifyKey service{};
    Stage stage = Stage::kVoted;
    WallTime until{};
    // A majority's votes or lease, to show to another authority that is asked for the same. A lone one keeps
    // none.
    Bytes evidence{};
  };

  // What the store says about the terms of one lease. Whatever has run out is absent.
  struct Page {
    std::optional<Hold> name;
    std::optional<Hold> address;
    Bytes document;  // The key's lease.
    std::optional<Lease> lease;
  };
  struct Change {
    Reply reply;
    std::optional<Hold> hold{};  // Of both the name and the address. It never weakens the key's own.
    Bytes document{};
  };
  using Done = std::function<void(Reply)>;

  explicit Ledger(Office& office) : office_{office} {}

  // `decide` runs again if another writer comes between.
  void update(const Lease& terms, std::function<Change(const Page&)> decide, Done done);
  // The lease as the reply's document.
  void find(const LookUpRequest::Subject& subject, Done done);
  // As the reply's items: the votes or the lease of whoever has a majority for the name or the address.
  void find_holders(const HolderRequest& request, Done done);
  void list(const LeasesRequest& request, Done done);

  // Puts a lease and its holds into a transaction, unchecked. For filling a store.
  static void write_granted(WallTime now, const Lease& lease, ByteView document,
                            Store::Transaction& transaction);

 private:
  struct Update;

  void attempt(const std::shared_ptr<Update>& update);
  void read_lease(const IpAddress& ipv6, std::function<bool(const Lease&)> matches, Done done);
  [[nodiscard]] std::optional<Hold> hold_in(const Store::Entry& entry) const;
  [[nodiscard]] std::optional<Lease> lease_in(const Store::Entry& entry) const;

  Office& office_;
};

}  // namespace spindrift
