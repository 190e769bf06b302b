// ZCA and PCA whitening: y = (x − mean) · matrix. T, float or double, is the precision of the result.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "fewatoms/execution.hpp"
#include "fewatoms/state.hpp"
#include "fewatoms/views.hpp"

namespace fewatoms {

enum class WhiteningMethod : std::uint8_t {
  kZca,  ///< Rotates back after scaling, so the result has the input's features.
  kPca,  ///< The result has one feature per component.
};

/// A component of variance v is scaled by (v + regularization · the features' mean variance)^(−power).
struct WhiteningOptions {
  WhiteningMethod method = WhiteningMethod::kZca;
  std::optional<Index> n_components;  ///< Keeps only the leading ones.
  /// At 0, features of any units are whitened, and directions that vary only by rounding are dropped.
  double regularization = 0;
  double power = 0.5;  ///< 0.5 whitens, 0.25 goes half way, and 0 only rotates.

  State state() const;
  static WhiteningOptions from_state(const State& state);
};

/// All that whitening needs to know about some rows. Blocks may be measured apart and then added.
struct Moments {
  std::int64_t count = 0;
  std::vector<double> mean;
  Matrix<double> scatter;   ///< The upper triangle of Σ (x − mean)ᵀ(x − mean).
  bool is_precise = false;  ///< Whether all its products are known to have been taken in double.

  /// Measures X with products in precision T.
  template <class T>
  static Moments of(const Samples& X, const Execution& execution = {});

  void add(const Moments& other);

  State state() const;
  static Moments from_state(const State& state);
};

/// A finished whitening, without the moments that it came from. It is immutable and cheap to copy.
template <class T>
class Whitening {
 public:
  Whitening(const Moments& moments, const WhiteningOptions& options, const Execution& execution = {});

  /// `result` is (X.rows, n_outputs).
  void transform(const Samples& X, MatrixView<T> result, const Execution& execution = {}) const;
  /// `result` is (Y.rows, n_features).
  void inverse_transform(const Samples& Y, MatrixView<T> result, const Execution& execution = {}) const;

  Index n_features() const;
  Index n_outputs() const;
  /// How many components are not dropped.
  Index rank() const;
  const std::vector<T>& mean() const;
  /// (n_features, n_outputs)
  const Matrix<T>& matrix() const;
  /// The kept principal axes, as unit rows.
  const Matrix<T>& components() const;
  /// Along each kept component, descending.
  const std::vector<double>& variances() const;

  State state() const;
  static Whitening from_state(const State& state);

 private:
  struct Impl;
  explicit Whitening(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}
  std::shared_ptr<const Impl> impl_;
};

/// Learns a Whitening from a stream. A call that throws leaves it as it was.
template <class T>
class Whitener {
 public:
  explicit Whitener(const WhiteningOptions& options = {});

  /// Forgets earlier rows, and computes the whitening at once.
  void fit(const Samples& X, const Execution& execution = {});
  void partial_fit(const Samples& X, const Execution& execution = {});
  /// The moments of X, as precise as these options need.
  Moments measure(const Samples& X, const Execution& execution = {}) const;
  /// partial_fit for rows that were measured elsewhere.
  void update(const Moments& moments);

  /// Computed on the first use after a change, so that partial_fit stays cheap. Threads may call it at once.
  Whitening<T> whitening(const Execution& execution = {}) const;

  const WhiteningOptions& options() const { return options_; }
  const Moments& moments() const { return moments_; }

  State state() const;
  static Whitener from_state(const State& state);

 private:
  WhiteningOptions options_;
  Moments moments_;
  mutable std::shared_ptr<const Whitening<T>> whitening_;
};

}  // namespace fewatoms
