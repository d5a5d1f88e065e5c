#include "core/node/name_pins.hpp"

#include "core/base/reader.hpp"
#include "core/base/writer.hpp"

namespace spindrift {
namespace {
constexpr std::uint8_t kNamePinsVersion = 1;
}

std::optional<NamePins> NamePins::parse(ByteView bytes) {
  Reader in{bytes};
  in.require(in.u8() == kNamePinsVersion);
  NamePins pins{in.array<16>()};
  for (std::size_t left = in.u32(); left > 0 && in.ok(); --left) {
    const Digest name = in.array<32>();
    pins.pins_.emplace(name, in.array<32>());
  }
  if (!in.done()) return std::nullopt;
  return pins;
}

Bytes NamePins::encode() const {
  Writer out;
  out.u8(kNamePinsVersion).bytes(salt_).u32(pins_.size());
  for (const auto& [name, key] : pins_) out.bytes(name).bytes(key);
  return out.finish();
}

Digest NamePins::hash_of(std::string_view name) const {
  return digest("spindrift v1 pinned name", {salt_, bytes_of(name)});
}

bool NamePins::forget(std::string_view name) { return pins_.erase(hash_of(name)) != 0; }

NamePins::Verdict NamePins::check(std::string_view name, const VerifyKey& key) {
  const Digest hashed_name = hash_of(name);
  const Digest hashed_key = digest("spindrift v1 pinned key", {salt_, bytes_of(name), key});
  if (pins_.size() >= kMostPins && !pins_.contains(hashed_name)) return Verdict::kFull;
  return pins_.emplace(hashed_name, hashed_key).first->second == hashed_key ? Verdict::kMatches
                                                                            : Verdict::kDiffers;
}

}  // namespace spindrift
