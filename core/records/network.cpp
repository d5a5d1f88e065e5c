#include "core/records/network.hpp"

#include <algorithm>

#include "core/records/fields.hpp"

namespace spindrift {
namespace {

std::string_view flaw_of(const Authority& authority, const Network& network) {
  if (network.find(authority.identity.signing) != &authority)
    return "an authority is listed twice; remove one entry";
  if (const Authority* main = network.find(authority.signer()); main == nullptr || main->front_end_of)
    return "a front end belongs to no listed authority; add that authority, or remove the front end";
  const auto unusable = [](const Endpoint& endpoint) {
    return endpoint.port == 0 || endpoint.address == IpAddress{} || endpoint.address == IpAddress::v4(0);
  };
  if (authority.addresses.empty() || authority.addresses.size() > Authority::kMostAddresses ||
      std::ranges::any_of(authority.addresses, unusable)) {
    return "an authority needs one to four addresses, at which others reach it";
  }
  return {};
}

bool is_usable(const IpPrefix& range) {
  if (!range.address.is_v4() || range.length < 8 || range.length > 12) return false;
  const unsigned first = range.address.octets()[0];
  return range.address.v4_value() << range.length == 0 && first != 0 && first != 127 && first / 16 != 14 &&
         first != 255;
}

Authority read_authority(Reader& in) {
  Authority authority{{in.array<32>(), in.array<32>()}, {}};
  for (std::size_t left = in.u8(); left > 0 && in.ok(); --left)
    authority.addresses.push_back(read_endpoint(in));
  if (in.u8() != 0) authority.front_end_of = in.array<32>();
  return authority;
}

}  // namespace

Bytes Network::encode() const {
  Writer out;
  out.u8(kRecordVersion).u32(serial).sized(1, bytes_of(name));
  out.u32(ipv4_range.address.v4_value()).u8(ipv4_range.length).u8(puzzle_bits).u16(list_period / 1s);
  out.u32(weight_cap_kbit).u8(relays_per_address).u8(authorities.size());
  for (const Authority& authority : authorities) {
    out.bytes(authority.identity.signing).bytes(authority.identity.noise).u8(authority.addresses.size());
    for (const Endpoint& address : authority.addresses) write_endpoint(out, address);
    out.u8(authority.front_end_of ? 1 : 0);
    if (authority.front_end_of) out.bytes(*authority.front_end_of);
  }
  return out.finish();
}

std::optional<Network> Network::parse(ByteView bytes) {
  Reader in{bytes};
  in.require(in.u8() == kRecordVersion);
  Network network{.serial = in.u32()};
  network.name = text_of(in.sized(1));
  network.ipv4_range = {IpAddress::v4(in.u32()), in.u8()};
  network.puzzle_bits = in.u8();
  network.list_period = std::chrono::seconds{in.u16()};
  network.weight_cap_kbit = in.u32();
  network.relays_per_address = in.u8();
  for (std::size_t left = in.u8(); left > 0 && in.ok(); --left)
    network.authorities.push_back(read_authority(in));
  // What follows is for later versions.
  if (!in.ok() || !network.flaw().empty()) return std::nullopt;
  return network;
}

std::string_view Network::flaw() const {
  const auto is_control = [](unsigned char c) { return c < 0x20 || c == 0x7f; };
  if (name.empty() || name.size() > kLongestName || std::ranges::any_of(name, is_control))
    return "a network's name must be one line of 1 to 64 bytes";
  if (authorities.empty() || authorities.size() > kMostAuthorities)
    return "a network needs from 1 to 15 authorities, counting front ends";
  for (const Authority& authority : authorities) {
    if (const std::string_view found = flaw_of(authority, *this); !found.empty()) return found;
  }
  if (!is_usable(ipv4_range))
    return "ipv4_range must be a routable range with a length from 8 to 12, such as 10.192.0.0/10";
  if (puzzle_bits > kMostPuzzleBits) return "puzzle_bits must be from 0 to 24";
  if (list_period < 1s || list_period > 1h) return "list_period must be from 1 to 3600 seconds";
  if (weight_cap_kbit < 1000 || weight_cap_kbit > 1'000'000)
    return "weight_cap must be from 1 to 1000 Mbit/s";
  if (relays_per_address < 1 || relays_per_address > 255) return "relays_per_address must be from 1 to 255";
  return {};
}

std::vector<VerifyKey> Network::signers() const {
  std::vector<VerifyKey> keys;
  for (const Authority& authority : authorities) {
    if (std::ranges::find(keys, authority.signer()) == keys.end()) keys.push_back(authority.signer());
  }
  return keys;
}

std::size_t Network::signer_count() const {
  return static_cast<std::size_t>(
      std::ranges::count_if(authorities, [](const Authority& each) { return !each.front_end_of; }));
}

std::size_t Network::witnesses() const {
  return std::min(signer_count(), std::max<std::size_t>(2, blocking_minority()));
}

const Authority* Network::find(const VerifyKey& machine) const {
  const auto found = std::ranges::find_if(
      authorities, [&](const Authority& authority) { return authority.identity.signing == machine; });
  return found == authorities.end() ? nullptr : &*found;
}

}  // namespace spindrift
