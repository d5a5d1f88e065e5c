#pragma once

#include "core/base/writer.hpp"

namespace spindrift {

// The first byte of every key in the store. Every value starts with its format's version.
enum class Table : std::uint8_t {
  kAddresses = 'a',  // By IPv4 address: who holds it.
  kChair = 'c',      // The front end that votes.
  kLeases = 'l',     // By IPv6 address, which derives from the service's key.
  kNames = 'n',      // Who holds it.
  kRelays = 'r',     // By identity.
};

inline constexpr std::uint8_t kStoredVersion = 1;

inline Bytes key_in(Table table, ByteView rest = {}) {
  return Writer{}.u8(static_cast<std::uint8_t>(table)).bytes(rest).finish();
}
inline Bytes end_of(Table table) { return Writer{}.u8(static_cast<std::uint8_t>(table) + 1U).finish(); }
inline Bytes key_after(ByteView key) { return Writer{}.bytes(key).u8(0).finish(); }

}  // namespace spindrift
