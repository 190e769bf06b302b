// The lasso's penalties in the normalized problem, where each atom has its own.
#pragma once

#include "coding/problem.simd.hpp"

namespace fewatoms::detail {
inline namespace FEWATOMS_LEVEL_NAMESPACE {

/// At penalty λ, atom j's correlation is bounded by λ · weight(j).
template <class T>
class LassoProblem : public Problem<T> {
 public:
  void set(const Tile<T>& tile, Index row, const LassoRule& rule) {
    Problem<T>::set(tile, row);
    rule_ = rule;
    // No correlation exceeds the signal's norm, so nothing is lost by this cap against overflow.
    alpha_ = static_cast<T>(
        minimum<double>(rule.alpha / this->signal().scale / tile.atoms.longest, 2 * this->signal().norm));
  }

  T alpha() const { return alpha_; }
  bool positive() const { return rule_.positive; }
  bool has_ridge() const { return rule_.l2 > 0; }

  T weight(Index atom) const {
    return 1 / maximum(this->signal().relative_lengths[atom], std::numeric_limits<T>::min());
  }

  /// What the l2 penalty adds to the Gram matrix's diagonal.
  T ridge(Index atom) const {
    if (!has_ridge()) return 0;
    const double inverse = this->inverse_length(atom);
    return static_cast<T>(rule_.l2 * inverse * inverse);
  }

  /// For an active atom: the gradient that is left at penalty `lambda`, zero at the optimum.
  T imbalance(Index atom, T correlation, T coefficient, T sign, T lambda) const {
    return correlation - ridge(atom) * coefficient - sign * lambda * weight(atom);
  }

  /// For an inactive atom: how far its correlation is past its bound, or zero.
  T excess(Index atom, T correlation) const {
    const T size = positive() ? correlation : absolute(correlation);
    return size * this->signal().relative_lengths[atom] > alpha_ ? size - alpha_ * weight(atom)
                                                                 : 0;  // Most spare the division.
  }

 private:
  LassoRule rule_;
  T alpha_ = 0;
};

}  // namespace FEWATOMS_LEVEL_NAMESPACE
}  // namespace fewatoms::detail
