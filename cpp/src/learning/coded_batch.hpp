// A batch of rows with their codes and residuals, also indexed by atom. Its memory serves batch after batch.
#pragma once

#include <vector>

#include "coding/encoder.hpp"
#include "fewatoms/dictionary_learning.hpp"
#include "learning/atom_updates.hpp"
#include "runtime/buffer.hpp"

namespace fewatoms::detail {

constexpr const char* kTooLargeToSquare = "X has values too large to square in this precision: rescale it";

/// Whether every code has at most one atom, which makes dictionary learning a kind of clustering.
bool is_clustering(const Coder& coder, Index n_features);

template <class T>
class CodedBatch {
 public:
  /// Codes `count` rows of X: those listed in `order`, or without it those from `first` on.
  void code(const Samples& X, Index first, const Index* order, Index count, const Encoder<T>& encoder,
            const Matrix<T>& dictionary, Job& job);

  Index size() const { return residuals_.rows; }
  /// Summed over the rows.
  double objective() const { return objective_; }
  Index n_nonzeros() const { return static_cast<Index>(users_.size()); }
  /// The rows that use an atom, ascending, with their coefficients.
  SparseView<const T> uses(Index atom) const {
    const Index first = atom_starts_[atom];
    return {users_.data() + first, coefficients_.data() + first, atom_starts_[atom + 1] - first};
  }
  MatrixView<T> residuals() { return residuals_; }

  void add_uses(std::vector<std::int64_t>& counts) const;
  /// code_products = keep · code_products + YᵀY, and likewise data_products with YᵀX.
  void add_products(T keep, Matrix<T>& code_products, Matrix<T>& data_products, Job& job) const;
  /// Material for at most `count` new atoms, from the worst coded rows first. Each is as long as its row's
  /// residual.
  Matrix<T> candidates(Index count, const Coder& coder) const;

 private:
  static constexpr Index kTileRows = 48;

  struct CodedTile {
    SparseCodes<T> codes;
    double objective = 0;
  };

  SparseView<const T> code_of(Index row) const;
  void measure(Index first, Index count, const Matrix<T>& dictionary, const Method& method);
  void index_by_atom(Index n_atoms);

  Buffer<T> storage_;
  MatrixView<T> rows_;
  MatrixView<T> residuals_;
  std::vector<typename Encoder<T>::Workspace> workspaces_;
  std::vector<CodedTile> tiles_;
  double objective_ = 0;
  std::vector<Index> atom_starts_;
  std::vector<std::int32_t> users_;
  std::vector<T> coefficients_;
};

/// Codes X in order, a bounded number of rows at a time, and calls visit(batch, first_row) on each.
template <class T, class Visit>
void for_each_batch(const Samples& X, const Encoder<T>& encoder, const Matrix<T>& dictionary, Job& job,
                    const Visit& visit) {
  constexpr Index kRows = 4096;
  CodedBatch<T> batch;
  for (Index first = 0; first < X.rows; first += kRows) {
    batch.code(X, first, nullptr, std::min(kRows, X.rows - first), encoder, dictionary, job);
    visit(batch, first);
  }
}

}  // namespace fewatoms::detail
