#pragma once

#include <deque>
#include <functional>
#include <unordered_map>

#include "core/cell/builder.hpp"
#include "core/session/carrier.hpp"
#include "core/session/context.hpp"

namespace spindrift {

// A payload that has come by one of this node's tails. Nothing has authenticated it yet.
struct Arrival {
  Payload payload;
  PayloadKey payload_key;
  BranchIndex branch;
  std::uint8_t price = 0;  // What the tail was issued with.
};
// Returns true if the payload was authentic, which spends the tail. It must not destroy its own mailbox.
using ArrivalHandler = std::function<bool(Instant, Arrival&)>;

class Mailbox;

// Finds the mailbox for an arriving cell. The cell's nonce is an encryption of the mailbox's number and the
// tail's serial, under a key that lives only as long as the process.
class AddressBook {
 public:
  explicit AddressBook(Context& context);
  // Whether the cell came by a tail that this node once issued.
  [[nodiscard]] bool knows(CellView cell) const;
  // Returns true if the payload was authentic.
  bool receive(Instant now, CellView cell);

 private:
  friend class Mailbox;

  Context& context_;
  Aes128 nonce_key_;
  Aes128 payload_key_;
  std::uint64_t next_number_ = 0;
  std::unordered_map<std::uint64_t, Mailbox*> mailboxes_;
};

// The outstanding tails of one session. A tail leads to its own mailbox and no other, or two peers could
// learn that they are talking to the same node by swapping tails.
class Mailbox {
 public:
  // Beyond this many, the oldest is forgotten.
  static constexpr std::size_t kMostTails = 32'768;

  Mailbox(AddressBook& book, ArrivalHandler handler);
  Mailbox(const Mailbox&) = delete;
  Mailbox& operator=(const Mailbox&) = delete;
  ~Mailbox();

  Tail issue(Instant now, std::span<const Hop> hops, Handle handle, BranchIndex branch,
             std::uint8_t price = 0);
  void forget_expired(Instant now);

 private:
  friend class AddressBook;

  struct Issued {
    TailLayers layers;
    BranchIndex branch;
    std::uint8_t price;
    bool spent;
    Step expiry;
  };

  Issued* find(std::uint64_t serial);
  bool receive(Instant now, std::uint64_t serial, const Block& address, CellView cell);
  void forget_oldest();

  AddressBook& book_;
  std::uint64_t number_;
  ArrivalHandler handler_;
  Allowance allowance_;
  std::deque<Issued> issued_;
  std::uint64_t first_serial_ = 0;
};

}  // namespace spindrift
