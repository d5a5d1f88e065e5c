#include "relay/registration.hpp"

#include <algorithm>

namespace spindrift {

Instant Registration::poll(Instant now, const Contact::Declaration& declaration) {
  if (serial_ != view_.network().serial) match_network(now);
  Instant next = kNever;
  for (Contact& contact : contacts_) next = std::min(next, contact.poll(now, declaration));
  return serial_ != view_.network().serial ? now : next;
}

void Registration::match_network(Instant now) {
  const Network& network = view_.network();
  serial_ = network.serial;
  // All anew, since an authority learns that a session is another's only when it registers.
  for (Contact& contact : contacts_) contact.session().close(now);
  contacts_.clear();
  for (const Authority& authority : network.authorities) {
    if (authority.identity != identity_.public_part())
      contacts_.emplace_back(now, uplink_, view_, identity_, authority);
  }
}

std::vector<Registration::Standing> Registration::standings() const {
  std::vector<Standing> standings;
  standings.reserve(contacts_.size());
  for (const Contact& contact : contacts_)
    standings.push_back({relay_id_of(contact.authority().identity.signing), contact.problem()});
  return standings;
}

std::string_view Registration::problem() const {
  const Network& network = view_.network();
  std::set<VerifyKey> content;
  if (const Authority* self = network.find(identity_.signing.public_key())) content.insert(self->signer());
  std::map<std::string_view, std::size_t> problems;
  for (const Contact& contact : contacts_) {
    if (contact.problem().empty()) content.insert(contact.authority().signer());
    if (!contact.problem().empty()) ++problems[contact.problem()];
  }
  if (content.size() >= network.majority() || problems.empty()) return {};
  return std::ranges::max_element(problems, {}, [](const auto& entry) { return entry.second; })->first;
}

}  // namespace spindrift
