#include "core/crypto/hctr2.hpp"

#include <cstdlib>

namespace spindrift {
namespace {

// Hashes the whole blocks, then any rest followed by the byte `marker` and zeros.
void hash_padded(const Polyval& polyval, Block& accumulator, ByteView bytes, std::uint8_t marker) {
  const std::size_t rest = bytes.size() % kBlockSize;
  if (bytes.size() > rest) polyval.update(accumulator, bytes.first(bytes.size() - rest));
  if (rest == 0) return;
  Block last{};
  copy_bytes(bytes.last(rest), last);
  last[rest] = marker;
  polyval.update(accumulator, last);
}

}  // namespace

Hctr2::Hctr2(KeyView key, CipherBackend backend)
    : aes_{key, backend}, polyval_{subkey(0).expose(), backend}, nonce_mask_{subkey(1)} {}

void Hctr2::encrypt(ByteView tweak, MutableBytes data) const { transform(Direction::kEncrypt, tweak, data); }

void Hctr2::decrypt(ByteView tweak, MutableBytes data) const { transform(Direction::kDecrypt, tweak, data); }

Hctr2::Subkey Hctr2::subkey(std::uint8_t index) const {
  Block block = aes_.encrypt(little_endian_block(index));
  Subkey key{block};
  wipe(block);
  return key;
}

Block Hctr2::hash_tweak(ByteView tweak, std::size_t data_size) const {
  const std::uint64_t tweak_bits = 8 * std::uint64_t{tweak.size()};
  Block accumulator{};
  polyval_.update(accumulator, little_endian_block(2 * tweak_bits + (data_size % kBlockSize == 0 ? 2 : 3)));
  hash_padded(polyval_, accumulator, tweak, 0);
  return accumulator;
}

// The two directions differ only in which way AES runs on the first block.
void Hctr2::transform(Direction direction, ByteView tweak, MutableBytes data) const {
  if (data.size() < kBlockSize) std::abort();
  const auto first = data.first<kBlockSize>();
  const MutableBytes bulk = data.subspan(kBlockSize);
  const Block tweak_hash = hash_tweak(tweak, data.size());

  Block before = tweak_hash;
  hash_padded(polyval_, before, bulk, 1);
  xor_into(before, to_array(first));
  const Block after = direction == Direction::kEncrypt ? aes_.encrypt(before) : aes_.decrypt(before);

  Block nonce = to_array(nonce_mask_.expose());
  xor_into(nonce, before);
  xor_into(nonce, after);
  aes_.xctr(nonce, bulk);

  Block result = tweak_hash;
  hash_padded(polyval_, result, bulk, 1);
  xor_into(result, after);
  copy_bytes(result, first);
}

}  // namespace spindrift
