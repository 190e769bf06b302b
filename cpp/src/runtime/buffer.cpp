#include "runtime/buffer.hpp"

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif

#include "fewatoms/sparse_codes.hpp"
#include "runtime/machine.hpp"

namespace fewatoms::detail {
namespace {

// Huge pages make the first touch of a large block, and scattered reads of it, several times cheaper.
constexpr Index kHugePage = Index{2} << 20;

}  // namespace

void prefer_huge_pages([[maybe_unused]] void* block, [[maybe_unused]] std::size_t bytes) noexcept {
#ifdef __linux__
  // Only whole huge pages inside the block, so that its neighbours are left as they are.
  if (std::align(kHugePage, kHugePage, block, bytes))
    madvise(block, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
}

void* allocate_aligned(Index count, Index element_bytes) {
  require_memory(static_cast<double>(count) * static_cast<double>(element_bytes), "a working array");
  // Whole cache lines at least, so that two threads' buffers never share one.
  const Index alignment = count * element_bytes < kHugePage / 3 ? kCacheLine : kHugePage;
  const auto bytes = static_cast<std::size_t>(round_up(count * element_bytes, alignment));
#ifdef _WIN32
  void* block = _aligned_malloc(bytes, kCacheLine);
#else
  void* block = std::aligned_alloc(alignment, bytes);
#endif
  if (block == nullptr) throw std::bad_alloc();
  prefer_huge_pages(block, bytes);
  return block;
}

void free_aligned(void* block) noexcept {
#ifdef _WIN32
  _aligned_free(block);
#else
  std::free(block);
#endif
}

void* resize_block(void* block, std::size_t bytes) {
  require_memory(static_cast<double>(bytes), "the sparse codes");
  void* resized = std::realloc(block, std::max<std::size_t>(bytes, 1));
  if (resized == nullptr) throw std::bad_alloc();
  return resized;
}

void free_block(void* block) noexcept { std::free(block); }

}  // namespace fewatoms::detail
