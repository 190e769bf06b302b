#include "linalg/product.hpp"

#include "linalg/lookahead.simd.hpp"
#include "simd/short_runs.simd.hpp"

namespace fewatoms::detail {
namespace {

constexpr int kPanelVectors = kCacheLine / kVectorBytes;
static_assert(kPanelVectors > 0, "padding to cache lines must give whole vectors");
// A tile's sums, in rows of one panel, take three quarters of the registers. Each row takes an address too.
constexpr int kTileLines = kVectorRegisters * 3 / 4 / kPanelVectors;
constexpr int kTileRows = minimum(kTileLines, 6);

// Sums restart at this depth. That bounds their rounding error, and keeps a panel in the first-level cache.
constexpr Index kDepth = 256;
constexpr Index kRowsPerPass = 96;

// Adds `Rows` rows of a times `Panels` panels to c, with all sums in registers. Meanwhile fetches the panel
// that is `next` values further on.
template <int Rows, int Panels, class T>
[[gnu::flatten, gnu::noinline]] void multiply_tile(const Operand<T>& a, const T* panels, Index panel_step,
                                                   Index next, const MatrixView<T>& c, Update update) {
  constexpr int kVectors = Panels * kPanelVectors;
  Vec<T> sums[Rows][kVectors];
  unroll<Rows * kVectors>([&](auto n) { sums[n / kVectors][n % kVectors] = Vec<T>{}; });
  const T* left = a.data;
  const Index row_step = a.row_step;
  const Index col_step = a.col_step;
#pragma GCC unroll 2
  for (Index k = a.cols; k > 0; --k, left += col_step, panels += PackedMatrix<T>::kPanelWidth) {
    const auto right = [&](int v) {
      return load(panels + v / kPanelVectors * panel_step + v % kPanelVectors * kLanes<T>);
    };
    if constexpr (Rows == kTileRows) __builtin_prefetch(panels + next, 0, 2);
    // The right factor stays in registers where there are enough of them.
    constexpr bool kHeld = Rows > 1 && (Rows + 1) * kVectors < kVectorRegisters;
    Vec<T> held[kVectors];
    if constexpr (kHeld) unroll<kVectors>([&](auto v) { held[v] = pinned(right(v)); });
    unroll<Rows>([&](auto i) {
      const Vec<T> factor = broadcast(left[i * row_step]);
      unroll<kVectors>([&](auto v) { sums[i][v] += factor * (kHeld ? held[v] : right(v)); });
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
    for (Index j = 0; update != Update::kAssign && j < c.cols; ++j) edge[i][j] = c(i, j) + sign * edge[i][j];
    copy_run(edge[i], c.cols, c.row(i));
  }
}

// Takes the rows of a in groups of `Rows`, and those left over in a smaller group.
template <int Rows, class T>
void multiply_rows(const Operand<T>& a, const T* panels, Index panel_step, const MatrixView<T>& c,
                   Update update, Lookahead& ahead) {
  constexpr Index kWidth = PackedMatrix<T>::kPanelWidth;
  constexpr int kPanels = minimum(kTileLines / Rows, 4);  // Fewer rows leave room for more panels.
  const Index whole = a.rows / Rows * Rows;
  for (Index col = 0; whole > 0 && col < c.cols;) {
    const Index cols = minimum(kPanels * kWidth, c.cols - col);
    auto* tile = &multiply_tile<Rows, 1, T>;
    unroll<kPanels>([&](auto n) {
      if (cols > n * kWidth) tile = &multiply_tile<Rows, n + 1, T>;
    });
    for (Index row = 0; row < whole; row += Rows) {
      if (ahead.next != ahead.end) fetch_some(ahead, a.cols / 8 + 1);
      const Index next = (kPanels + row / Rows % kPanels) * panel_step;  // The coming panels, in turn.
      tile(a.block(row, Rows, 0, a.cols), panels + col / kWidth * panel_step, panel_step, next,
           c.middle_rows(row, Rows).middle_cols(col, cols), update);
    }
    col += cols;
  }
  if constexpr (Rows > 1) {
    const Index rest = a.rows - whole;
    if (rest > 0) {
      multiply_rows<Rows - 1>(a.block(whole, rest, 0, a.cols), panels, panel_step, c.middle_rows(whole, rest),
                              update, ahead);
    }
  }
}

}  // namespace

template <class Level, class T>
void ProductKernels<Level, T>::pack(Operand<T> matrix, T* panels) {
  constexpr Index kWidth = PackedMatrix<T>::kPanelWidth;
  for (Index col = 0; matrix.rows > 0 && col < matrix.cols; col += kWidth, panels += matrix.rows * kWidth) {
    const MatrixView<T> panel(panels, matrix.rows, minimum(kWidth, matrix.cols - col), kWidth);
    if (panel.cols < kWidth) std::memset(panels, 0, matrix.rows * kCacheLine);
    if (matrix.col_step != 1) {
      copy_transposed<T>({&matrix(0, col), panel.cols, panel.rows, matrix.col_step}, panel);
    } else if (panel.cols == kWidth) {
      for (Index k = 0; k < panel.rows; ++k) std::memcpy(panel.row(k), &matrix(k, col), kCacheLine);
    } else {
      for (Index k = 0; k < panel.rows; ++k)
        std::memcpy(panel.row(k), &matrix(k, col), panel.cols * sizeof(T));
    }
  }
}

template <class Level, class T>
void ProductKernels<Level, T>::mirror(MatrixView<const T> source, MatrixView<T> target) {
  copy_transposed(source, target);
}

template <class Level, class T>
void ProductKernels<Level, T>::multiply(Operand<T> a, const T* panels, MatrixView<T> c, Update update,
                                        Lookahead& ahead) {
  constexpr Index kWidth = PackedMatrix<T>::kPanelWidth;
  // Blocks of c small enough to stay in the cache from one slice of the depth to the next.
  const Index cols_per_pass = a.cols > kDepth ? 16 * kWidth : maximum<Index>(c.cols, 1);
  for (Index row = 0; row < a.rows; row += kRowsPerPass) {
    const Index rows = minimum(kRowsPerPass, a.rows - row);
    for (Index col = 0; col < c.cols; col += cols_per_pass) {
      const MatrixView<T> block =
          c.middle_rows(row, rows).middle_cols(col, minimum(cols_per_pass, c.cols - col));
      for (Index first = 0; first < a.cols; first += kDepth) {
        multiply_rows<kTileRows>(a.block(row, rows, first, minimum(kDepth, a.cols - first)),
                                 panels + col * a.cols + first * kWidth, a.cols * kWidth, block,
                                 first > 0 && update == Update::kAssign ? Update::kAdd : update, ahead);
      }
    }
  }
}

template struct ProductKernels<ThisLevel, float>;
template struct ProductKernels<ThisLevel, double>;

}  // namespace fewatoms::detail
