#pragma once

#include <bitset>
#include <optional>

#include "core/cell/format.hpp"
#include "core/crypto/hctr2.hpp"

namespace spindrift {

enum class LinkType : std::uint8_t {
  kCell = 1,
  kHello = 2,
  kCookie = 3,
  kWelcome = 4,
  kPing = 5,
  kPong = 6,
};

// Enciphers the prefix and header of the datagrams that cross one link in one direction.
class LinkMask {
 public:
  LinkMask(std::string_view label, std::initializer_list<ByteView> key_material);

  void apply(LinkType type, CellView cell) const;
  // Leaves the datagram as it was if it is not under this mask, so that another can be tried.
  [[nodiscard]] std::optional<LinkType> remove(CellView cell) const;

  // Masks or unmasks up to kBatchCells datagrams together, each under its own mask. Either empties it.
  class Batch {
   public:
    void add(const LinkMask& mask, CellView cell);
    void apply(LinkType type);
    // Returns a bit for each datagram, from the lowest, that was of this type. The others stay as they were.
    std::bitset<kBatchCells> remove(LinkType type);

   private:
    std::array<Hctr2::Job, kBatchCells> jobs_;
    std::size_t count_ = 0;
  };

  // For a message whose body is not already ciphertext. Its unmasked header must be unique on this link.
  void encipher_body(CellView cell) const { cipher_.encrypt(cell.header(), cell.body()); }
  void decipher_body(CellView cell) const { cipher_.decrypt(cell.header(), cell.body()); }

 private:
  Hctr2 cipher_;
};

struct LinkMasks {
  LinkMask send;
  LinkMask receive;
};

}  // namespace spindrift
