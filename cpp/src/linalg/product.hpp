// Matrix products. Each entry is summed in one fixed order, so its bits depend on neither the thread count
// nor the other rows and columns of the operands. No BLAS promises that.
#pragma once

#include <cstdint>

#include "fewatoms/views.hpp"
#include "runtime/buffer.hpp"
#include "runtime/job.hpp"

namespace fewatoms::detail {

/// A matrix or its transpose, read in place.
template <class T>
struct Operand {
  const T* data;
  Index rows;
  Index cols;
  Index row_step;
  Index col_step;

  Operand(MatrixView<const T> m)
      : data(m.data), rows(m.rows), cols(m.cols), row_step(m.stride), col_step(1) {}
  Operand(MatrixView<T> m) : Operand(MatrixView<const T>(m)) {}

  const T& operator()(Index i, Index j) const { return data[i * row_step + j * col_step]; }

  Operand transposed() const {
    Operand result = *this;
    std::swap(result.rows, result.cols);
    std::swap(result.row_step, result.col_step);
    return result;
  }

  Operand block(Index first_row, Index n_rows, Index first_col, Index n_cols) const {
    Operand result = *this;
    result.data += first_row * row_step + first_col * col_step;
    result.rows = n_rows;
    result.cols = n_cols;
    return result;
  }
};

template <class T>
Operand<std::remove_const_t<T>> transposed(MatrixView<T> matrix) {
  return Operand<std::remove_const_t<T>>(matrix).transposed();
}

/// What a product does to its target.
enum class Update : std::uint8_t { kAssign, kAdd, kSubtract };

/// The right factor of many products, rearranged once into panels one cache line wide.
template <class T>
class PackedMatrix {
 public:
  static constexpr Index kPanelWidth = kCacheLine / sizeof(T);

  PackedMatrix() = default;
  explicit PackedMatrix(Operand<T> matrix) { pack(matrix); }

  /// Replaces the contents, reusing the memory.
  void pack(Operand<T> matrix);

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  /// The panel that starts at column `col`: rows() lines of kPanelWidth values, padded with zeros.
  const T* panel(Index col) const { return values_.data() + col * rows_; }

 private:
  Buffer<T> values_;
  Index rows_ = 0;
  Index cols_ = 0;
};

/// Memory that the caller reads next. A product fetches it a little at a time, behind its own arithmetic.
struct Lookahead {
  const char* next = nullptr;
  const char* end = nullptr;

  Lookahead() = default;
  /// Up to `count` rows of X from `first` on, unless they are scattered.
  Lookahead(const Samples& X, Index first, Index count);
};

template <class Level, class T>
struct ProductKernels {
  static void pack(Operand<T> matrix, T* panels);
  static void mirror(MatrixView<const T> source, MatrixView<T> target);
  static void multiply(Operand<T> a, const T* panels, MatrixView<T> c, Update update, Lookahead& ahead);
};

/// c = a · b on the calling thread, for the c.cols columns of b from `first_col`, a multiple of the panel
/// width.
template <class T>
void multiply(Operand<T> a, const PackedMatrix<T>& b, MatrixView<T> c, Update update = Update::kAssign,
              Index first_col = 0);

/// c = a · b in parallel, for operands of any size, in bounded working memory. Call it as multiply<T>.
template <class T>
void multiply(Operand<T> a, Operand<T> b, MatrixView<T> c, Job& job, Update update = Update::kAssign);

/// The symmetric c = a · aᵀ in parallel, at half the cost.
template <class T>
void multiply_by_transpose(Operand<T> a, MatrixView<T> c, Job& job, Update update = Update::kAssign);

}  // namespace fewatoms::detail
