#pragma once

#include "core/base/time.hpp"
#include "core/crypto/noise.hpp"
#include "core/link/mask.hpp"

// What a client and its guard both need to know about attaching.
namespace spindrift {

inline constexpr std::string_view kAttachPrologue = "spindrift v1 attach";
// Well inside the 30 s after which some NATs forget.
inline constexpr Duration kKeepaliveInterval = 25s;
inline constexpr Duration kAttachmentTimeout = 130s;

using Cookie = ByteArray<16>;
using HelloNonce = ByteArray<16>;
using ReclaimSecret = Secret<struct ReclaimSecretTag, 16>;

// After the prefix, a hello holds a nonce, a cookie and a Noise message; a welcome only a Noise message.
// Both are padded inside Noise to the full size.
inline constexpr std::size_t kWelcomePayloadSize = kDatagramSize - kPrefixSize - kNkOverhead;
inline constexpr std::size_t kHelloPayloadSize = kWelcomePayloadSize - sizeof(HelloNonce) - sizeof(Cookie);

// The masks before there is a shared secret. They only keep the exchange looking random to an observer who
// does not know the guard's key.
inline LinkMask hello_mask(const DhPublic& guard_key) { return {"spindrift v1 to guard", {guard_key}}; }
inline LinkMask welcome_mask(const DhPublic& guard_key) { return {"spindrift v1 from guard", {guard_key}}; }

inline LinkMasks attached_masks(const TransportKeys& keys) {
  constexpr std::string_view kLabel = "spindrift v1 attached link";
  return {{kLabel, {keys.send.expose()}}, {kLabel, {keys.receive.expose()}}};
}

}  // namespace spindrift
