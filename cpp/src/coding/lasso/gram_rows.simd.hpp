// The rows of the Gram matrix that one signal's codes need, computed as their atoms turn up.
#pragma once

#include "coding/correlator.simd.hpp"
#include "coding/problem.simd.hpp"

namespace fewatoms::detail {
inline namespace FEWATOMS_LEVEL_NAMESPACE {

template <class T>
class GramRows {
 public:
  GramRows(const Problem<T>& problem, Job& job)
      : problem_(problem),
        job_(job),
        width_(problem.atoms().padded_count),
        stride_(odd_stride<T>(width_)),
        capacity_(minimum(problem.atoms().count, 2 * problem.atoms().n_features) + 1),
        places_(width_) {
    rows_.reserve(capacity_ * stride_);
    atoms_.reserve(width_ + 1);
    correlator_.clear(problem.atoms());
    std::memcpy(correlator_.add(), problem.signal().values, problem.width() * sizeof(T));
    compute_requested();
  }

  /// The signal's own correlations.
  const T* initial() const { return rows_.data(); }

  /// Valid from the first correlate() after the atom's request().
  const T* row(Index atom) const { return &rows_[places_[atom] * stride_]; }

  void request(std::int32_t atom) {
    if (places_[atom] != 0) return;
    places_[atom] = static_cast<std::int32_t>(count_ + correlator_.count());
    atoms_[places_[atom]] = atom;
    problem_.copy_atom(atom, correlator_.add());
  }

  /// The correlations of each code's residual with all atoms. The codes are dense, and use only requested
  /// atoms.
  void correlate(MatrixView<const T> codes, MatrixView<T> correlations) {
    compute_requested();
    const MatrixView<T> weights(weights_.reserve(codes.rows * round_up(count_, kAtomPadding)), codes.rows,
                                count_);
    for (Index i = 0; i < codes.rows; ++i) {
      weights(i, 0) = 1;
      for (Index place = 1; place < count_; ++place) weights(i, place) = -codes(i, atoms_[place]);
    }
    multiply<T>(weights, MatrixView<T>(rows_.data(), count_, width_, stride_), correlations, job_);
  }

 private:
  void compute_requested() {
    const Index added = correlator_.count();
    if (added == 0) return;
    if (count_ + added > capacity_) rows_.grow((capacity_ = 2 * (count_ + added)) * stride_);
    correlator_.run(job_);
    for (Index i = 0; i < added; ++i, ++count_) {
      problem_.finish_correlations(correlator_.products(i));
      std::memcpy(&rows_[count_ * stride_], correlator_.products(i), width_ * sizeof(T));
    }
    correlator_.clear(problem_.atoms());
  }

  const Problem<T>& problem_;
  Job& job_;
  Index width_;
  Index stride_;
  Index capacity_;
  Index count_ = 0;
  Buffer<T> rows_;               // The first is initial().
  Buffer<std::int32_t> places_;  // Each atom's row, or zero.
  Buffer<std::int32_t> atoms_;   // Each row's atom.
  Buffer<T> weights_;
  Correlator<T> correlator_;
};

}  // namespace FEWATOMS_LEVEL_NAMESPACE
}  // namespace fewatoms::detail
