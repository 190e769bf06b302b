// The parts of OMP that do not depend on how correlations are found: the fit on the chosen atoms, and the
// scores.
#pragma once

#include "coding/omp/kernels.hpp"
#include "coding/problem.simd.hpp"

namespace fewatoms::detail {
inline namespace FEWATOMS_LEVEL_NAMESPACE {

static_assert(kAtomPadding % (kVectorsPerBlock<float> * kLanes<float>) == 0, "passes take whole blocks");

/// An atom that is about to be chosen.
template <class T>
struct Candidate {
  T correlation;
  T squared_pivot;  ///< Its squared distance from the atoms chosen before.
};

/// The chosen atoms, the Cholesky factor L of their Gram matrix, and the signal's components z along the
/// orthonormal directions. The least-squares coefficients solve Lᵀ y = z.
template <class T>
class Support {
 public:
  void reset(Index max_atoms) {
    size_ = 0;
    const Index room = max_atoms + kAtomPadding;
    atoms_.grow(room);
    for (Buffer<T>* vector : {&inverse_pivots_, &components_, &code_, &work_}) vector->grow(room);
  }

  Index size() const { return size_; }
  std::int32_t* atoms() { return atoms_.data(); }
  const T* row(Index i) const { return factor_.data() + offset(i); }
  T inverse_pivot(Index i) const { return inverse_pivots_[i]; }
  T component(Index i) const { return components_[i]; }
  T* code() { return code_.data(); }

  /// Room for the next atom's size() projections on the directions so far.
  T* next_row() {
    if (offset(size_ + 1) > capacity_) factor_.grow(capacity_ = offset(2 * size_ + kLanes<T>));
    T* row = factor_.data() + offset(size_);
    store(row + size_ / kLanes<T> * kLanes<T>, Vec<T>{});
    return row;
  }

  /// Adds the atom whose projections are in next_row(), and returns the signal's component along its
  /// direction.
  T push(Index atom, Candidate<T> candidate) {
    atoms_[size_] = static_cast<std::int32_t>(atom);
    inverse_pivots_[size_] = 1 / square_root(candidate.squared_pivot);
    components_[size_] = candidate.correlation * inverse_pivots_[size_];
    return components_[size_++];
  }

  void truncate(Index size) { size_ = size; }

  void fit() { solve(); }

  /// Fills code() by back substitution, and returns the sum of its magnitudes.
  T solve() {
    T* rest = work_.data();
    for (Index j = 0; j < size_; j += kLanes<T>) store(rest + j, load(&components_[j]));
    T mass = 0;
    for (Index i = size_ - 1; i >= 0; --i) {
      const T value = code_[i] = rest[i] * inverse_pivots_[i];
      mass += absolute(value);
      const T* projections = row(i);
      for (Index j = i / kLanes<T> * kLanes<T>; j >= 0; j -= kLanes<T>) {
        store(rest + j, load(rest + j) - value * load(projections + j));
      }
    }
    return mass;
  }

 private:
  // Rows are packed, each padded to whole vectors.
  static Index offset(Index i) {
    const auto full = static_cast<Index>(static_cast<std::size_t>(i) / kLanes<T>);
    return kLanes<T> * (full + 1) * (i - full * (kLanes<T> / 2));
  }

  Buffer<std::int32_t> atoms_;
  Buffer<T> factor_;
  Buffer<T> inverse_pivots_;
  Buffer<T> components_;
  Buffer<T> code_;
  Buffer<T> work_;
  Index size_ = 0;
  Index capacity_ = 0;
};

/// Lane by lane, over whole vectors, and at least zero.
template <class T>
Vec<T> largest_lanes(const T* values, Index count) {
  Vec<T> top = {};
  for (Index j = 0; j < count; j += kLanes<T>) top = maximum(top, load(values + j));
  return top;
}

/// Ranks the atoms, given their correlations with the residual.
template <class T>
struct Scorer {
  /// Squared distances start a little short of one. One that is lost in rounding then counts as tiny, so that
  /// such an atom is looked at rather than missed.
  static constexpr T kFullDistance = 1 - 8 * kEpsilon<T>;

  Sides<T> sides{false};
  T noise = 0;  ///< In a correlation.

  /// How much each atom would lower the squared error, given its squared distance from the chosen ones.
  Vec<T> gain(Vec<T> correlations, Vec<T> squared_distances) const {
    const Vec<T> size = maximum(sides.size(correlations) - noise, Vec<T>{});
    return size * size / maximum(squared_distances, broadcast(kEpsilon<T> * kEpsilon<T>));
  }
};

}  // namespace FEWATOMS_LEVEL_NAMESPACE
}  // namespace fewatoms::detail
