// OMP's correlations from the residual itself, for missing values, for dictionaries without a Gram matrix,
// and for repairs: it orthogonalizes the atoms directly, which resolves far smaller angles than their inner
// products do.
#pragma once

#include "coding/correlator.simd.hpp"
#include "coding/omp/support.simd.hpp"

namespace fewatoms::detail {
inline namespace FEWATOMS_LEVEL_NAMESPACE {

template <class T>
class DirectSpace : public Support<T> {
 public:
  void start(Problem<T>& problem, const OmpParameters& parameters) {
    problem_ = &problem;
    this->reset(parameters.max_atoms);
    by_residual_ = parameters.by_residual;
    scorer_ = {Sides<T>(parameters.positive), problem.tolerance(0)};
    width_ = problem.width();
    residual_.reserve(width_);
    if (by_residual_) distances_.reserve(problem.atoms().padded_count);
    truncate(0);
  }

  /// Keeps the first `size` atoms of the support.
  void truncate(Index size) {
    Support<T>::truncate(size);
    std::memcpy(residual_.data(), problem_->signal().values, width_ * sizeof(T));
    for (Index i = 0; i < size; ++i) add_scaled(residual_.data(), -this->component(i), direction(i), width_);
    measured_ = 0;
    for (Index j = 0; by_residual_ && j < problem_->atoms().padded_count; ++j)
      distances_[j] = Scorer<T>::kFullDistance;
  }

  /// Asks for the correlations of the residual, and of the directions that the distances do not reflect yet.
  void request(Correlator<T>& correlator) {
    request_ = correlator.count();
    std::memcpy(correlator.add(), residual_.data(), width_ * sizeof(T));
    for (Index i = measured_; by_residual_ && i < this->size(); ++i) {
      std::memcpy(correlator.add(), direction(i), width_ * sizeof(T));
    }
  }

  void receive(Correlator<T>& correlator) {
    correlations_ = correlator.products(request_);
    problem_->finish_correlations(correlations_);
    for (Index i = 0; i < this->size(); ++i) correlations_[this->atoms()[i]] = 0;
    for (Index i = 0; i < problem_->signal().n_excluded; ++i)
      correlations_[problem_->signal().excluded[i]] = 0;
    for (Index next = request_ + 1; by_residual_ && measured_ < this->size(); ++measured_, ++next) {
      T* projections = correlator.products(next);
      problem_->finish_correlations(projections);
      for (Index j = 0; j < problem_->atoms().padded_count; j += kLanes<T>) {
        store(&distances_[j], load(&distances_[j]) - load(projections + j) * load(projections + j));
      }
    }
  }

  Index best() const { return by_residual_ ? best_by<true>() : best_by<false>(); }

  const T* correlations() const { return correlations_; }

  Candidate<T> examine(Index atom) {
    const Index size = this->size();
    if ((size + 1) * width_ > capacity_) directions_.grow(capacity_ = 2 * (size + 1) * width_);
    T* row = this->next_row();
    T* remainder = direction(size);
    problem_->copy_atom(atom, remainder);
    T squared_length = 1;
    // A second pass removes what rounding left of the first, which matters once most of the atom has
    // cancelled.
    for (int pass = 0; pass == 0 || (pass == 1 && squared_length < T{0.5}); ++pass) {
      for (Index i = 0; i < size; ++i) {
        const T projection = dot(direction(i), remainder, width_);
        add_scaled(remainder, -projection, direction(i), width_);
        row[i] = pass == 0 ? projection : row[i] + projection;
      }
      squared_length = dot(remainder, remainder, width_);
    }
    return {dot(remainder, residual_.data(), width_), squared_length};
  }

  /// Adds the atom just examined.
  void accept(Index atom, Candidate<T> candidate) {
    const Index position = this->size();
    const T component = this->push(atom, candidate);
    const T inverse_pivot = this->inverse_pivot(position);
    T* added = direction(position);
    for (Index j = 0; j < width_; j += kLanes<T>) store(added + j, load(added + j) * inverse_pivot);
    add_scaled(residual_.data(), -component, added, width_);
  }

  static constexpr bool kResolvesAnyAngle = !kProvisional<T>;

  /// Leaves the atom out of this step's choice. Returns false if it was out already.
  bool pass_over(Index atom) { return std::exchange(correlations_[atom], 0) != 0; }

  T squared_error() const { return dot(residual_.data(), residual_.data(), width_); }

 private:
  T* direction(Index i) { return directions_.data() + i * width_; }

  template <bool ByResidual>
  Index best_by() const {
    constexpr int kVectors = kVectorsPerBlock<T>;
    const auto score = [&](Index j) {
      const Vec<T> values = load(correlations_ + j);
      return ByResidual ? scorer_.gain(values, load(&distances_[j])) : scorer_.sides.size(values);
    };
    // First the best block, which needs no index per vector, then the best atom in it.
    BestLanes<T> blocks;
    for (Index j = 0; j < problem_->atoms().padded_count; j += kVectors * kLanes<T>) {
      Vec<T> top = score(j);
      unroll<kVectors - 1>([&](auto v) { top = maximum(top, score(j + (v + 1) * kLanes<T>)); });
      blocks.offer(top, j);
    }
    const Index first = blocks.best().index / kLanes<T> * kLanes<T>;
    BestLanes<T> best;
    for (Index j = first; j < first + kVectors * kLanes<T>; j += kLanes<T>) best.offer(score(j), j);
    return best.best().index;
  }

  Problem<T>* problem_ = nullptr;
  Scorer<T> scorer_;
  bool by_residual_ = false;
  Index width_ = 0;
  Index capacity_ = 0;
  Index measured_ = 0;
  Index request_ = 0;
  T* correlations_ = nullptr;
  Buffer<T> directions_;
  Buffer<T> residual_;
  Buffer<T> distances_;
};

}  // namespace FEWATOMS_LEVEL_NAMESPACE
}  // namespace fewatoms::detail
