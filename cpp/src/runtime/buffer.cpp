#include "runtime/buffer.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif

#include "fewatoms/sparse_codes.hpp"
#include "runtime/machine.hpp"

namespace fewatoms::detail {
namespace {

// Huge pages make the first touch of a large block, and scattered reads of it, several times cheaper.
void prefer_huge_pages([[maybe_unused]] void* block, [[maybe_unused]] std::size_t bytes) {
#ifdef __linux__
  constexpr std::size_t kPage = 4096;
  constexpr std::size_t kWorthwhile = std::size_t{4} << 20;
  if (bytes < kWorthwhile) return;
  const std::size_t skip = kPage - reinterpret_cast<std::uintptr_t>(block) % kPage;
  madvise(static_cast<char*>(block) + skip, (bytes - skip) / kPage * kPage, MADV_HUGEPAGE);
#endif
}

}  // namespace

void* allocate_aligned(Index count, Index element_bytes) {
  require_memory(static_cast<double>(count) * static_cast<double>(element_bytes), "a working array");
  // Whole cache lines, so that two threads' buffers never share one.
  const auto bytes = static_cast<std::size_t>(round_up(count * element_bytes, kCacheLine));
  void* block = ::operator new(bytes, std::align_val_t{kCacheLine});
  prefer_huge_pages(block, bytes);
  return block;
}

void free_aligned(void* block) noexcept { ::operator delete(block, std::align_val_t{kCacheLine}); }

void* resize_block(void* block, std::size_t bytes) {
  require_memory(static_cast<double>(bytes), "the sparse codes");
  void* resized = std::realloc(block, std::max<std::size_t>(bytes, 1));
  if (resized == nullptr) throw std::bad_alloc();
  return resized;
}

void free_block(void* block) noexcept { std::free(block); }

}  // namespace fewatoms::detail
