#include <sys/mman.h>

#include <cstdint>
#include <new>

#include "core/cell/pages.hpp"

namespace spindrift {
namespace {

constexpr std::size_t kHugePageSize = std::size_t{2} << 20U;
constexpr std::size_t kSmallStart = std::size_t{256} << 10U;

bool is_large(std::size_t bytes) { return bytes >= kHugePageSize; }

std::size_t mapped_size(std::size_t bytes) {
  if (!is_large(bytes)) return bytes;
  return kSmallStart + (bytes - kSmallStart + kHugePageSize - 1) / kHugePageSize * kHugePageSize;
}

char* map_anywhere(std::size_t bytes) {
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc{};
  return static_cast<char*>(pages);
}

}  // namespace

void* map_pages(std::size_t bytes) {
  if (!is_large(bytes)) return map_anywhere(bytes);
  // Huge pages must be aligned, so take too much and give back both ends.
  const std::size_t size = mapped_size(bytes);
  char* const taken = map_anywhere(size + kHugePageSize);
  const std::size_t before = -(reinterpret_cast<std::uintptr_t>(taken) + kSmallStart) % kHugePageSize;
  char* const pages = taken + before;
  if (before > 0) munmap(taken, before);
  munmap(pages + size, kHugePageSize - before);
  // Only advice: small pages work too.
  madvise(pages + kSmallStart, size - kSmallStart, MADV_HUGEPAGE);
  return pages;
}

void unmap_pages(void* pages, std::size_t bytes) { munmap(pages, mapped_size(bytes)); }

}  // namespace spindrift
