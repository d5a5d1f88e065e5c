#include <sys/mman.h>

#include <new>

#include "core/cell/pages.hpp"

namespace spindrift {

void* map_pages(std::size_t bytes) {
  constexpr std::size_t kHugePageSize = std::size_t{2} << 20U;
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc{};
  // Only advice: small pages work too.
  if (bytes > kHugePageSize)
    madvise(static_cast<char*>(pages) + kHugePageSize, bytes - kHugePageSize, MADV_HUGEPAGE);
  return pages;
}

void unmap_pages(void* pages, std::size_t bytes) { munmap(pages, bytes); }

}  // namespace spindrift
