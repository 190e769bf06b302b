#include "fewatoms/whitening.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/centering.hpp"
#include "kernels/decompositions.hpp"
#include "kernels/product.hpp"
#include "kernels/results.hpp"
#include "kernels/samples.hpp"
#include "runtime/check.hpp"
#include "runtime/lazy.hpp"
#include "runtime/level.hpp"
#include "runtime/machine.hpp"

namespace fewatoms {
namespace {

using detail::Job;
using detail::PackedMatrix;
using detail::require;

void validate(const WhiteningOptions& options) {
  require(options.method <= WhiteningMethod::kPca, "method is not a whitening method");
  require(options.n_components.value_or(1) > 0, "n_components must be at least 1, got ",
          options.n_components.value_or(1));
  require(options.regularization >= 0 && std::isfinite(options.regularization),
          "regularization must be finite and not negative, got ", options.regularization);
  require(options.power >= 0 && options.power <= 1, "power must be from 0 to 1, got ", options.power);
}

Index count_components(const WhiteningOptions& options, Index n_features) {
  const Index count = options.n_components.value_or(n_features);
  require(count <= n_features, "n_components is ", count, ", but X has only ", n_features, " feature(s)");
  return count;
}

// Zero for a component that is only rounding error, unless the regularisation bounds its scale.
template <class T>
std::vector<double> component_scales(const std::vector<double>& variances, const WhiteningOptions& options) {
  double mean = 0;
  for (const double variance : variances) mean += variance / static_cast<double>(variances.size());
  const double noise = std::max(double{std::numeric_limits<T>::epsilon()}, 1e-14) * variances[0];
  std::vector<double> scales;
  for (const double variance : variances) {
    const double regularized = variance + options.regularization * mean;
    const bool usable = options.regularization > 0 ? regularized > 0 : variance > noise;
    scales.push_back(usable || options.power == 0 ? std::pow(regularized, -options.power) : 0);
    require(scales.back() < std::numeric_limits<T>::max(), "X's variance is too small to whiten");
  }
  return scales;
}

// Multiplies blocks of rows by a matrix, after subtracting `before` or before adding `after`.
template <class T>
void map_rows(const Samples& X, const T* before, const PackedMatrix<T>& matrix, const T* after,
              MatrixView<T> result, const Execution& execution) {
  detail::require_width(X, matrix.rows(), "X");
  detail::require_shape(result, X.rows, matrix.cols(), "result");
  constexpr Index kBlockRows = 96;
  constexpr Index kTaskProducts = Index{1} << 24U;
  Job job(execution);
  std::vector<detail::Buffer<T>> scratch(job.threads());
  const double flops = 2 * static_cast<double>(X.rows) * static_cast<double>(X.cols * result.cols);
  // A task is several blocks, so that one thread fetches the next while it multiplies the last.
  const Index task_blocks = std::clamp<Index>(kTaskProducts / (kBlockRows * X.cols * result.cols), 1, 32);
  job.parallel_blocks(X.rows, task_blocks * kBlockRows, flops, [&](Index start, Index size, int worker) {
    for (Index first = start; first < start + size; first += kBlockRows) {
      const Index count = std::min(kBlockRows, start + size - first);
      const MatrixView<T> mapped = result.middle_rows(first, count);
      const MatrixView<T> rows(scratch[worker].reserve(count * X.cols), count, X.cols);
      const Samples block = X.middle_rows(first, count);
      detail::Lookahead ahead(X, first + count, kBlockRows);
      detail::dispatch([&](auto level) {
        using Centering = detail::CenteringKernels<decltype(level), T>;
        if (before) {
          Centering::shift(detail::unchecked_rows(block, scratch[worker]), -1, before, rows);
        } else {
          detail::convert_rows(block, rows);
        }
        detail::ProductKernels<decltype(level), T>::multiply(rows, matrix.panel(0), mapped,
                                                             detail::Update::kAssign, ahead);
        if (after) Centering::shift(mapped, 1, after, mapped);
      });
      // NaN or infinity in a row spreads to its result, so one check serves for both.
      if (detail::all_finite<T>(mapped)) continue;
      detail::require_finite_rows<T>(X, first, count, "X");
      detail::refuse("X has values so large that the result overflows float", 8 * sizeof(T));
    }
  });
}

}  // namespace

template <class T>
struct Whitening<T>::Impl {
  WhiteningMethod method = WhiteningMethod::kZca;
  std::vector<T> mean;
  std::vector<double> variances;
  std::vector<double> scales;
  Matrix<T> components;
  Matrix<T> matrix;
  PackedMatrix<T> forward;
  mutable std::shared_ptr<const PackedMatrix<T>> backward;

  // The map from the outputs to the features, with each component's scale or its inverse.
  Matrix<T> compose(bool inverse, Job& job) const {
    Matrix<T> scaled = components;
    for (Index k = 0; k < scaled.rows; ++k) {
      const double scale = inverse && scales[k] > 0 ? 1 / scales[k] : scales[k];
      const double factor = method == WhiteningMethod::kZca ? std::sqrt(scale) : scale;
      for (Index j = 0; j < scaled.cols; ++j) scaled(k, j) = static_cast<T>(scaled(k, j) * factor);
    }
    if (method == WhiteningMethod::kPca) return scaled;
    detail::require_memory(2 * std::pow(static_cast<double>(scaled.cols), 2) * sizeof(T),
                           "the whitening matrix");
    Matrix<T> square(scaled.cols, scaled.cols);
    detail::multiply_by_transpose(detail::transposed(scaled.view()), square.view(), job);
    return square;
  }

  void prepare(Job& job) {
    const Matrix<T> transpose = compose(false, job);
    matrix = Matrix<T>(transpose.cols, transpose.rows);
    for (Index i = 0; i < matrix.rows; ++i) {
      for (Index j = 0; j < matrix.cols; ++j) matrix(i, j) = transpose(j, i);
    }
    forward.pack(matrix.view());
  }
};

template <class T>
Whitening<T>::Whitening(const Moments& moments, const WhiteningOptions& options, const Execution& execution) {
  validate(options);
  require(moments.count != 0, "X is empty: whitening needs at least one row");
  const Index n_features = moments.scatter.rows;
  require(n_features > 0 && moments.scatter.cols == n_features &&
              static_cast<Index>(moments.mean.size()) == n_features,
          "moments are inconsistent");
  Job job(execution);
  const Index n_components = count_components(options, n_features);
  detail::Eigenpairs<T> pairs = detail::symmetric_eigenpairs<T>(moments.scatter.view(), n_components, job);
  const auto degrees = static_cast<double>(std::max<std::int64_t>(1, moments.count - 1));
  for (double& value : pairs.values) value = std::max(0.0, value / degrees);

  auto impl = std::make_shared<Impl>();
  impl->method = options.method;
  impl->mean.assign(moments.mean.begin(), moments.mean.end());
  impl->scales = component_scales<T>(pairs.values, options);
  impl->scales.resize(n_components);
  impl->variances.assign(pairs.values.begin(), pairs.values.begin() + n_components);
  impl->components = std::move(pairs.vectors);
  impl->prepare(job);
  impl_ = std::move(impl);
}

template <class T>
void Whitening<T>::transform(const Samples& X, MatrixView<T> result, const Execution& execution) const {
  map_rows<T>(X, impl_->mean.data(), impl_->forward, nullptr, result, execution);
}

template <class T>
void Whitening<T>::inverse_transform(const Samples& Y, MatrixView<T> result,
                                     const Execution& execution) const {
  const PackedMatrix<T>& backward = detail::get_or_make(impl_->backward, [&] {
    Job job(execution);
    return PackedMatrix<T>(impl_->compose(true, job).view());
  });
  map_rows<T>(Y, nullptr, backward, impl_->mean.data(), result, execution);
}

template <class T>
Index Whitening<T>::n_features() const {
  return impl_->matrix.rows;
}

template <class T>
Index Whitening<T>::n_outputs() const {
  return impl_->matrix.cols;
}

template <class T>
const std::vector<T>& Whitening<T>::mean() const {
  return impl_->mean;
}

template <class T>
const Matrix<T>& Whitening<T>::matrix() const {
  return impl_->matrix;
}

template <class T>
const Matrix<T>& Whitening<T>::components() const {
  return impl_->components;
}

template <class T>
const std::vector<double>& Whitening<T>::variances() const {
  return impl_->variances;
}

template <class T>
State Whitening<T>::state() const {
  State state;
  state.texts["model"] = "Whitening";
  state.put_scalar("pca", impl_->method == WhiteningMethod::kPca);
  state.put_vector("mean", impl_->mean);
  state.put_vector("variances", impl_->variances);
  state.put_vector("scales", impl_->scales);
  state.put_matrix("components", impl_->components);
  return state;
}

template <class T>
Whitening<T> Whitening<T>::from_state(const State& state) {
  auto impl = std::make_shared<Impl>();
  impl->method = state.scalar<bool>("pca") ? WhiteningMethod::kPca : WhiteningMethod::kZca;
  impl->components = state.matrix<T>("components");
  const Index n_components = impl->components.rows;
  require(n_components > 0 && n_components <= impl->components.cols,
          "the state's components have a bad shape");
  impl->mean = state.vector<T>("mean", impl->components.cols);
  impl->variances = state.vector<double>("variances", n_components);
  impl->scales = state.vector<double>("scales", n_components);
  for (const double scale : impl->scales) {
    require(scale >= 0 && scale < std::numeric_limits<T>::max(), "the state's scales are out of range");
  }
  const Execution execution;
  Job job(execution);
  impl->prepare(job);
  return Whitening(std::move(impl));
}

template <class T>
Whitener<T>::Whitener(const WhiteningOptions& options) : options_(options) {
  validate(options);
}

template <class T>
void Whitener<T>::fit(const Samples& X, const Execution& execution) {
  detail::require_rows(X, "X");
  count_components(options_, X.cols);
  Moments moments = Moments::of<T>(X, execution);
  whitening_ = std::make_shared<const Whitening<T>>(moments, options_, execution);
  moments_ = std::move(moments);
}

template <class T>
void Whitener<T>::partial_fit(const Samples& X, const Execution& execution) {
  detail::require_rows(X, "X");
  update(Moments::of<T>(X, execution));
}

template <class T>
void Whitener<T>::update(const Moments& moments) {
  if (moments.count == 0) return;
  count_components(options_, moments.scatter.rows);
  moments_.add(moments);
  whitening_.reset();
}

template <class T>
Whitening<T> Whitener<T>::whitening(const Execution& execution) const {
  return detail::get_or_make(whitening_, [&] { return Whitening<T>(moments_, options_, execution); });
}

template <class T>
State Whitener<T>::state() const {
  State state;
  state.texts["model"] = "Whitener";
  state.put_scalar("pca", options_.method == WhiteningMethod::kPca);
  if (options_.n_components) state.put_scalar<std::int64_t>("n_components", *options_.n_components);
  state.put_scalar("regularization", options_.regularization);
  state.put_scalar("power", options_.power);
  state.put_part("moments", moments_.state());
  if (const auto ready = std::atomic_load(&whitening_)) state.put_part("whitening", ready->state());
  return state;
}

template <class T>
Whitener<T> Whitener<T>::from_state(const State& state) {
  WhiteningOptions options;
  options.method = state.scalar<bool>("pca") ? WhiteningMethod::kPca : WhiteningMethod::kZca;
  if (state.has("n_components")) options.n_components = state.scalar<std::int64_t>("n_components");
  options.regularization = state.scalar<double>("regularization");
  options.power = state.scalar<double>("power");
  Whitener whitener(options);
  whitener.moments_ = Moments::from_state(state.part("moments"));
  const Index n_features = whitener.moments_.scatter.rows;
  if (n_features > 0) count_components(options, n_features);
  if (state.has("whitening.mean")) {
    state.tensor("whitening.mean", element_type_of<T>(), {n_features});  // Checks the width.
    const auto whitening = Whitening<T>::from_state(state.part("whitening"));
    whitener.whitening_ = std::make_shared<const Whitening<T>>(whitening);
  }
  return whitener;
}

template class Whitening<float>;
template class Whitening<double>;
template class Whitener<float>;
template class Whitener<double>;

}  // namespace fewatoms
