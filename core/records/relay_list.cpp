#include "core/records/relay_list.hpp"

#include <algorithm>
#include <map>

#include "core/base/text.hpp"
#include "core/crypto/hash.hpp"
#include "core/records/fields.hpp"

namespace spindrift {

std::uint32_t family_id_of(std::string_view name) {
  if (name.empty()) return 0;
  return std::max(1U, Reader{digest("spindrift v1 family", {bytes_of(to_lower(name))})}.u32());
}

Bytes RelayList::encode() const {
  Writer out;
  out.u48(millis_of(published)).u48(millis_of(expires)).u16(relays.size());
  for (const ListedRelay& relay : relays) {
    out.bytes(relay.identity).u32(relay.weight).u8(relay.flags).u32(relay.family);
    out.u32(relay.address.address.v4_value()).u16(relay.address.port);
  }
  return out.bytes(extension).finish();
}

std::optional<RelayList> RelayList::parse(ByteView body) {
  Reader in{body};
  RelayList list{read_time(in), read_time(in)};
  const std::size_t count = in.u16();
  in.require(count <= kMostRelays);
  for (std::size_t i = 0; i < count && in.ok(); ++i) {
    list.relays.push_back({in.array<32>(), in.u32(), in.u8(), in.u32(), {IpAddress::v4(in.u32()), in.u16()}});
    in.require(i == 0 || list.relays[i - 1].identity < list.relays[i].identity);
  }
  list.extension = to_bytes(in.rest());
  if (!in.ok()) return std::nullopt;
  return list;
}

std::optional<RelayList> RelayList::verify(const Document& document, const Network& network) {
  if (document.kind() != DocumentKind::kRelayList || !document.has_majority(network.signers()))
    return std::nullopt;
  return parse(document.body());
}

Bytes ListChanges::encode() const {
  Writer out;
  out.u16(removed.size());
  for (const VerifyKey& identity : removed) out.bytes(identity);
  return out.bytes(changed.encode()).finish();
}

std::optional<ListChanges> ListChanges::parse(ByteView body) {
  Reader in{body};
  std::vector<VerifyKey> removed;
  for (std::size_t left = in.u16(); left > 0 && in.ok(); --left) removed.push_back(in.array<32>());
  std::optional<RelayList> changed = RelayList::parse(in.rest());
  if (!changed) return std::nullopt;
  return ListChanges{std::move(removed), std::move(*changed)};
}

RelayList ListChanges::applied_to(const RelayList& earlier) const {
  std::map<VerifyKey, const ListedRelay*> entries;
  for (const ListedRelay& relay : earlier.relays) entries.emplace_hint(entries.end(), relay.identity, &relay);
  for (const VerifyKey& identity : removed) entries.erase(identity);
  for (const ListedRelay& relay : changed.relays) entries[relay.identity] = &relay;
  RelayList result{changed.published, changed.expires, {}, changed.extension};
  result.relays.reserve(entries.size());
  for (const auto& [identity, relay] : entries) result.relays.push_back(*relay);
  return result;
}

}  // namespace spindrift
