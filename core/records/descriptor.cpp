#include "core/records/descriptor.hpp"

#include "core/records/fields.hpp"

namespace spindrift {
namespace {
constexpr std::string_view kLabel = "spindrift v1 descriptor";
}

Descriptor::Ptr Descriptor::sign(const Identity& identity, const std::vector<Endpoint>& addresses,
                                 const OnionSchedule& onion, WallTime now) {
  Writer out;
  out.u8(kRecordVersion).bytes(identity.signing.public_key()).bytes(identity.noise.public_key);
  out.u48(millis_of(now)).u8(addresses.size());
  for (const Endpoint& address : addresses) write_endpoint(out, address);
  out.bytes(onion.keys[0]).bytes(onion.keys[1]).u8(onion.newer_bit ? 1 : 0).u48(millis_of(onion.switch_at));
  const Signature signature = identity.signing.sign(kLabel, out.view());
  return parse(out.bytes(signature).view());
}

Descriptor::Ptr Descriptor::parse(ByteView bytes) {
  if (bytes.size() < sizeof(Signature) || bytes.size() > kMostBytes) return nullptr;
  Reader whole{bytes};
  const ByteView signed_part = whole.take(bytes.size() - sizeof(Signature));
  Reader in{signed_part};
  Descriptor parsed;
  in.require(in.u8() == kRecordVersion);
  parsed.identity = {in.array<32>(), in.array<32>()};
  parsed.published = read_time(in);
  const std::size_t count = in.u8();
  in.require(count >= 1 && count <= kMostAddresses);
  for (std::size_t i = 0; i < count && in.ok(); ++i) {
    const Endpoint& address = parsed.addresses.emplace_back(read_endpoint(in));
    in.require(address.address.is_v4() == (i == 0) && address.port != 0);
  }
  parsed.onion = {{in.array<32>(), in.array<32>()}, in.u8() != 0, read_time(in)};
  // What follows is for later versions.
  if (!in.ok() || !verify(parsed.identity.signing, kLabel, signed_part, whole.array<64>())) return nullptr;
  parsed.id = relay_id_of(parsed.identity.signing);
  parsed.encoded = to_bytes(bytes);
  return std::make_shared<const Descriptor>(std::move(parsed));
}

}  // namespace spindrift
