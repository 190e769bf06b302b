// Sparse coding against a fixed dictionary. Signals and atoms are rows: X ≈ codes · D.
// T, float or double, is the precision of the arithmetic and of the result; inputs may have any type.
// Bad input throws std::invalid_argument, which names the argument.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "fewatoms/execution.hpp"
#include "fewatoms/sparse_codes.hpp"
#include "fewatoms/state.hpp"
#include "fewatoms/views.hpp"

namespace fewatoms {

enum class Selection : std::uint8_t {
  kCorrelation,  ///< The largest |⟨r, d⟩| / ‖d‖: classical OMP.
  kResidual,     ///< The atom that lowers the residual most.
};

/// OMP stops at whichever limit comes first. With neither, n_nonzero is a tenth of the features, at least 1.
struct OmpOptions {
  std::optional<Index> n_nonzero;
  std::optional<double> max_squared_error;
  bool positive = false;
  Selection select = Selection::kCorrelation;
};

/// The lasso minimizes ½‖x − yD‖² + alpha‖y‖₁ + ½ l2‖y‖². The limits stop its path, which starts at an empty
/// code, sooner. With either bound, alpha is not used: the path goes on to that bound or to its end.
struct LassoOptions {
  double alpha = 1;
  double l2 = 0;
  bool positive = false;
  std::optional<double> max_squared_error = {};  ///< The least L1 norm within this error.
  std::optional<double> max_l1 = {};             ///< The least error within this L1 norm.
  std::optional<Index> n_nonzero = {};           ///< The path stops where one more atom would enter.
};

/// Nonnegative least squares.
struct NnlsOptions {
  bool sum_to_one = false;
};

using Coder = std::variant<OmpOptions, LassoOptions, NnlsOptions>;

void validate(const Coder& coder);
State coder_state(const Coder& coder);
Coder coder_from_state(const State& state);

/// Shaped like X: nonzero where a value was observed. Other entries of X are ignored and may be NaN.
using Known = std::optional<Samples>;

/// What differs from signal to signal. Each has a row for each row of X; with row_bytes zero, they share one.
struct PerSignal {
  /// For the lasso, a column per atom: factors of the L1 norm's terms. Zero frees an atom, infinity bars it.
  std::optional<Samples> weights;
  /// Any number of columns: atoms that the signal may not use.
  std::optional<Samples> exclude;
  /// One column each, in place of the coder's option of that name, which must be set.
  std::optional<Samples> alpha;
  std::optional<Samples> max_squared_error;
  std::optional<Samples> max_l1;
  std::optional<Samples> n_nonzero;
};

template <class T>
SparseCodes<T> encode(const Samples& X, const Samples& D, const Coder& coder, const Known& known = {},
                      const Execution& execution = {}, const PerSignal& each = {});

template <class T>
SparseCodes<T> omp(const Samples& X, const Samples& D, const OmpOptions& options, const Known& known = {},
                   const Execution& execution = {}, const PerSignal& each = {}) {
  return encode<T>(X, D, options, known, execution, each);
}

template <class T>
SparseCodes<T> lasso(const Samples& X, const Samples& D, const LassoOptions& options, const Known& known = {},
                     const Execution& execution = {}, const PerSignal& each = {}) {
  return encode<T>(X, D, options, known, execution, each);
}

template <class T>
SparseCodes<T> nnls(const Samples& X, const Samples& D, const NnlsOptions& options, const Known& known = {},
                    const Execution& execution = {}, const PerSignal& each = {}) {
  return encode<T>(X, D, options, known, execution, each);
}

/// Row i of `codes` solves the lasso at alphas[i]. The alphas descend, and the solution is linear between
/// them.
struct LassoPath {
  std::vector<double> alphas;
  SparseCodes<double> codes;
};

/// The solutions for the single row `x`, from the alpha that gives an empty code down to options.alpha. It
/// takes no other limit.
LassoPath lasso_path(const Samples& x, const Samples& D, const LassoOptions& options, const Known& known = {},
                     const Execution& execution = {});

/// A dictionary copied and prepared once, for many calls. Any number of threads may encode at the same time.
template <class T>
class SparseEncoder {
 public:
  SparseEncoder(const Samples& D, const Coder& coder, const Execution& execution = {});

  SparseCodes<T> encode(const Samples& X, const Known& known = {}, const Execution& execution = {},
                        const PerSignal& each = {}) const;

  Index n_atoms() const;
  Index n_features() const;
  const Matrix<T>& dictionary() const;
  const Coder& coder() const;

  State state() const;
  static SparseEncoder from_state(const State& state);

 private:
  struct Impl;
  std::shared_ptr<const Impl> impl_;
};

}  // namespace fewatoms
