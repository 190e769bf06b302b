// Backpropagation through sparse codes. It is exact wherever their supports and signs stay the same.
#pragma once

#include <vector>

#include "fewatoms/coding.hpp"

namespace fewatoms {

struct GradientOptions {
  double l2 = 0;         ///< As the lasso was given it.
  bool by_atoms = true;  ///< A fixed dictionary saves time and memory.
};

/// The derivatives of a loss.
template <class T>
struct CodeGradients {
  Matrix<T> signals;  ///< By X.
  Matrix<T> atoms;    ///< By D, or empty.
  /// By the factor of each stored coefficient's magnitude in the lasso's objective, alpha times its weight.
  /// They sum to the derivative by alpha where the weights are 1.
  std::vector<double> penalties;
};

/// `gradient` is the derivative of a loss by codes.values. The codes are those of X, D and `known`, from OMP,
/// from NNLS without sum_to_one, or from the lasso with no limit but alpha. An atom that depends on earlier
/// ones of its support, to the precision of a double, is held fixed.
template <class T>
CodeGradients<T> differentiate(const Samples& X, const Samples& D, const SparseCodes<T>& codes,
                               const std::vector<double>& gradient, const GradientOptions& options = {},
                               const Known& known = {}, const Execution& execution = {});

}  // namespace fewatoms
