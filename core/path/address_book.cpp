#include "core/path/address_book.hpp"

namespace spindrift {
namespace {

constexpr std::size_t kAlwaysRoomForIssued = 256;

Aes128 random_cipher(Random& random) { return Aes128{Secret<AddressBook, 16>::generate(random).expose()}; }

}  // namespace

AddressBook::AddressBook(Context& context)
    : context_{context},
      nonce_key_{random_cipher(context.random)},
      payload_key_{random_cipher(context.random)} {}

bool AddressBook::knows(CellView cell) const {
  return Reader{nonce_key_.decrypt(to_array(cell.nonce()))}.u64() < next_number_;
}

bool AddressBook::receive(Instant now, CellView cell) {
  const Block address = nonce_key_.decrypt(to_array(cell.nonce()));
  Reader in{address};
  const auto mailbox = mailboxes_.find(in.u64());
  if (mailbox == mailboxes_.end()) {
    context_.drops.count(Drop::kUnknownAddress);
    return false;
  }
  return mailbox->second->receive(now, in.u64(), address, cell);
}

Mailbox::Mailbox(AddressBook& book, ArrivalHandler handler)
    : book_{book},
      number_{book.next_number_++},
      handler_{std::move(handler)},
      allowance_{book.context_.memory, kAlwaysRoomForIssued * sizeof(Issued), kMostTails * sizeof(Issued)} {
  book_.mailboxes_.emplace(number_, this);
}

Mailbox::~Mailbox() { book_.mailboxes_.erase(number_); }

Tail Mailbox::issue(Instant now, std::span<const Hop> hops, Handle handle, BranchIndex branch,
                    std::uint8_t price) {
  forget_expired(now);
  if (!allowance_.has_room(sizeof(Issued))) forget_oldest();
  Block address{};
  SpanWriter{address}.u64(number_).u64(first_serial_ + issued_.size());
  Tail tail = build_tail(hops, handle, book_.nonce_key_.encrypt(address),
                         PayloadKey{book_.payload_key_.encrypt(address)}, book_.context_.random);
  allowance_.take(sizeof(Issued));
  issued_.push_back({TailLayers{hops}, branch, price, false, tail.expiry});
  return tail;
}

void Mailbox::forget_expired(Instant now) {
  // One step of grace, for a cell that was past its earliest relay when that slot expired.
  const Step step = step_at(book_.context_.clock.at(now));
  while (!issued_.empty() && (issued_.front().spent || issued_.front().expiry < step)) forget_oldest();
}

Mailbox::Issued* Mailbox::find(std::uint64_t serial) {
  return serial - first_serial_ < issued_.size() ? &issued_[serial - first_serial_] : nullptr;
}

bool Mailbox::receive(Instant now, std::uint64_t serial, const Block& address, CellView cell) {
  const Issued* issued = find(serial);
  if (issued == nullptr || issued->spent) {
    book_.context_.drops.count(Drop::kReplayed);
    return false;
  }
  issued->layers.undo(to_array(cell.nonce()), cell.body());
  const PayloadKey key{book_.payload_key_.encrypt(address)};
  Arrival arrival{open_payload(key, cell), key, issued->branch, issued->price};
  if (!handler_(now, arrival)) return false;
  if (Issued* still_there = find(serial)) *still_there = {.spent = true};
  return true;
}

void Mailbox::forget_oldest() {
  issued_.pop_front();
  ++first_serial_;
  allowance_.give_back(sizeof(Issued));
}

}  // namespace spindrift
