#include "client/setup/network_changes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "client/setup/invitation.hpp"
#include "core/base/text.hpp"
#include "core/base/user_error.hpp"

namespace spindrift {
namespace {

bool is_named(const Authority& authority, const std::string& words) {
  const auto is_address = [&](const Endpoint& address) {
    return Endpoint::parse(words, address.port) == address;
  };
  return to_lower(words) == to_string(relay_id_of(authority.identity.signing)) ||
         PublicIdentity::parse(words) == authority.identity ||
         std::ranges::any_of(authority.addresses, is_address);
}

VerifyKey key_named(const Network& network, const std::string& words) {
  const auto matches = [&](const Authority& authority) { return is_named(authority, words); };
  if (const auto count = std::ranges::count_if(network.authorities, matches); count != 1) {
    throw UserError{fmt::format("{} names {} authority; give an id that `spindrift network show` lists",
                                words, count == 0 ? "no" : "more than one")};
  }
  return std::ranges::find_if(network.authorities, matches)->identity.signing;
}

void put(Network& network, const Authority& added) {
  for (Authority& listed : network.authorities) {
    if (listed.identity.signing != added.identity.signing) continue;
    listed = added;
    return;
  }
  network.authorities.push_back(added);
}

}  // namespace

Network changed(const Network& current, const NetworkChanges& changes) {
  Network next = current;
  for (const std::string& words : changes.retire) {
    const VerifyKey key = key_named(current, words);
    std::erase_if(next.authorities, [&](const Authority& each) {
      return each.identity.signing == key || each.signer() == key;
    });
  }
  for (const std::string& entry : changes.add) put(next, read_entry(entry));
  if (changes.puzzle_bits) next.puzzle_bits = *changes.puzzle_bits;
  if (changes.list_period) next.list_period = std::chrono::seconds{*changes.list_period};
  if (const std::optional<double> cap = changes.weight_cap)
    next.weight_cap_kbit = *cap > 0 && *cap < 1e6 ? static_cast<std::uint32_t>(std::lround(*cap * 1000)) : 0;
  if (changes.relays_per_address) next.relays_per_address = *changes.relays_per_address;
  if (const std::string_view flaw = next.flaw(); !flaw.empty()) throw UserError{std::string{flaw}};
  if (differences(current, next).empty())
    throw UserError{"that would change nothing; `spindrift network propose --help` lists what can change"};
  ++next.serial;
  return next;
}

std::string describe(const Authority& authority) {
  std::string text = to_string(relay_id_of(authority.identity.signing)) + " at";
  for (const Endpoint& address : authority.addresses) text += ' ' + address.to_string();
  if (authority.front_end_of) text += ", a front end of " + to_string(relay_id_of(*authority.front_end_of));
  return text;
}

std::vector<std::string> differences(const Network& before, const Network& after) {
  std::vector<std::string> lines;
  // An id is short enough to be forged, so whoever signs is shown the whole key.
  const auto note_authority = [&](std::string_view verb, const Authority& authority) {
    lines.push_back(
        fmt::format("{} {}, with the key {}", verb, describe(authority), authority.identity.to_string()));
  };
  for (const Authority& old : before.authorities) {
    if (after.find(old.identity.signing) == nullptr) note_authority("retire", old);
  }
  for (const Authority& authority : after.authorities) {
    const Authority* old = before.find(authority.identity.signing);
    if (old == nullptr || *old != authority) note_authority(old == nullptr ? "add" : "change to", authority);
  }
  const auto note = [&](std::string_view key, const auto& old, const auto& value) {
    if (old != value) lines.push_back(fmt::format("set {} from {} to {}", key, old, value));
  };
  note("puzzle_bits", before.puzzle_bits, after.puzzle_bits);
  note("list_period", before.list_period / 1s, after.list_period / 1s);
  note("weight_cap", before.weight_cap_kbit / 1000.0, after.weight_cap_kbit / 1000.0);
  note("relays_per_address", before.relays_per_address, after.relays_per_address);
  return lines;
}

}  // namespace spindrift
