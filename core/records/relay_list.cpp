#include "core/records/relay_list.hpp"

#include "core/records/fields.hpp"

namespace spindrift {

Document RelayList::to_document() const {
  Writer out;
  out.u48(millis_of(published)).u48(millis_of(expires)).u16(relays.size());
  for (const ListedRelay& relay : relays) {
    out.bytes(relay.identity).u32(relay.weight).u8(relay.flags).u32(relay.family);
  }
  return {DocumentKind::kRelayList, out.finish()};
}

std::optional<RelayList> RelayList::verify(ByteView document, const Network& network) {
  const auto parsed = Document::parse(document);
  if (!parsed) return std::nullopt;
  const auto body = parsed->verified_body(DocumentKind::kRelayList, network, network.majority());
  if (!body) return std::nullopt;
  Reader in{*body};
  RelayList list{read_time(in), read_time(in)};
  const std::size_t count = in.u16();
  in.require(count <= kMostRelays);
  for (std::size_t i = 0; i < count && in.ok(); ++i) {
    list.relays.push_back({in.array<32>(), in.u32(), in.u8(), in.u32()});
  }
  if (!in.ok()) return std::nullopt;
  return list;
}

}  // namespace spindrift
