// Reading the caller's samples, of any type and layout, a block at a time.
#pragma once

#include "fewatoms/views.hpp"
#include "runtime/buffer.hpp"
#include "runtime/job.hpp"
#include "simd/level.hpp"

namespace fewatoms::detail {

template <class Level, class T>
struct SampleKernels {
  static bool convert(const Samples& source, MatrixView<T> target);
  static bool all_finite(MatrixView<const T> rows);
};

template <class T>
struct SampleKernels<Avx512, T> : SampleKernels<Avx2, T> {};

/// Converts all of `source`, dense or sparse, into `target`, and says whether every value is finite as a T.
template <class T>
bool convert_rows(const Samples& source, MatrixView<T> target);

/// Converts target.rows rows from `first` on. NaN or infinity is refused with the argument's `name` and the
/// row.
template <class T>
void read_rows(const Samples& source, Index first, MatrixView<T> target, const char* name);

/// The rows where they lie, if they are already rows of T, or else converted into `scratch`. Unlike read_rows
/// it checks no value, so it is for callers that would see NaN or infinity in their results.
template <class T>
MatrixView<const T> unchecked_rows(const Samples& source, Buffer<T>& scratch);

template <class T>
bool all_finite(MatrixView<const T> rows);

/// Like read_rows, for the target.rows rows listed in `rows`.
template <class T>
void gather_rows(const Samples& source, const Index* rows, MatrixView<T> target, const char* name);

/// A checked copy of a small input, such as a dictionary.
template <class T>
Matrix<T> read_all(const Samples& source, const char* name);

/// Checks every value without keeping any, so that a model can refuse a batch before it changes.
template <class T>
void require_finite(const Samples& source, const char* name, Job& job);

/// Refuses negative sizes, rows without columns and a null pointer. Having no rows is allowed.
void require_valid(const Samples& source, const char* name);

/// For code that addresses the values itself.
void require_dense(const Samples& source, const char* name);

/// require_valid, and at least one row.
void require_rows(const Samples& source, const char* name);

/// require_valid, and exactly `n_features` columns.
void require_width(const Samples& source, Index n_features, const char* name);

/// Refuses the first of `count` rows from `first` on that is not finite as a T, if there is one.
template <class T>
void require_finite_rows(const Samples& source, Index first, Index count, const char* name);

/// Refuses the non-finite value that `row` of `source` holds as a T.
template <class T>
[[noreturn]] void refuse_row(const Samples& source, Index row, const char* name);

}  // namespace fewatoms::detail
