// The lasso's penalties in the normalized problem, where each atom has its own. Vector code uses this too, so
// every function is inlined.
#pragma once

#include <cstdint>
#include <limits>

#include "coding/tile.hpp"

namespace fewatoms::detail {

struct LassoParameters {
  double alpha = 0;
  double l2 = 0;
  bool positive = false;
  // Negative for none.
  double max_squared_error = -1;
  double max_l1 = -1;
  Index n_nonzero = -1;
};

/// At penalty λ, atom j's correlation is bounded by λ · weight(j).
template <class T>
class Penalties {
 public:
  [[gnu::always_inline]] void set(const Tile<T>& tile, Index row, const LassoParameters& parameters) {
    atoms_ = &tile.atoms;
    signal_ = &tile.signals[row];
    parameters_ = parameters;
    const Limits& own = signal_->limits;
    const double scale = signal_->scale;
    alpha_ = at_most(own_or(own.alpha, parameters.alpha) / scale / signal_->longest, ceiling());
    max_squared_error_ = max_l1_ = -1;
    if (parameters.max_squared_error >= 0)
      max_squared_error_ = at_most(
          own_or(own.max_squared_error, parameters.max_squared_error) / scale / scale, ceiling() * ceiling());
    if (parameters.max_l1 >= 0)
      max_l1_ = at_most(own_or(own.max_l1, parameters.max_l1) * signal_->longest / scale,
                        std::numeric_limits<T>::max() / 2);
    cap_ = own_or(own.n_nonzero, parameters.n_nonzero);
    // Without the l2 penalty, the support never outgrows the features.
    if (cap_ < 0 || cap_ >= atoms_->count || (cap_ >= atoms_->n_features && !has_ridge())) cap_ = kNoCap;
  }

  [[gnu::always_inline]] T alpha() const { return alpha_; }
  [[gnu::always_inline]] void set_alpha(T alpha) { alpha_ = alpha; }
  /// A penalty at which only free atoms are used, since no correlation exceeds the signal's norm.
  [[gnu::always_inline]] T ceiling() const { return 2 * signal_->norm; }
  /// These two are negative where there is none.
  [[gnu::always_inline]] T max_squared_error() const { return max_squared_error_; }
  [[gnu::always_inline]] T max_l1() const { return max_l1_; }
  [[gnu::always_inline]] bool is_bounded() const { return max_squared_error_ >= 0 || max_l1_ >= 0; }
  [[gnu::always_inline]] Index cap() const { return cap_; }
  [[gnu::always_inline]] bool is_capped() const { return cap_ != kNoCap; }
  [[gnu::always_inline]] bool positive() const { return parameters_.positive; }
  [[gnu::always_inline]] bool has_ridge() const { return parameters_.l2 > 0; }

  [[gnu::always_inline]] T weight(Index atom) const {
    constexpr T kLeast = std::numeric_limits<T>::min();
    return 1 / (signal_->relative_lengths[atom] > kLeast ? signal_->relative_lengths[atom] : kLeast);
  }

  /// What the l2 penalty adds to the Gram matrix's diagonal.
  [[gnu::always_inline]] T ridge(Index atom) const {
    if (!has_ridge()) return 0;
    const double inverse = signal_->inverse_length(*atoms_, atom);
    return static_cast<T>(parameters_.l2 * inverse * inverse);
  }

  /// For an active atom: the gradient that is left at penalty `lambda`, zero at the optimum.
  [[gnu::always_inline]] T imbalance(Index atom, T correlation, T coefficient, T sign, T lambda) const {
    return correlation - ridge(atom) * coefficient - sign * lambda * weight(atom);
  }

  /// For an inactive atom: how far its correlation, with `margin` added, is past its bound, or zero.
  [[gnu::always_inline]] T excess(Index atom, T correlation, T margin = 0) const {
    const T size = (positive() || correlation > 0 ? correlation : -correlation) + margin;
    // Most atoms are spared the division.
    return size * signal_->relative_lengths[atom] > alpha_ ? size - alpha_ * weight(atom) : 0;
  }

 private:
  static constexpr Index kNoCap = INT32_MAX;

  [[gnu::always_inline]] static T at_most(double value, T limit) {
    return value < limit ? static_cast<T>(value) : limit;
  }

  const Atoms<T>* atoms_ = nullptr;
  const Signal<T>* signal_ = nullptr;
  LassoParameters parameters_;
  T alpha_ = 0;
  T max_squared_error_ = -1;
  T max_l1_ = -1;
  Index cap_ = kNoCap;
};

}  // namespace fewatoms::detail
