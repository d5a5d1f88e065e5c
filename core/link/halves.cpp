#include "core/link/halves.hpp"

#include "core/base/reader.hpp"
#include "core/base/writer.hpp"
#include "core/crypto/hash.hpp"

namespace spindrift {
namespace {

constexpr std::size_t kPartSize = kDatagramSize / 2;

// No secret: the label only has to look random to those who do not know the guard.
Block label_key(const DhPublic& guard_key) {
  Block key{};
  derive("spindrift v1 halves", {guard_key}, key);
  return key;
}

}  // namespace

Halves::Halves(const DhPublic& guard_key, std::size_t most_waiting)
    : Halves{label_key(guard_key), most_waiting} {}

Halves::Halves(const Block& key, std::size_t most_waiting)
    : seal_{key}, open_{key}, most_waiting_{most_waiting} {}

void Halves::send(const Endpoint& to, CellView datagram, Random& random, DatagramSink& sink) const {
  const std::uint64_t pair = random.u64();
  for (std::size_t index = 0; index < 2; ++index) {
    Block label{};
    SpanWriter{label}.u64(pair).u64(index);
    ByteArray<kHalfSize> half;
    SpanWriter{half}
        .bytes(datagram.bytes().subspan(index * kPartSize, kPartSize))
        .bytes(seal_.encrypt(label));
    sink.send(to, half);
  }
}

std::optional<Datagram> Halves::receive(const Endpoint& from, ByteView half, DropCounts& drops) {
  Reader in{half};
  const ByteView part = in.take(kPartSize);
  const Block plain = open_.decrypt(in.array<16>());
  Reader label{plain};
  const std::uint64_t pair = label.u64();
  const std::uint64_t index = label.u64();
  if (!in.done() || index > 1) {
    drops.count(Drop::kWrongSize);
    return std::nullopt;
  }
  const bool second = index == 1;
  waiting_.resize(most_waiting_);
  Waiting& twin = waiting_[pair % most_waiting_];
  if (twin.pair != pair || twin.from != from || twin.second == second) {
    twin = {from, pair, second, to_array(part.first<kPartSize>())};
    return std::nullopt;
  }
  Datagram whole;
  SpanWriter{whole}.bytes(second ? ByteView{twin.bytes} : part).bytes(second ? part : ByteView{twin.bytes});
  twin.from = {};
  return whole;
}

}  // namespace spindrift
