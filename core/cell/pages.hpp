#pragma once

#include <cstddef>
#include <type_traits>
#include <vector>

namespace spindrift {

inline constexpr std::size_t kCacheLineSize = 64;

// Zeros that take up memory only once they are touched. A large table is read at random and would miss the
// TLB every time, so it gets huge pages where the system has them, except for its first 256 KiB.
void* map_pages(std::size_t bytes);
void unmap_pages(void* pages, std::size_t bytes);

template <class T>
struct PageAllocator {
  using value_type = T;

  T* allocate(std::size_t count) { return static_cast<T*>(map_pages(count * sizeof(T))); }
  void deallocate(T* pages, std::size_t count) { unmap_pages(pages, count * sizeof(T)); }
  // Plain data is zero already, and writing to it would touch every page.
  void construct(T* /*element*/) requires std::is_trivial_v<T> {}
  bool operator==(const PageAllocator&) const = default;
};

// A table that is given its size, or its capacity, once.
template <class T>
using PagedTable = std::vector<T, PageAllocator<T>>;

// Starts fetching an object into the second-level cache, which can have more fetches under way than the
// first.
template <class T>
void prefetch(const T& object) {
  const auto* bytes = reinterpret_cast<const char*>(&object);
#pragma GCC unroll 32
  for (std::size_t at = 0; at < sizeof(T); at += kCacheLineSize) __builtin_prefetch(bytes + at, 0, 2);
  // GCC removes calls to a function that does nothing but prefetch.
  asm volatile("");
}

}  // namespace spindrift
