// The lasso's penalties in the normalized problem, where each atom has its own. Vector code uses this too, so
// every function is inlined.
#pragma once

#include <limits>

#include "coding/tile.hpp"

namespace fewatoms::detail {

struct LassoParameters {
  double alpha = 0;
  double l2 = 0;
  bool positive = false;
};

/// At penalty λ, atom j's correlation is bounded by λ · weight(j).
template <class T>
class Penalties {
 public:
  [[gnu::always_inline]] void set(const Tile<T>& tile, Index row, const LassoParameters& parameters) {
    atoms_ = &tile.atoms;
    signal_ = &tile.signals[row];
    parameters_ = parameters;
    // No correlation exceeds the signal's norm, so nothing is lost by this cap against overflow.
    const double alpha = parameters.alpha / signal_->scale / tile.atoms.longest;
    alpha_ = static_cast<T>(alpha < 2 * signal_->norm ? alpha : 2 * signal_->norm);
  }

  [[gnu::always_inline]] T alpha() const { return alpha_; }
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
  const Atoms<T>* atoms_ = nullptr;
  const Signal<T>* signal_ = nullptr;
  LassoParameters parameters_;
  T alpha_ = 0;
};

}  // namespace fewatoms::detail
