// OMP with a Gram matrix on large problems: a screen proposes atoms, and their exact scores decide.
#pragma once

#include "coding/omp/screen.simd.hpp"
#include "coding/omp/support.simd.hpp"
#include "linalg/inverse_cholesky.simd.hpp"

namespace fewatoms::detail {
inline namespace FEWATOMS_LEVEL_NAMESPACE {

/// `ByResidual`, it cannot truncate.
template <class T, bool ByResidual>
class ScreenedSpace {
 public:
  static constexpr bool kResolvesAnyAngle = false;

  /// `initial` holds the signal's correlations with the atoms.
  void start(Problem<T>& problem, const OmpParameters& parameters, const T* initial) {
    problem_ = &problem;
    initial_ = initial;
    positive_ = parameters.positive;
    scorer_ = {Sides<T>(parameters.positive), problem.tolerance(0)};
    const Index room = parameters.max_atoms + kLanes<std::int32_t>;
    for (Buffer<T>* vector : {&code_, &components_, &products_, &trial_}) vector->grow(room);
    support_.grow(room);
    screen_.start(problem.atoms(), parameters, initial);
    conditioning_ = 1;
    reset_to(0);
    factor_.reset(0);
  }

  Index size() const { return factor_.size(); }
  std::int32_t* atoms() { return support_.data(); }
  T* code() { return code_.data(); }
  /// By subtraction, so only good to about eps · (‖x‖ + Σ|yᵢ|)².
  T squared_error() const { return squared_error_; }
  /// After solve() and best().
  const float* correlations() const { return screen_.correlations(); }

  void truncate(Index size) {
    screen_.forget();
    reset_to(size);
  }

  Index best() {
    update_screen();
    best_ = {-kInfinity<T>, 0};
    Index leader = -1;
    if constexpr (ByResidual) {
      // A distance is only bounded from below, so the screen cannot say what score the leader reaches.
      if (screen_.collect(screen_.first_floor()) > 0) check(leader = screen_.passed()[0]);
    }
    const float floor = ByResidual
                            ? maximum(static_cast<float>(best_.value), std::numeric_limits<float>::min())
                            : screen_.first_floor();
    for (Index i = 0, count = screen_.collect(floor); i < count; ++i) {
      const Index atom = screen_.passed()[i];
      if (atom == leader || screen_.bound(atom) < static_cast<float>(best_.value)) continue;
      if (best_.value > -kInfinity<T>) screen_.note_waste();
      check(atom);
    }
    screen_.expect(best_.index);
    return best_.index;
  }

  Candidate<T> examine(Index atom) {
    if (atom != std::exchange(measured_, -1)) {
      correlation_ = correlation(atom, products_.data());
      projected_ = -1;
    }
    if (atom != std::exchange(projected_, -1)) squared_pivot_ = 1 - factor_.project(products_.data());
    factor_.subtract_projection();
    Vec<T> squares = {};
    for (Index i = 0; i < size(); i += kLanes<T>)
      squares += load(factor_.spare() + i) * load(factor_.spare() + i);
    growth_ = 1 + lane_sum(squares);
    // The pivot's rounding error grows with the atom's expansion in the chosen ones.
    return {correlation_, 16 * squared_pivot_ > square_root(kEpsilon<T>) * growth_ ? squared_pivot_ : 0};
  }

  /// Adds the atom just examined.
  void accept(Index atom, Candidate<T> candidate) {
    const T inverse_pivot = 1 / square_root(candidate.squared_pivot);
    const T component = candidate.correlation * inverse_pivot;
    components_[size()] = component;
    support_[size()] = static_cast<std::int32_t>(atom);
    factor_.append(inverse_pivot, component, code());
    squared_error_ -= component * component;
    screened_ = false;
    conditioning_ = maximum(conditioning_, growth_ * inverse_pivot * inverse_pivot);
  }

  /// code() is always current.
  void fit() {}

  /// Makes code() accurate, and returns the sum of its magnitudes. An inverse factor loses digits as the
  /// atoms become dependent, which one correction from the true residual restores.
  T solve() {
    if (ByResidual && !screened_) update_screen();  // It must see the newest atom's change by itself.
    screen_.invalidate();
    if (conditioning_ > kWellConditioned) {
      T* residual = residual_.reserve(problem_->width());
      problem_->residual(atoms(), code(), size(), residual);
      for (Index i = 0; i < size(); ++i) {
        trial_[i] = dot(problem_->atoms().unit.row(support_[i]), residual, problem_->width());
      }
      factor_.project(trial_.data());
      factor_.subtract_projection();
      add_scaled(code(), T{-1}, factor_.spare(), size());
      measured_ = -1;
    }
    return absolute_sum(code(), size());
  }

 private:
  static constexpr T kWellConditioned = 16;

  void update_screen() {
    screen_.update(atoms(), code(), size(), size() > 0 ? components_[size() - 1] : 0);
    screen_.drop_excluded(problem_->signal());
    screened_ = true;
  }

  // Makes the atom the best so far if its exact score says so.
  void check(Index atom) {
    if (problem_->signal().n_excluded > 0 && !problem_->may_use(atom)) return;
    const T value = correlation(atom, trial_.data());
    T score = positive_ ? value : absolute(value);
    if constexpr (ByResidual) {
      if (score > scorer_.noise) {
        squared_pivot_ = 1 - factor_.project(trial_.data());
        projected_ = atom;
        screen_.set_squared_distance(atom, squared_pivot_);
      }
      score = scorer_.gain(broadcast(value), broadcast(squared_pivot_ - (1 - Scorer<T>::kFullDistance)))[0];
    }
    if (score < best_.value || (score == best_.value && atom > best_.index)) return;
    best_ = {score, atom};
    measured_ = atom;
    correlation_ = value;
    std::swap(trial_, products_);
  }

  void reset_to(Index kept) {
    for (Index i = 0; i < size(); i += kLanes<T>) store(&code_[i], Vec<T>{});
    factor_.truncate(kept);
    measured_ = -1;
    projected_ = -1;
    screened_ = false;
    squared_error_ = problem_->signal().norm * problem_->signal().norm;
    for (Index i = 0; i < kept; ++i) {
      squared_error_ -= components_[i] * components_[i];
      add_scaled(code(), components_[i], factor_.row(i), i + 1);
    }
  }

  // Also leaves the atom's inner products with the chosen ones in `products`.
  T correlation(Index atom, T* products) const {
    const T* gram = problem_->atoms().gram.row(atom);
    const std::int32_t* support = support_.data();
    Vec<T> sums = {};
    // Whole vectors, whose stores the factor can read at once. Lanes past the end meet zeros there and in the
    // code.
    for (Index i = 0, last = size() - 1; i <= last; i += kLanes<T>) {
      const Vec<T> values =
          i + kLanes<T> <= last
              ? generate<T>([&](int lane) { return gram[support[i + lane]]; })
              : generate<T>([&](int lane) { return gram[support[minimum(i + lane, last)]]; });
      store(products + i, values);
      sums += values * load(&code_[i]);
    }
    return initial_[atom] - lane_sum(sums);
  }

  Problem<T>* problem_ = nullptr;
  const T* initial_ = nullptr;
  bool positive_ = false;
  Scorer<T> scorer_;
  Screen<T, ByResidual> screen_;

  InverseCholesky<T> factor_;
  Buffer<std::int32_t> support_;
  Buffer<T> code_;
  Buffer<T> components_;  // Of the signal, along the orthonormal directions.
  T squared_error_ = 0;
  bool screened_ = false;
  T conditioning_ = 1;  // The largest squared length of a row of the factor.

  // The atom under consideration.
  Best<T> best_{};
  Index measured_ = -1;   // Whose correlation and products are at hand.
  Index projected_ = -1;  // Whose pivot is, with its projection in the factor.
  T correlation_ = 0;
  T squared_pivot_ = 1;
  T growth_ = 1;
  Buffer<T> products_;
  Buffer<T> trial_;
  Buffer<T> residual_;
};

}  // namespace FEWATOMS_LEVEL_NAMESPACE
}  // namespace fewatoms::detail
