#include "core/crypto/chacha_random.hpp"

#include <algorithm>

#include "core/base/writer.hpp"
#include "core/crypto/sodium_ready.hpp"

namespace spindrift {

ChaChaRandom::ChaChaRandom() {
  ready_sodium();
  randombytes_buf(pool_.writable().data(), kKeySize);
}

ChaChaRandom::ChaChaRandom(std::uint64_t seed) {
  ready_sodium();
  SpanWriter{pool_.writable()}.u64(seed);
}

void ChaChaRandom::fill(MutableBytes out) {
  while (!out.empty()) {
    if (unread_ == 0) refill();
    const MutableBytes drawn = pool_.writable().last(unread_).first(std::min(unread_, out.size()));
    copy_bytes(drawn, out);
    wipe(drawn);
    unread_ -= drawn.size();
    out = out.subspan(drawn.size());
  }
}

void ChaChaRandom::refill() {
  // Each key is used once, so the nonce need not change.
  constexpr ByteArray<crypto_stream_chacha20_NONCEBYTES> kNonce{};
  const Secret<struct RandomKeyPurpose, kKeySize> key{pool_.expose().first<kKeySize>()};
  must_succeed(
      crypto_stream_chacha20(pool_.writable().data(), kPoolSize, kNonce.data(), key.expose().data()));
  unread_ = kPoolSize - kKeySize;
}

}  // namespace spindrift
