#include "core/link/mask.hpp"

#include "core/crypto/hash.hpp"
#include "core/crypto/secret.hpp"

namespace spindrift {
namespace {

constexpr std::uint8_t kLinkVersion = 1;

Hctr2 cipher_from(std::string_view label, std::initializer_list<ByteView> key_material) {
  Secret<LinkMask, 16> key;
  derive(label, key_material, key.writable());
  return Hctr2{key.expose()};
}

// Its zeros make the wide-block cipher an authenticated one.
ByteArray<kPrefixSize> prefix_of(LinkType type) { return {static_cast<std::uint8_t>(type), kLinkVersion}; }

}  // namespace

LinkMask::LinkMask(std::string_view label, std::initializer_list<ByteView> key_material)
    : cipher_{cipher_from(label, key_material)} {}

void LinkMask::apply(LinkType type, CellView cell) const {
  copy_bytes(prefix_of(type), cell.masked());
  cipher_.encrypt({}, cell.masked());
}

std::optional<LinkType> LinkMask::remove(CellView cell) const {
  auto plain = to_array(cell.masked());
  cipher_.decrypt({}, plain);
  const auto type = static_cast<LinkType>(plain[0]);
  if (!equal_mac(prefix_of(type), ByteView{plain}.first<kPrefixSize>())) return std::nullopt;
  copy_bytes(plain, cell.masked());
  return type;
}

void LinkMask::Batch::add(const LinkMask& mask, CellView cell) {
  jobs_[count_++] = {&mask.cipher_, {}, cell.masked()};
}

void LinkMask::Batch::apply(LinkType type) {
  const auto jobs = std::span{jobs_}.first(std::exchange(count_, 0));
  const auto prefix = prefix_of(type);
  for (const Hctr2::Job& job : jobs) copy_bytes(prefix, job.data);
  Hctr2::transform(Hctr2::Direction::kEncrypt, jobs);
}

std::bitset<kBatchCells> LinkMask::Batch::remove(LinkType type) {
  const auto jobs = std::span{jobs_}.first(std::exchange(count_, 0));
  const auto prefix = prefix_of(type);
  Hctr2::transform(Hctr2::Direction::kDecrypt, jobs);
  std::bitset<kBatchCells> removed;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    removed[i] = equal_mac(prefix, jobs[i].data.first<kPrefixSize>());
    if (!removed[i]) jobs[i].cipher->encrypt({}, jobs[i].data);
  }
  return removed;
}

}  // namespace spindrift
