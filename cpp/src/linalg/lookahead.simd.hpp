// Fetching the rows that come next, from inside a product.
#pragma once

#include "linalg/product.hpp"
#include "simd/vector.simd.hpp"

namespace fewatoms::detail {
inline namespace FEWATOMS_LEVEL_NAMESPACE {

/// Ask for no more lines than the memory can deliver before the next call.
[[gnu::always_inline]] inline void fetch_some(Lookahead& ahead, Index lines) {
  const Index bytes = minimum<Index>(ahead.end - ahead.next, lines * kCacheLine);
  for (Index i = 0; i < bytes; i += kCacheLine) __builtin_prefetch(ahead.next + i, 0, 2);
  ahead.next += bytes;
}

}  // namespace FEWATOMS_LEVEL_NAMESPACE
}  // namespace fewatoms::detail
