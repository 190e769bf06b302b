#include "linalg/product.hpp"

#include <algorithm>
#include <vector>

#include "simd/level.hpp"

namespace fewatoms::detail {
namespace {

// One task fills a block of the result, from slices of the operands that fit the second-level cache.
constexpr Index kBlockRows = 384;
constexpr Index kBlockCols = 192;
constexpr Index kSliceDepth = 256;  // A multiple of the kernel's own depth, which keeps the order of summing.

template <class T>
struct BlockWorkspace {
  PackedMatrix<T> right;
  Buffer<T> left;

  void multiply_block(Operand<T> a, Operand<T> b, MatrixView<T> c, Update update, Job& job) {
    for (Index first = 0; first < a.cols; first += kSliceDepth) {
      const Index depth = std::min(kSliceDepth, a.cols - first);
      right.pack(b.block(first, depth, 0, b.cols));
      multiply(compact(a.block(0, a.rows, first, depth)), right, c, update);
      if (update == Update::kAssign) update = Update::kAdd;
      job.checkpoint();
    }
  }

  // A transposed slice is spread over many pages; its copy is not.
  Operand<T> compact(Operand<T> a) {
    if (a.col_step == 1) return a;
    const Index stride = padded<T>(a.rows) | PackedMatrix<T>::kPanelWidth;  // Odd lines use every cache set.
    const MatrixView<T> copy(left.reserve(a.cols * stride), a.cols, a.rows, stride);
    for (Index j = 0; j < a.cols; ++j) std::copy_n(&a(0, j), a.rows, copy.row(j));
    return transposed(copy);
  }
};

// A product of no terms is zero, and its operands may be null pointers.
template <class T>
void write_empty_sum(MatrixView<T> c, Update update) {
  for (Index i = 0; update == Update::kAssign && i < c.rows; ++i) std::fill_n(c.row(i), c.cols, T{0});
}

template <class T>
double product_flops(Operand<T> a, Index cols) {
  return 2 * static_cast<double>(a.rows) * static_cast<double>(a.cols) * static_cast<double>(cols);
}

}  // namespace

Lookahead::Lookahead(const Samples& X, Index first, Index count) {
  if (first >= X.rows || X.row_bytes <= 0 || X.row_bytes != X.cols * element_size(X.type)) return;
  next = static_cast<const char*>(X.middle_rows(first, 1).data);
  end = next + std::min(count, X.rows - first) * X.row_bytes;
}

template <class T>
void PackedMatrix<T>::pack(Operand<T> matrix) {
  T* panels = values_.reserve(matrix.rows * padded<T>(matrix.cols));
  rows_ = matrix.rows;
  cols_ = matrix.cols;
  dispatch([&](auto level) { ProductKernels<decltype(level), T>::pack(matrix, panels); });
}

template <class T>
void multiply(Operand<T> a, const PackedMatrix<T>& b, MatrixView<T> c, Update update, Index first_col) {
  if (a.cols == 0) {
    write_empty_sum(c, update);
    return;
  }
  Lookahead none;
  dispatch([&](auto level) {
    ProductKernels<decltype(level), T>::multiply(a, b.panel(first_col), c, update, none);
  });
}

template <class T>
void multiply(Operand<T> a, Operand<T> b, MatrixView<T> c, Job& job, Update update) {
  if (a.cols == 0) {
    write_empty_sum(c, update);
    return;
  }
  std::vector<BlockWorkspace<T>> workspaces(job.threads());
  const Index across = ceil_div(c.cols, kBlockCols);
  const Index n_blocks = ceil_div(c.rows, kBlockRows) * across;
  job.parallel_for(n_blocks, product_flops(a, c.cols), [&](Index block, int worker) {
    const Index row = block / across * kBlockRows;
    const Index col = block % across * kBlockCols;
    const Index rows = std::min(kBlockRows, c.rows - row);
    const Index cols = std::min(kBlockCols, c.cols - col);
    workspaces[worker].multiply_block(a.block(row, rows, 0, a.cols), b.block(0, b.rows, col, cols),
                                      c.middle_rows(row, rows).middle_cols(col, cols), update, job);
  });
}

template <class T>
void multiply_by_transpose(Operand<T> a, MatrixView<T> c, Job& job, Update update) {
  if (a.cols == 0) {
    write_empty_sum(c, update);
    return;
  }
  std::vector<BlockWorkspace<T>> workspaces(job.threads());
  // Blocks on the diagonal are computed whole, so a small result gets small blocks.
  const Index side = std::clamp<Index>(round_up(c.rows / 6, 48), 48, kBlockCols);
  const Index across = ceil_div(c.rows, side);
  job.parallel_for(across * across, product_flops(a, c.cols) / 2, [&](Index block, int worker) {
    const Index row = block / across * side;
    const Index col = block % across * side;
    if (col < row) return;
    const Index rows = std::min(side, c.rows - row);
    const Index cols = std::min(side, c.cols - col);
    const MatrixView<T> upper = c.middle_rows(row, rows).middle_cols(col, cols);
    workspaces[worker].multiply_block(a.block(row, rows, 0, a.cols),
                                      a.block(col, cols, 0, a.cols).transposed(), upper, update, job);
    if (col == row) return;
    const MatrixView<T> lower = c.middle_rows(col, cols).middle_cols(row, rows);
    dispatch([&](auto level) { ProductKernels<decltype(level), T>::mirror(upper, lower); });
  });
}

#define FEWATOMS_INSTANTIATE(T)                                                             \
  template class PackedMatrix<T>;                                                           \
  template void multiply(Operand<T>, const PackedMatrix<T>&, MatrixView<T>, Update, Index); \
  template void multiply(Operand<T>, Operand<T>, MatrixView<T>, Job&, Update);              \
  template void multiply_by_transpose(Operand<T>, MatrixView<T>, Job&, Update);
FEWATOMS_INSTANTIATE(float)
FEWATOMS_INSTANTIATE(double)
#undef FEWATOMS_INSTANTIATE

}  // namespace fewatoms::detail
