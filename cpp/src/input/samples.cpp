#include "input/samples.hpp"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

#include "input/sparse_rows.hpp"
#include "runtime/check.hpp"
#include "runtime/machine.hpp"
#include "simd/level.hpp"

namespace fewatoms::detail {
namespace {

template <class T>
bool densify(const Samples& source, MatrixView<T> target) {
  SparseRow<T> row;
  bool finite = true;
  for (Index i = 0; i < source.rows; ++i) {
    finite &= row.convert(source, i);
    std::fill_n(target.row(i), source.cols, T{0});
    for (Index k = 0; k < row.size(); ++k) target(i, row.columns[k]) = row.values[k];
  }
  return finite;
}

template <class T>
void require_finite_entries(const Samples& source, const char* name, Job& job) {
  constexpr Index kBlockRows = 256;
  job.parallel_blocks(source.rows, kBlockRows, 32 * static_cast<double>(count_entries(source)),
                      [&](Index first, Index count, int) {
                        SparseRow<T> row;
                        for (Index i = first; i < first + count; ++i) row.read(source, i, name);
                      });
}

bool is_index(ElementType type) { return type == ElementType::kInt32 || type == ElementType::kInt64; }

}  // namespace

template <class T>
bool convert_rows(const Samples& source, MatrixView<T> target) {
  if (source.is_sparse()) return densify(source, target);
  return dispatch([&](auto level) { return SampleKernels<decltype(level), T>::convert(source, target); });
}

template <class T>
void refuse_row(const Samples& source, Index row, const char* name) {
  Matrix<double> wide(1, source.cols);
  require(!convert_rows(source.middle_rows(row, 1), wide.view()), name,
          " contains a value too large for float32 in row ", row);
  refuse(name, " contains NaN or infinity in row ", row);
}

template <class T>
void require_finite_rows(const Samples& source, Index first, Index count, const char* name) {
  Matrix<T> values(1, source.cols);
  for (Index row = first; row < first + count; ++row) {
    if (!convert_rows(source.middle_rows(row, 1), values.view())) refuse_row<T>(source, row, name);
  }
}

template <class T>
void read_rows(const Samples& source, Index first, MatrixView<T> target, const char* name) {
  if (!convert_rows(source.middle_rows(first, target.rows), target)) {
    require_finite_rows<T>(source, first, target.rows, name);
  }
}

template <class T>
MatrixView<const T> unchecked_rows(const Samples& source, Buffer<T>& scratch) {
  const bool aligned = (reinterpret_cast<std::uintptr_t>(source.data) | source.row_bytes) % sizeof(T) == 0;
  if (source.type == element_type_of<T>() && source.col_bytes == sizeof(T) && aligned) {
    return {static_cast<const T*>(source.data), source.rows, source.cols,
            source.row_bytes / Index{sizeof(T)}};
  }
  const MatrixView<T> copy(scratch.reserve(source.rows * source.cols), source.rows, source.cols);
  convert_rows(source, copy);
  return copy;
}

template <class T>
bool all_finite(MatrixView<const T> rows) {
  return dispatch([&](auto level) { return SampleKernels<decltype(level), T>::all_finite(rows); });
}

template <class T>
void gather_rows(const Samples& source, const Index* rows, MatrixView<T> target, const char* name) {
  for (Index i = 0; i < target.rows; ++i) read_rows(source, rows[i], target.middle_rows(i, 1), name);
}

template <class T>
Matrix<T> read_all(const Samples& source, const char* name) {
  require_valid(source, name);
  require_memory(static_cast<double>(source.rows) * static_cast<double>(source.cols) * sizeof(T), name);
  Matrix<T> copy(source.rows, source.cols);
  read_rows(source, 0, copy.view(), name);
  return copy;
}

template <class T>
void require_finite(const Samples& source, const char* name, Job& job) {
  require_valid(source, name);
  if (source.is_sparse()) {
    require_finite_entries<T>(source, name, job);
    return;
  }
  // Integers are always finite.
  if (source.type > ElementType::kFloat64 && source.type != ElementType::kBFloat16) return;
  constexpr Index kBlockValues = 16384;
  std::vector<Buffer<T>> scratch(job.threads());
  const double flops = 4 * static_cast<double>(source.rows) * static_cast<double>(source.cols);
  job.parallel_blocks(source.rows, ceil_div(kBlockValues, source.cols), flops,
                      [&](Index first, Index count, int worker) {
                        if (!all_finite(unchecked_rows(source.middle_rows(first, count), scratch[worker]))) {
                          require_finite_rows<T>(source, first, count, name);
                        }
                      });
}

void require_valid(const Samples& source, const char* name) {
  require(source.rows >= 0 && source.cols > 0, name, " must have at least one feature, got shape (",
          source.rows, ", ", source.cols, ")");
  require(source.data != nullptr || source.rows == 0, name, " is a null pointer");
  if (!source.is_sparse()) return;
  const SparseEntries& entries = source.sparse;
  require((entries.values != nullptr && entries.columns != nullptr) || entries.count == 0, name,
          " is a null pointer");
  require(is_index(entries.column_type) && is_index(entries.start_type), name,
          " must have indices of type int32 or int64");
  require(source.cols <= std::numeric_limits<std::int32_t>::max(), name,
          " has too many features: ", source.cols);
}

void require_dense(const Samples& source, const char* name) {
  require(!source.is_sparse(), name, " is sparse, but dense data is required");
}

void require_rows(const Samples& source, const char* name) {
  require_valid(source, name);
  require(source.rows > 0, name, " is empty: it needs at least one row");
}

void require_width(const Samples& source, Index n_features, const char* name) {
  require_valid(source, name);
  require(source.cols == n_features, name, " has ", source.cols, " features, but ", n_features,
          " are expected");
}

#define FEWATOMS_INSTANTIATE(T)                                                        \
  template bool convert_rows(const Samples&, MatrixView<T>);                           \
  template void refuse_row<T>(const Samples&, Index, const char*);                     \
  template void read_rows(const Samples&, Index, MatrixView<T>, const char*);          \
  template void require_finite_rows<T>(const Samples&, Index, Index, const char*);     \
  template MatrixView<const T> unchecked_rows(const Samples&, Buffer<T>&);             \
  template bool all_finite(MatrixView<const T>);                                       \
  template void gather_rows(const Samples&, const Index*, MatrixView<T>, const char*); \
  template Matrix<T> read_all(const Samples&, const char*);                            \
  template void require_finite<T>(const Samples&, const char*, Job&);
FEWATOMS_INSTANTIATE(float)
FEWATOMS_INSTANTIATE(double)
#undef FEWATOMS_INSTANTIATE

}  // namespace fewatoms::detail
