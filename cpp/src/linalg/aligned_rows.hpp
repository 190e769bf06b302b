// A matrix whose rows are read in no order. They start on cache lines and, if they are many, lie in huge
// pages.
#pragma once

#include <algorithm>

#include "fewatoms/views.hpp"
#include "runtime/buffer.hpp"
#include "runtime/job.hpp"

namespace fewatoms::detail {

template <class T>
class AlignedRows {
 public:
  AlignedRows() = default;
  /// Zeros. The system clears fresh memory when it is first touched, which can take long enough to share.
  AlignedRows(Index rows, Index cols, Job& job) {
    allocate(rows, cols);
    constexpr Index kValuesPerTask = Index{1} << 20;
    const Index size = rows * view_.stride;
    job.parallel_blocks(
        size, kValuesPerTask, static_cast<double>(size),
        [&](Index first, Index count, int /*worker*/) { std::fill_n(view_.data + first, count, T{0}); });
  }
  explicit AlignedRows(MatrixView<const T> source) {
    allocate(source.rows, source.cols);
    for (Index i = 0; i < source.rows; ++i) std::copy_n(source.row(i), source.cols, row(i));
  }
  AlignedRows(const AlignedRows& other) : AlignedRows(other.view()) {}
  AlignedRows& operator=(const AlignedRows& other) {
    if (this != &other) *this = AlignedRows(other);
    return *this;
  }
  AlignedRows(AlignedRows&&) noexcept = default;
  AlignedRows& operator=(AlignedRows&&) noexcept = default;
  ~AlignedRows() = default;

  Index rows() const { return view_.rows; }
  Index cols() const { return view_.cols; }
  T* row(Index i) { return view_.row(i); }
  const T* row(Index i) const { return view_.row(i); }
  MatrixView<T> view() { return view_; }
  MatrixView<const T> view() const { return view_; }

  Matrix<T> contiguous() const {
    Matrix<T> copy(rows(), cols());
    for (Index i = 0; i < rows(); ++i) std::copy_n(row(i), cols(), copy.row(i));
    return copy;
  }

 private:
  void allocate(Index rows, Index cols) {
    view_ = {memory_.reserve(rows * padded<T>(cols)), rows, cols, padded<T>(cols)};
  }

  Buffer<T> memory_;
  MatrixView<T> view_;
};

}  // namespace fewatoms::detail
