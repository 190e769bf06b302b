// A batch of rows with their codes and residuals, also indexed by atom. Its memory serves batch after batch.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "coding/encoder.hpp"
#include "coding/span.hpp"
#include "learning/atom_updates.hpp"
#include "learning/kept_rows.hpp"
#include "runtime/buffer.hpp"
#include "runtime/shuffle.hpp"
#include "simd/level.hpp"

namespace fewatoms::detail {

constexpr const char* kTooLargeToSquare = "X has values too large to square in this precision: rescale it";

template <class T>
void combine(T keep, const T* source, T factor, SparseView<const T> weights, MatrixView<const T> rows,
             T* target) {
  dispatch([&](auto level) {
    AtomKernels<decltype(level), T>::combine(keep, source, factor, weights, rows, target);
  });
}

template <class T>
T dot_product(const T* a, const T* b, Index size) {
  return dispatch([&](auto level) { return AtomKernels<decltype(level), T>::inner_product(a, b, size); });
}

/// Whether every code has at most one atom, which makes dictionary learning a kind of clustering.
bool is_clustering(const Coder& coder, Index n_features);

/// Whether batches of these rows keep only their nonzeros, and their coordinates in the atoms' span.
bool stays_sparse(const TrainingRows& rows, Index n_atoms);

/// How many rows to code at a time where no update depends on it.
Index bounded_rows(const TrainingRows& rows, Index n_atoms);

/// `count` places of some kept rows, from `first` on: in their own order, or else in that one.
struct Places {
  Index first;
  Index count;
  const Shuffle* order = nullptr;
};

template <class T>
class CodedBatch {
 public:
  /// Gets ready to code `n_rows` of these rows in all. The batch keeps a reference to the dictionary.
  void prepare(const TrainingRows& rows, double n_rows, const Matrix<T>& dictionary, const Coder& coder,
               Job& job);
  /// The same with the dictionary's encoder, for rows that do not stay sparse.
  void prepare(const Matrix<T>& dictionary, const Encoder<T>& encoder);
  void code(const KeptRows& X, const Places& places, Job& job);

  bool is_sparse() const { return sparse_; }
  Index size() const { return residuals_.rows; }
  /// The weighted sum over the rows.
  double objective() const { return objective_; }
  /// What that would be with empty codes.
  double energy() const;
  double weight() const { return weight_; }
  Index n_nonzeros() const { return static_cast<Index>(users_.size()); }
  /// The rows that use an atom, ascending, with their coefficients.
  SparseView<const T> uses(Index atom) const { return uses_in(coefficients_, atom); }
  /// The same, times the rows' weights.
  SparseView<const T> weighted_uses(Index atom) const {
    return uses_in(weights_.empty() ? coefficients_ : weighted_, atom);
  }
  /// Zero where a value is missing. Of coordinates, if is_sparse().
  MatrixView<T> residuals() { return residuals_; }
  /// Empty if nothing is missing.
  MatrixView<const T> masks() const { return masks_; }
  /// If is_sparse().
  const SparseRow<T>& nonzeros(Index row) const { return nonzeros_[row]; }
  SparseView<const T> code_of(Index row) const {
    return {codes_[row].indices, codes_[row].values, codes_[row].size};
  }
  /// Changes code_of(row) alone.
  void set_coefficient(Index row, Index atom, T value);

  void add_uses(std::vector<std::int64_t>& counts) const;
  /// Scales each atom's row of code_products by its `keep` and adds YᵀY, and likewise data_products with YᵀX.
  /// Rows count by their weights, and the codes stand in for missing values.
  void add_products(const std::vector<T>& keep, Matrix<T>& code_products, Matrix<T>& data_products,
                    Job& job) const;
  /// One atom's row of each, without add_missing_pull.
  void add_products(Index atom, T keep, T* code_products, T* data_products) const;
  /// A missing value has no residual, and so would hold an atom back. This adds `factor` times the pull that
  /// such values would have if they were like those that the atom's other rows know.
  void add_missing_pull(Index atom, T factor, T* target, std::vector<T>& scratch) const;
  /// Material for at most `count` new atoms, from the worst coded rows first. Each is as long as its row's
  /// weighted residual.
  Matrix<T> candidates(Index count, const Coder& coder) const;

 private:
  static constexpr Index kMostTileRows = 48;

  struct CodedTile {
    SparseCodes<T> codes;
    double objective = 0;
  };

  struct Worker {
    typename Encoder<T>::Workspace workspace;
    Buffer<double> coordinates;
    Buffer<double> scratch;
  };

  SparseView<const T> uses_in(const std::vector<T>& values, Index atom) const {
    const Index first = atom_starts_[atom];
    return {users_.data() + first, values.data() + first, atom_starts_[atom + 1] - first};
  }
  T weight_of(Index row) const { return weights_.empty() ? 1 : weights_[row]; }
  /// In the coordinates of rows_.
  const Matrix<T>& atoms() const { return sparse_ ? span_atoms_ : *dictionary_; }
  void read(const KeptRows& X, const Places& batch, Index first, Index count, Worker& worker);
  void measure(Index first, CodedTile& tile);
  void index_by_atom();
  void measure_shares();

  const Matrix<T>* dictionary_ = nullptr;
  std::unique_ptr<Encoder<T>> encoder_;
  bool sparse_ = false;
  Span<T> span_;
  Matrix<T> span_atoms_;
  std::vector<SparseRow<T>> nonzeros_;
  Buffer<T> storage_;
  MatrixView<T> rows_;
  MatrixView<T> residuals_;
  MatrixView<T> masks_;
  std::vector<T> known_shares_;  ///< For each feature, the share of the rows that know it.
  std::vector<T> weights_;       ///< Empty if all are one.
  std::vector<Worker> workers_;
  std::vector<CodedTile> tiles_;
  std::vector<SparseView<T>> codes_;  ///< Each row's, in its tile.
  double objective_ = 0;
  double weight_ = 0;
  std::vector<Index> atom_starts_;
  std::vector<std::int32_t> users_;
  std::vector<T> coefficients_;
  std::vector<T> weighted_;
};

/// Codes X in order with a prepared batch, `n_rows` at a time, and calls visit(batch, first_place) on each.
template <class T, class Visit>
void for_each_batch(const KeptRows& X, Index n_rows, CodedBatch<T>& batch, Job& job, const Visit& visit) {
  for (Index first = 0; first < X.size(); first += n_rows) {
    batch.code(X, {first, std::min(n_rows, X.size() - first)}, job);
    visit(batch, first);
  }
}

}  // namespace fewatoms::detail
