#pragma once

#include "relay/contact.hpp"

namespace spindrift {

// A relay's contacts with every machine of the directory but itself.
class Registration {
 public:
  struct Standing {
    RelayId authority;
    std::string_view problem;  // Empty if it has accepted the relay, or has yet to say.
  };

  Registration(Uplink& uplink, NetworkView& view, const Identity& identity)
      : uplink_{uplink}, view_{view}, identity_{identity} {}

  Instant poll(Instant now, const Contact::Declaration& declaration);

  // An authority reaches the others by these. Whoever asks through one must poll again.
  [[nodiscard]] std::list<Contact>& contacts() { return contacts_; }
  [[nodiscard]] std::vector<Standing> standings() const;
  // What keeps a majority from listing the relay; empty if nothing does.
  [[nodiscard]] std::string_view problem() const;

 private:
  void match_network(Instant now);

  Uplink& uplink_;
  NetworkView& view_;
  const Identity& identity_;
  std::list<Contact> contacts_;
  std::optional<std::uint32_t> serial_;
};

}  // namespace spindrift
