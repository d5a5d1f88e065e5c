#pragma once

#include "relay/directory/store.hpp"
#include "relay/registration.hpp"

namespace spindrift {

// What all the parts of one directory machine work with.
struct Office {
  Context& context;
  NetworkView& view;
  Registration& registration;
  Store& store;
  const Identity& machine;
  SigningKey key;  // The authority's.
  Instant now;     // Of the latest event: the store's answers bring no time of their own.

  [[nodiscard]] const Network& network() const { return view.network(); }
  [[nodiscard]] WallTime wall() const { return context.clock.at(now); }
  // Whether the network names this machine as one of this authority's.
  [[nodiscard]] bool named() const {
    const Authority* self = network().find(machine.signing.public_key());
    return self != nullptr && self->signer() == key.public_key();
  }
  // The contacts with the machines of the other authorities.
  [[nodiscard]] std::vector<Contact*> peers() const {
    std::vector<Contact*> others;
    for (Contact& contact : registration.contacts()) {
      if (contact.authority().signer() != key.public_key()) others.push_back(&contact);
    }
    return others;
  }
};

}  // namespace spindrift
