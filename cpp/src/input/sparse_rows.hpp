// Reading the nonzeros of sparse samples, in time that follows their number.
#pragma once

#include <cstdint>
#include <vector>

#include "fewatoms/views.hpp"

namespace fewatoms::detail {

/// The entries that these rows store, zeros and duplicates included.
Index count_entries(const Samples& source);

/// One row's nonzeros, each column once and in ascending order. Its memory serves row after row.
template <class T>
class SparseRow {
 public:
  /// Says whether every value is finite as a T. Refuses indices that point outside the matrix.
  bool convert(const Samples& source, Index row);
  /// Also refuses NaN and infinity, with the argument's `name`.
  void read(const Samples& source, Index row, const char* name);

  Index size() const { return static_cast<Index>(values.size()); }

  std::vector<std::int32_t> columns;
  std::vector<T> values;

 private:
  void merge_duplicates(bool flags);
};

}  // namespace fewatoms::detail
