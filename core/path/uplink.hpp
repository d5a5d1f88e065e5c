#pragma once

#include "core/link/attachment.hpp"
#include "core/path/address_book.hpp"
#include "core/records/relay_table.hpp"

namespace spindrift {

// A client's socket as the protocol sees it: its attachments, and the mailboxes that their cells go to.
class Uplink {
 public:
  Uplink(Context& context, DatagramSink& sink) : context_{context}, sink_{sink}, book_{context} {}

  // The attachment lasts while someone holds it. There is only ever one to a guard.
  std::shared_ptr<Attachment> attach(Instant now, const PublicIdentity& guard,
                                     const std::vector<Endpoint>& addresses);
  void send(Instant now, Attachment& link, std::span<const Hop> head, const Tail& tail,
            const Payload& payload);
  void receive(Instant now, const Endpoint& from, ByteView bytes);
  Instant poll(Instant now);
  void recheck(Instant now);

  [[nodiscard]] Context& context() const { return context_; }
  [[nodiscard]] AddressBook& book() { return book_; }
  [[nodiscard]] std::span<const std::shared_ptr<Attachment>> links() const { return links_; }
  [[nodiscard]] std::uint64_t cells_sent() const { return cells_sent_; }
  [[nodiscard]] std::uint64_t cells_received() const { return cells_received_; }

 private:
  Context& context_;
  DatagramSink& sink_;
  AddressBook book_;
  std::vector<std::shared_ptr<Attachment>> links_;
  std::uint64_t cells_sent_ = 0;
  std::uint64_t cells_received_ = 0;
};

}  // namespace spindrift
