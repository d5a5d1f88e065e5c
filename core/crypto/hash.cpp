#include "core/crypto/hash.hpp"

#include "core/base/reader.hpp"
#include "core/base/writer.hpp"
#include "core/crypto/blake2b.hpp"

namespace spindrift {
namespace {

template <std::size_t Width>
void add_sized(Blake2b& hash, ByteView bytes) {
  if (std::uint64_t{bytes.size()} >> (8 * Width) != 0) std::abort();
  ByteArray<Width> length{};
  SpanWriter{length}.integer(bytes.size(), Width);
  hash.add(length).add(bytes);
}

}  // namespace

void derive(std::string_view label, std::initializer_list<ByteView> parts, MutableBytes out) {
  Blake2b hash{out};
  add_sized<1>(hash, bytes_of(label));
  for (const ByteView part : parts) add_sized<4>(hash, part);
  hash.finish();
}

Digest digest(std::string_view label, std::initializer_list<ByteView> parts) {
  Digest out{};
  derive(label, parts, out);
  return out;
}

ShortHash::ShortHash(Random& random) {
  ready_sodium();
  random.fill(key_.writable());
}

std::uint64_t ShortHash::operator()(ByteView bytes) const {
  ByteArray<crypto_shorthash_BYTES> out{};
  must_succeed(crypto_shorthash(out.data(), bytes.data(), bytes.size(), key_.expose().data()));
  return Reader{out}.u64();
}

}  // namespace spindrift
