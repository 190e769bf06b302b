#include "kernels/product.hpp"

#include "kernels/vector/simd.hpp"

namespace fewatoms::detail {
namespace {

constexpr int kPanelVectors = kCacheLine / kVectorBytes;
constexpr int kTileRows = kVectorRegisters * 3 / 4 / kPanelVectors;

// Sums restart at this depth. That bounds their rounding error, and keeps a panel in the first-level cache.
constexpr Index kDepth = 256;
constexpr Index kRowsPerPass = 96;

// Adds `Rows` rows of a times `Panels` panels to c, with all sums in registers.
template <int Rows, int Panels, class T>
[[gnu::flatten]] void multiply_tile(const Operand<T>& a, const T* panels, Index panel_step,
                                    const MatrixView<T>& c, Update update) {
  constexpr int kVectors = Panels * kPanelVectors;
  Vec<T> sums[Rows][kVectors] = {};
  const T* left = a.data;
  for (Index k = 0; k < a.cols; ++k, left += a.col_step, panels += PackedMatrix<T>::kPanelWidth) {
    unroll<Rows>([&](auto i) {
      const Vec<T> factor = broadcast(left[i * a.row_step]);
      unroll<kVectors>([&](auto v) {
        sums[i][v] += factor * load(panels + v / kPanelVectors * panel_step + v % kPanelVectors * kLanes<T>);
      });
    });
  }
  const T sign = update == Update::kSubtract ? -1 : 1;
  if (c.cols == kVectors * kLanes<T>) {
    T* const corner = c.data;
    const Index stride = c.stride;
    unroll<Rows * kVectors>([&](auto n) {
      T* target = corner + n / kVectors * stride + n % kVectors * kLanes<T>;
      const Vec<T> sum = sums[n / kVectors][n % kVectors];
      store(target, update == Update::kAssign ? sum : load(target) + sign * sum);
    });
    return;
  }
  T edge[Rows][kVectors * kLanes<T>];
  unroll<Rows * kVectors>([&](auto n) {
    store(&edge[n / kVectors][n % kVectors * kLanes<T>], sums[n / kVectors][n % kVectors]);
  });
  for (Index i = 0; i < Rows; ++i) {
    for (Index j = 0; j < c.cols; ++j) {
      c(i, j) = update == Update::kAssign ? edge[i][j] : c(i, j) + sign * edge[i][j];
    }
  }
}

// Takes the rows of a in groups of `Rows`, and those left over in a smaller group.
template <int Rows, class T>
void multiply_rows(const Operand<T>& a, const T* panels, Index panel_step, const MatrixView<T>& c,
                   Update update) {
  constexpr Index kWidth = PackedMatrix<T>::kPanelWidth;
  constexpr int kPanels = maximum(1, minimum(kTileRows / Rows, 4));  // Fewer rows leave room for more panels.
  const Index whole = a.rows / Rows * Rows;
  for (Index col = 0; whole > 0 && col < c.cols;) {
    const bool wide = c.cols - col >= kPanels * kWidth;
    const Index cols = wide ? kPanels * kWidth : minimum(kWidth, c.cols - col);
    auto* tile = &multiply_tile<Rows, 1, T>;
    if (wide) tile = &multiply_tile<Rows, kPanels, T>;
    for (Index row = 0; row < whole; row += Rows) {
      tile(a.block(row, Rows, 0, a.cols), panels + col / kWidth * panel_step, panel_step,
           c.middle_rows(row, Rows).middle_cols(col, cols), update);
    }
    col += cols;
  }
  if constexpr (Rows > 1) {
    const Index rest = a.rows - whole;
    if (rest > 0) {
      multiply_rows<Rows - 1>(a.block(whole, rest, 0, a.cols), panels, panel_step, c.middle_rows(whole, rest),
                              update);
    }
  }
}

}  // namespace

template <class Level, class T>
void ProductKernels<Level, T>::pack(Operand<T> matrix, T* panels) {
  constexpr Index kWidth = PackedMatrix<T>::kPanelWidth;
  for (Index col = 0; col < matrix.cols; col += kWidth) {
    const Index cols = minimum(kWidth, matrix.cols - col);
    for (Index k = 0; k < matrix.rows; ++k, panels += kWidth) {
      const T* source = &matrix(k, col);
      if (cols < kWidth) {
        for (Index j = 0; j < kWidth; ++j) panels[j] = j < cols ? source[j * matrix.col_step] : 0;
      } else if (matrix.col_step == 1) {
        std::memcpy(panels, source, kCacheLine);
      } else {
        for (Index j = 0; j < kWidth; ++j) panels[j] = source[j * matrix.col_step];
      }
    }
  }
}

template <class Level, class T>
void ProductKernels<Level, T>::multiply(Operand<T> a, const T* panels, MatrixView<T> c, Update update) {
  constexpr Index kWidth = PackedMatrix<T>::kPanelWidth;
  for (Index first = 0; first == 0 || first < a.cols; first += kDepth) {
    const Index depth = minimum(kDepth, a.cols - first);
    for (Index row = 0; row < a.rows; row += kRowsPerPass) {
      const Index rows = minimum(kRowsPerPass, a.rows - row);
      multiply_rows<kTileRows>(a.block(row, rows, first, depth), panels + first * kWidth, a.cols * kWidth,
                               c.middle_rows(row, rows), update);
    }
    if (update == Update::kAssign) update = Update::kAdd;
  }
}

template struct ProductKernels<ThisLevel, float>;
template struct ProductKernels<ThisLevel, double>;

}  // namespace fewatoms::detail
