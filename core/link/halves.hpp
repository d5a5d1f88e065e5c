#pragma once

#include <optional>
#include <vector>

#include "core/base/datagram_sink.hpp"
#include "core/base/drops.hpp"
#include "core/base/random.hpp"
#include "core/cell/format.hpp"
#include "core/crypto/aes.hpp"
#include "core/crypto/x25519.hpp"

namespace spindrift {

inline constexpr std::size_t kHalfSize = kDatagramSize / 2 + sizeof(Block);

// Carries datagrams in two parts between a guard and a client whose path is too narrow for whole ones. Each
// part ends in an enciphered label that pairs it with the other.
class Halves {
 public:
  Halves(const DhPublic& guard_key, std::size_t most_waiting);

  void send(const Endpoint& to, CellView datagram, Random& random, DatagramSink& sink) const;
  // Yields the datagram when its second part arrives. A part whose twin is lost is overwritten in time.
  std::optional<Datagram> receive(const Endpoint& from, ByteView half, DropCounts& drops);

 private:
  struct Waiting {
    Endpoint from;
    std::uint64_t pair = 0;
    bool second = false;
    ByteArray<kDatagramSize / 2> bytes{};
  };

  Halves(const Block& key, std::size_t most_waiting);

  Aes128 seal_;
  Aes128Inverse open_;
  std::size_t most_waiting_;
  std::vector<Waiting> waiting_;
};

}  // namespace spindrift
