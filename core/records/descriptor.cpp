#include "core/records/descriptor.hpp"

#include "core/records/fields.hpp"

namespace spindrift {
namespace {
constexpr std::string_view kDescriptorLabel = "spindrift v1 descriptor";
constexpr std::uint8_t kPatchVersion = 0x81;
constexpr std::uint8_t kExitExtension = 1;

Writer known_fields(const PublicIdentity& identity, WallTime published,
                    const std::vector<Endpoint>& addresses, const OnionSchedule& onion) {
  Writer out;
  out.u8(kRecordVersion).bytes(identity.signing).bytes(identity.noise);
  out.u48(millis_of(published)).u8(addresses.size());
  for (const Endpoint& address : addresses) write_endpoint(out, address);
  out.bytes(onion.keys[0]).bytes(onion.keys[1]).u8(onion.newer_bit ? 1 : 0).u48(millis_of(onion.switch_at));
  return out;
}

}  // namespace

Descriptor::Ptr Descriptor::sign(const Identity& identity, const std::vector<Endpoint>& addresses,
                                 const OnionSchedule& onion, WallTime now,
                                 const std::optional<ExitPolicy>& exit) {
  Writer out = known_fields(identity.public_part(), now, addresses, onion);
  if (exit) {
    Writer policy;
    exit->write(policy);
    out.u8(kExitExtension).sized(2, policy.view());
  }
  const Signature signature = identity.signing.sign(kDescriptorLabel, out.view());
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
  if (in.remaining() > 0 && in.u8() == kExitExtension) {
    Reader policy{in.sized(2)};
    parsed.exit = std::make_shared<const ExitPolicy>(ExitPolicy::read(policy));
    in.require(policy.ok());
  }
  // What follows is for later versions.
  if (!in.ok() || !verify(parsed.identity.signing, kDescriptorLabel, signed_part, whole.array<64>()))
    return nullptr;
  parsed.id = relay_id_of(parsed.identity.signing);
  parsed.encoded = to_bytes(bytes);
  return std::make_shared<const Descriptor>(std::move(parsed));
}

Bytes Descriptor::patch_from(const Descriptor& earlier) const {
  Writer out;
  out.u8(kPatchVersion).u48(static_cast<std::uint64_t>(id)).u48(millis_of(published));
  out.bytes(onion.key(onion.newer_bit).public_key).u48(millis_of(onion.switch_at));
  out.bytes(ByteView{encoded}.last(sizeof(Signature)));
  return earlier.with_patch(out.view()) == encoded ? out.finish() : Bytes{};
}

Descriptor::Ptr Descriptor::patched(ByteView patch) const { return parse(with_patch(patch)); }

std::optional<Descriptor::PatchLabel> Descriptor::label_of(ByteView patch) {
  Reader in{patch};
  in.require(in.u8() == kPatchVersion);
  const PatchLabel label{RelayId{in.u48()}, read_time(in)};
  return in.ok() ? std::optional{label} : std::nullopt;
}

Bytes Descriptor::with_patch(ByteView patch) const {
  Reader in{patch};
  in.take(1 + 6);
  const WallTime time = read_time(in);
  OnionSchedule next = onion;
  next.newer_bit = !onion.newer_bit;
  next.keys[next.newer_bit ? 1 : 0] = in.array<32>();
  next.switch_at = read_time(in);
  Writer out = known_fields(identity, time, addresses, next);
  Reader before{encoded};
  before.take(out.view().size());
  out.bytes(before.take(before.remaining() - sizeof(Signature))).bytes(in.array<64>());
  return in.done() ? out.finish() : Bytes{};
}

}  // namespace spindrift
