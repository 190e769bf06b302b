#include "search/cell_weights.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/random.hpp"

namespace fewatoms::detail {
namespace {

constexpr Index kRankStep = 16;
constexpr Index kMaxRank = 160;
// The rank is the least that misses no more than this share of what tells the cells apart: their squared
// length beyond the first direction, which in bright images they all have in common.
constexpr double kGoodMiss = 0.06;
// A screen that misses more than this shortlists nearly every cell.
constexpr double kUselessMiss = 0.6;
// A sketch is projected anew once its error may be this many times a fresh one's.
constexpr int kMaxDrift = 4;

template <class T>
constexpr T kEpsilon = std::numeric_limits<T>::epsilon();

template <class T>
T dot(const T* a, const T* b, Index size) {
  return with_winner_kernels<T>([&](auto kernels) { return kernels.dot(a, b, size); });
}

template <class T>
T blend(T* w, T keep, T add, const T* x, Index size) {
  return with_winner_kernels<T>([&](auto kernels) { return kernels.blend(w, keep, add, x, size); });
}

template <class T>
void scale(T* w, T factor, Index size) {
  with_winner_kernels<T>([&](auto kernels) { kernels.scale(w, factor, size); });
}

// Bounds the rounding error in the product of two unit vectors: multiply() restarts its sums every 256 terms.
template <class T>
T product_error(Index size) {
  const Index n_additions = std::min<Index>(size, 256) + size / 256 + 8;
  return static_cast<T>(n_additions) * kEpsilon<T> / 2;
}

// Gram-Schmidt, twice over. Rows that depend on the earlier ones become zero.
template <class T>
void orthonormalize(Matrix<T>& rows, Job& job) {
  constexpr Index kBand = 2048;
  constexpr double kIndependent = 0.9;  // The second pass takes next to nothing from such a row.
  std::vector<T> overlaps(rows.rows);
  for (Index i = 0; i < rows.rows; ++i) {
    T* row = rows.row(i);
    double length = 0;
    for (int pass = 0; pass < 2; ++pass) {
      for_each_row(i, rows.cols, job, [&](Index j) { overlaps[j] = dot(row, rows.row(j), rows.cols); });
      const double flops = 4 * static_cast<double>(i * rows.cols);
      job.parallel_blocks(rows.cols, kBand, flops, [&](Index first, Index count, int /*worker*/) {
        for (Index j = 0; j < i; ++j) blend<T>(row + first, 1, -overlaps[j], &rows(j, first), count);
      });
      length = normalize(row, rows.cols);
    }
    if (length < kIndependent) std::fill_n(row, rows.cols, T{0});
  }
}

// Roughly the leading principal directions of `cells`, in order, by subspace iteration.
template <class T>
Matrix<T> leading_directions(MatrixView<const T> cells, Index rank, Job& job) {
  Matrix<T> mixing(cells.rows, rank);
  Random random;
  for (T& value : mixing.values) value = static_cast<T>(random.uniform() - 0.5);
  Matrix<T> basis(rank, cells.cols);
  for (int pass = 0; pass < 2; ++pass) {
    if (pass > 0) multiply<T>(cells, transposed(basis.view()), mixing.view(), job);
    multiply<T>(transposed(mixing.view()), cells, basis.view(), job);
    orthonormalize(basis, job);
  }
  return basis;
}

// How many columns of the cells' `projections` the screen should keep; 0 for no screen.
template <class T>
Index choose_rank(const Matrix<T>& projections) {
  const auto captured = [&](Index first, Index count) {
    double sum = 0;
    for (Index i = 0; i < projections.rows; ++i)
      sum += dot(&projections(i, first), &projections(i, first), count);
    return sum / static_cast<double>(projections.rows);
  };
  const double varying = 1 - captured(0, 1);
  double missed = 1;
  Index rank = 0;
  do {
    missed -= captured(rank, kRankStep);
    rank += kRankStep;
  } while (rank < projections.cols && missed > kGoodMiss * varying);
  return missed < kUselessMiss * varying ? rank - 1 : 0;  // The missed length takes the last column.
}

}  // namespace

template <class T>
double normalize(T* values, Index size) {
  double length = 0;
  normalize_rows<T>({values, 1, size}, &length);
  return length;
}

template <class T>
void normalize_rows(MatrixView<T> rows, double* lengths) {
  with_winner_kernels<T>([&](auto kernels) { kernels.normalize(rows, lengths); });
}

template <class T>
T CellWeights<T>::cosine(Cell cell, const T* input) const {
  return dot(row(cell), input, width());
}

template <class T>
void CellWeights<T>::cosines(const Cell* cells, Index count, const T* input, T* results) const {
  with_winner_kernels<T>([&](auto kernels) { kernels.dots(rows(), cells, count, input, results); });
}

template <class T>
void CellWeights<T>::move(const Move<T>& move, const Probe<T>& input) {
  if (move.cell == used_) ++used_;
  T* weights = rows_.row(move.cell);
  const T squares = blend(weights, move.keep, move.add, input.values, width());
  const T factor = squares > kEpsilon<T> * kEpsilon<T> ? 1 / std::sqrt(squares) : 0;
  scale(weights, factor, width());
  if (!has_screen()) return;

  // Projection is linear, so the sketch makes the same move.
  const T keep = move.keep * factor;
  const T add = move.add * factor;
  T& error = errors_[move.cell];
  const T rounding = 4 * kEpsilon<T>;
  error = std::abs(keep) * (error + rounding) + std::abs(add) * (basis_->error + input.drift + rounding);
  if (error > kMaxDrift * basis_->error) {
    project(rows().middle_rows(move.cell, 1), sketches_.view().middle_rows(move.cell, 1));
    error = basis_->error;
  } else {
    T* sketch = sketches_.row(move.cell);
    finish_sketch(sketch, blend(sketch, keep, add, input.sketch, sketches_.cols() - 1), error);
  }
}

template <class T>
Probe<T> CellWeights<T>::shifted(const Probe<T>& input, const Cell* cells, const T* factors, Index count,
                                 T distance, Buffer<T>& memory) const {
  const auto combine = [&](MatrixView<const T> source, T* sum) {
    with_winner_kernels<T>([&](auto kernels) { kernels.combine(source, cells, factors, count, sum); });
  };
  const Index rank = input.sketch != nullptr ? sketches_.cols() - 1 : 0;
  T* values = memory.reserve(padded<T>(width()) + rank);
  combine(rows(), values);
  const T squares = dot(values, values, width());
  if (squares < kEpsilon<T>) return input;
  const T reach = distance / std::sqrt(squares);
  const T factor = 1 / std::sqrt(std::max(blend<T>(values, reach, 1, input.values, width()), kEpsilon<T>));
  scale(values, factor, width());
  if (rank == 0) return {values};

  T* sketch = values + padded<T>(width());
  combine(sketches().middle_cols(0, rank), sketch);
  T drift = 0;
  for (Index i = 0; i < count; ++i) drift += std::abs(factors[i]) * (errors_[cells[i]] + basis_->error);
  blend(sketch, factor * reach, factor, input.sketch, rank);
  return {values, sketch, factor * reach * drift + std::max<T>(factor - 1, 0) * basis_->error};
}

template <class T>
void CellWeights<T>::finish_sketch(T* sketch, T squared_length, T error) const {
  sketch[sketches_.cols() - 1] = std::sqrt(std::max<T>(0, 1 - squared_length) + 2 * error + basis_->error);
}

template <class T>
void CellWeights<T>::project(MatrixView<const T> inputs, MatrixView<T> sketches) const {
  const Index rank = sketches.cols - 1;
  multiply<T>(inputs, basis_->columns, sketches.middle_cols(0, rank));
  for (Index i = 0; i < sketches.rows; ++i) {
    finish_sketch(sketches.row(i), dot<T>(sketches.row(i), sketches.row(i), rank), basis_->error);
  }
}

template <class T>
void CellWeights<T>::sketch(MatrixView<const T> inputs, MatrixView<T> sketches, Job& job) const {
  constexpr Index kRowsPerTask = 24;
  const double flops = 2 * static_cast<double>(inputs.rows * inputs.cols * sketches.cols);
  job.parallel_blocks(inputs.rows, kRowsPerTask, flops, [&](Index first, Index count, int /*worker*/) {
    project(inputs.middle_rows(first, count), sketches.middle_rows(first, count));
  });
}

template <class T>
void CellWeights<T>::fit_screen(Job& job) {
  drop_screen();
  const Index most = std::min({kMaxRank, width() / 4, used_ / 6}) / kRankStep * kRankStep;
  if (most == 0) return;
  // Some of the cells span the same directions as all.
  const Index step = ceil_div(used_, 8 * kMaxRank);
  const MatrixView<const T> some(row(0), used_ / step, width(), step * rows().stride);
  const Matrix<T> directions = leading_directions(some, most, job);
  Matrix<T> projections(used_, most);
  multiply<T>(rows(), transposed(directions.view()), projections.view(), job);
  const Index rank = choose_rank(projections);
  if (rank == 0) return;

  const T error = std::sqrt(static_cast<T>(rank)) * product_error<T>(width());
  sketches_ = AlignedRows<T>(capacity(), rank + 1, job);
  errors_.assign(capacity(), error);
  basis_ = std::make_shared<const Basis>(
      Basis{PackedMatrix<T>(transposed(directions.view().middle_rows(0, rank))), error});
  for (Index cell = 0; cell < used_; ++cell) {
    T* sketch = sketches_.row(cell);
    std::copy_n(projections.row(cell), rank, sketch);
    finish_sketch(sketch, dot<T>(sketch, sketch, rank), error);
  }
}

template <class T>
T CellWeights<T>::slack(bool screened) const {
  const T in_cosine = (static_cast<T>(width()) / 8 + 16) * kEpsilon<T> / 2;  // It keeps at least eight sums.
  return 2 * in_cosine + (screened ? (kMaxDrift + 2) * basis_->error : 0);
}

template double normalize(float*, Index);
template double normalize(double*, Index);
template void normalize_rows(MatrixView<float>, double*);
template void normalize_rows(MatrixView<double>, double*);
template class CellWeights<float>;
template class CellWeights<double>;

}  // namespace fewatoms::detail
