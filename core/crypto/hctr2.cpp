#include "core/crypto/hctr2.hpp"

#include <algorithm>
#include <cstdlib>

namespace spindrift {
namespace {

constexpr Block kZeros{};

// Less than a block, followed by the byte `marker` and zeros.
[[gnu::noinline]] Block padded(ByteView rest, std::uint8_t marker) {
  Block block{};
  copy_bytes(rest, block);
  block[rest.size()] = marker;
  return block;
}

}  // namespace

Hctr2::Hctr2(KeyView key, CipherBackend backend) : kernels_{&kernels_for(backend)} {
  kernels_->expand_key(key, keys_);
  Block subkey;
  kernels_->encrypt(keys_, little_endian_block(0), subkey);
  kernels_->expand_hash_key(subkey, powers_);
  kernels_->encrypt(keys_, little_endian_block(1), subkey);
  copy_bytes(subkey, nonce_mask_.writable());
  wipe(subkey);
}

void Hctr2::transform(Direction direction, ByteView tweak, MutableBytes data) const {
  Progress progress;
  hash_input(tweak, data, progress);
  cross_first_block(direction, progress);
  write_output(data, progress);
}

void Hctr2::transform(Direction direction, std::span<const Job> jobs) {
  std::array<Progress, 8> progress;
  while (!jobs.empty()) {
    const std::size_t count = std::min(jobs.size(), progress.size());
    for (std::size_t i = 0; i < count; ++i)
      jobs[i].cipher->hash_input(jobs[i].tweak, jobs[i].data, progress[i]);
    for (std::size_t i = 0; i < count; ++i) jobs[i].cipher->cross_first_block(direction, progress[i]);
    for (std::size_t i = 0; i < count; ++i) jobs[i].cipher->write_output(jobs[i].data, progress[i]);
    jobs = jobs.subspan(count);
  }
}

// POLYVAL's state after the lengths and the tweak, short of its last multiplication by the key.
inline Block Hctr2::lead_of(ByteView tweak, std::size_t data_size) const {
  const std::uint64_t tweak_bits = 8 * std::uint64_t{tweak.size()};
  Block lead = little_endian_block(2 * tweak_bits + (data_size % kBlockSize == 0 ? 2 : 3));
  while (!tweak.empty()) {
    const ByteView next = tweak.first(std::min(tweak.size(), kBlockSize));
    kernels_->polyval(powers_, lead, kZeros);
    xor_into(lead, next.size() == kBlockSize ? to_array(next.first<kBlockSize>()) : padded(next, 0));
    tweak = tweak.subspan(next.size());
  }
  return lead;
}

// Both hashes leave out the data's first block. The lead takes its place, which keeps the registers full.
inline void Hctr2::hash_input(ByteView tweak, ByteView data, Progress& progress) const {
  if (data.size() < kBlockSize) std::abort();
  const ByteView rest = data.last(data.size() % kBlockSize);
  progress.first = to_array(data.first<kBlockSize>());
  progress.lead = lead_of(tweak, data.size());
  progress.hash = progress.lead;
  xor_into(progress.hash, progress.first);
  kernels_->polyval(powers_, progress.hash, data.first(data.size() - rest.size()));
  if (!rest.empty()) [[unlikely]]
    kernels_->polyval(powers_, progress.hash, padded(rest, 1));
}

// The two directions differ only in which way AES runs here.
inline void Hctr2::cross_first_block(Direction direction, Progress& progress) const {
  xor_into(progress.first, progress.hash);
  (direction == Direction::kEncrypt ? kernels_->encrypt : kernels_->decrypt)(keys_, progress.first,
                                                                             progress.crossed);
}

inline void Hctr2::write_output(MutableBytes data, const Progress& progress) const {
  const MutableBytes rest = data.last(data.size() % kBlockSize);
  Block nonce = to_array(nonce_mask_.expose());
  xor_into(nonce, progress.first);
  xor_into(nonce, progress.crossed);
  Block result = progress.lead;
  kernels_->xctr_polyval(keys_, nonce, powers_, result, data.first(data.size() - rest.size()));
  if (!rest.empty()) [[unlikely]] {
    xctr_part(*kernels_, keys_, nonce, data.size() / kBlockSize, rest);
    kernels_->polyval(powers_, result, padded(rest, 1));
  }
  xor_into(result, progress.crossed);
  copy_bytes(result, data);
}

}  // namespace spindrift
