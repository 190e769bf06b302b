#include "learning/coded_batch.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "input/samples.hpp"
#include "runtime/check.hpp"
#include "runtime/machine.hpp"
#include "simd/level.hpp"

namespace fewatoms::detail {

bool is_clustering(const Coder& coder, Index n_features) {
  return method_of(coder)->max_nonzero(std::numeric_limits<Index>::max(), n_features) == 1;
}

template <class T>
void CodedBatch<T>::code(const Samples& X, Index first, const Index* order, Index count,
                         const Encoder<T>& encoder, const Matrix<T>& dictionary, Job& job) {
  const Index stride = padded<T>(X.cols);
  const double values = static_cast<double>(count) * static_cast<double>(stride);
  if (count > size()) require_memory(2 * values * sizeof(T), "a batch of batch_size rows");
  rows_ = {storage_.reserve(2 * count * stride), count, X.cols, stride};
  residuals_ = {rows_.row(count), count, X.cols, stride};
  workspaces_.resize(job.threads());
  tiles_.resize(ceil_div(count, kTileRows));
  job.parallel_blocks(count, kTileRows, 8 * values * static_cast<double>(dictionary.rows),
                      [&](Index start, Index n_rows, int worker) {
                        const MatrixView<T> rows = rows_.middle_rows(start, n_rows);
                        if (order) {
                          gather_rows(X, order + start, rows, "X");
                        } else {
                          read_rows(X, first + start, rows, "X");
                        }
                        SparseCodes<T>& codes = tiles_[start / kTileRows].codes;
                        codes.clear();
                        encoder.append_codes(rows, workspaces_[worker], codes, job);
                        measure(start, n_rows, dictionary, encoder.method());
                        job.advance(n_rows);
                      });
  objective_ = 0;
  for (const CodedTile& tile : tiles_) objective_ += tile.objective;
  index_by_atom(dictionary.rows);
}

template <class T>
SparseView<const T> CodedBatch<T>::code_of(Index row) const {
  const SparseCodes<T>& codes = tiles_[row / kTileRows].codes;
  const Index first = codes.starts[row % kTileRows];
  return {codes.atoms.data() + first, codes.values.data() + first, codes.starts[row % kTileRows + 1] - first};
}

template <class T>
void CodedBatch<T>::measure(Index first, Index count, const Matrix<T>& dictionary, const Method& method) {
  double squares = 0;
  dispatch([&](auto level) {
    using Kernels = AtomKernels<decltype(level), T>;
    for (Index i = first; i < first + count; ++i) {
      Kernels::combine(1, rows_.row(i), -1, code_of(i), dictionary.view(), residuals_.row(i));
      squares += Kernels::squared_length(residuals_.row(i), rows_.cols);
    }
  });
  require(std::isfinite(squares), kTooLargeToSquare);
  CodedTile& tile = tiles_[first / kTileRows];
  tile.objective = squares / 2;
  for (const double value : tile.codes.values) tile.objective += method.penalty(value, 1, {});
}

template <class T>
void CodedBatch<T>::index_by_atom(Index n_atoms) {
  // Counted two places on, so that filling moves each start into its place.
  atom_starts_.assign(n_atoms + 2, 0);
  for (const CodedTile& tile : tiles_) {
    for (const std::int32_t atom : tile.codes.atoms) ++atom_starts_[atom + 2];
  }
  std::partial_sum(atom_starts_.begin(), atom_starts_.end(), atom_starts_.begin());
  users_.resize(atom_starts_.back());
  coefficients_.resize(atom_starts_.back());
  for (Index row = 0; row < size(); ++row) {
    const SparseView<const T> code = code_of(row);
    for (Index k = 0; k < code.size; ++k) {
      const Index place = atom_starts_[code.indices[k] + 1]++;
      users_[place] = static_cast<std::int32_t>(row);
      coefficients_[place] = code.values[k];
    }
  }
}

template <class T>
void CodedBatch<T>::add_uses(std::vector<std::int64_t>& counts) const {
  for (Index atom = 0; atom < static_cast<Index>(counts.size()); ++atom) counts[atom] += uses(atom).size;
}

template <class T>
void CodedBatch<T>::add_products(T keep, Matrix<T>& code_products, Matrix<T>& data_products, Job& job) const {
  const Index n_atoms = code_products.rows;
  const double flops =
      16 * static_cast<double>(n_nonzeros() * rows_.cols) + 4 * static_cast<double>(n_atoms * n_atoms);
  job.parallel_blocks(n_atoms, 32, flops, [&](Index first, Index count, int) {
    for (Index atom = first; atom < first + count; ++atom) {
      const SparseView<const T> users = uses(atom);
      T* products = code_products.row(atom);
      // Entries that have faded to nothing are cleared before they turn denormal, which is slow.
      const T faded = products[atom] * T(1e-18);
      for (Index j = 0; j < n_atoms; ++j) {
        const T kept = keep * products[j];
        products[j] = std::abs(kept) < faded ? 0 : kept;
      }
      for (Index i = 0; i < users.size; ++i) {
        const SparseView<const T> code = code_of(users.indices[i]);
        const T value = users.values[i];
        for (Index k = 0; k < code.size; ++k) products[code.indices[k]] += value * code.values[k];
      }
      require(products[atom] < std::numeric_limits<T>::max() / 16, kTooLargeToSquare);
      dispatch([&](auto level) {
        T* target = data_products.row(atom);
        AtomKernels<decltype(level), T>::combine(keep, target, 1, users, rows_, target);
      });
    }
  });
}

template <class T>
Matrix<T> CodedBatch<T>::candidates(Index count, const Coder& coder) const {
  const auto square = dispatch([](auto level) { return &AtomKernels<decltype(level), T>::squared_length; });
  std::vector<std::pair<T, Index>> ranking;
  for (Index i = 0; count > 0 && i < size(); ++i) {
    const T error = square(residuals_.row(i), rows_.cols);
    if (error > T(1e-8) * square(rows_.row(i), rows_.cols)) ranking.emplace_back(-error, i);
  }
  Matrix<T> worst(std::min(count, static_cast<Index>(ranking.size())), rows_.cols);
  std::partial_sort(ranking.begin(), ranking.begin() + worst.rows, ranking.end());
  // A residual is what the dictionary lacks, but it is of use only beside other atoms.
  const MatrixView<T> source = worst.rows > 0 && is_clustering(coder, rows_.cols) ? rows_ : residuals_;
  for (Index i = 0; i < worst.rows; ++i) {
    const T* row = source.row(ranking[i].second);
    const T scale = std::sqrt(-ranking[i].first / square(row, worst.cols));
    std::transform(row, row + worst.cols, worst.row(i), [&](T value) { return scale * value; });
  }
  return worst;
}

template class CodedBatch<float>;
template class CodedBatch<double>;

}  // namespace fewatoms::detail
