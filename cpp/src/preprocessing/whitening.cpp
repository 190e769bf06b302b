#include "fewatoms/whitening.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "input/results.hpp"
#include "input/samples.hpp"
#include "linalg/decompositions.hpp"
#include "linalg/product.hpp"
#include "preprocessing/centering.hpp"
#include "preprocessing/whitening_options.hpp"
#include "runtime/check.hpp"
#include "runtime/lazy.hpp"
#include "runtime/machine.hpp"
#include "simd/level.hpp"

namespace fewatoms {
namespace {

using detail::count_components;
using detail::is_bounded;
using detail::Job;
using detail::PackedMatrix;
using detail::require;

constexpr const char* kTooSmallToWhiten = "X's variance is too small to whiten";

// The deviation up to which each feature's variation may be rounding: that of its products with the others,
// and that of its values, which grows with their offset.
template <class T>
std::vector<double> rounding_noise(const Moments& moments, double degrees) {
  constexpr double kEpsilon = std::numeric_limits<T>::epsilon();
  const Index n = moments.scatter.rows;
  const double product_error = moments.is_precise ? 1e-13 : std::max(kEpsilon, 1e-13);
  // Values that were computed in T carry more than the last rounding.
  const double share =
      std::max(256 * kEpsilon, std::sqrt(8 * product_error * std::sqrt(static_cast<double>(n))));
  std::vector<double> noise(n);
  for (Index j = 0; j < n; ++j) {
    const double variance = moments.scatter(j, j) / degrees;
    if (variance > 0) noise[j] = std::hypot(share * std::sqrt(variance), kEpsilon * moments.mean[j] / 2);
  }
  return noise;
}

// The variance that parts rounding from signal among the leading components, if one does so for all features.
// None does if their units are unlike, which also makes the small variances inaccurate.
template <class T>
std::optional<double> common_noise(const std::vector<double>& noise, const std::vector<double>& variances,
                                   Index n_components) {
  constexpr double kLeastAccurateShare = sizeof(T) == 4 ? 1e-7 : 1e-9;  // Of the largest variance.
  const double most = std::pow(*std::max_element(noise.begin(), noise.end()), 2);
  const Index rank =
      std::count_if(variances.begin(), variances.begin() + n_components, [&](double v) { return v > most; });
  if (rank > 0 && variances[rank - 1] < kLeastAccurateShare * variances[0]) return {};
  if (rank == n_components) return most;
  const auto is_alike = [&](double deviation) { return deviation == 0 || 4 * deviation * deviation >= most; };
  return std::all_of(noise.begin(), noise.end(), is_alike) ? std::optional(most) : std::nullopt;
}

// Zero for a component whose regularized variance does not exceed `noise`.
template <class T>
std::vector<double> component_scales(const std::vector<double>& variances, double noise,
                                     const WhiteningOptions& options) {
  double mean = 0;
  for (const double variance : variances) mean += variance / static_cast<double>(variances.size());
  std::vector<double> scales;
  for (const double variance : variances) {
    const double regularized = variance + options.regularization * mean;
    scales.push_back(regularized > noise || options.power == 0 ? std::pow(regularized, -options.power) : 0);
    require(scales.back() < std::numeric_limits<T>::max(), kTooSmallToWhiten);
  }
  return scales;
}

// Fills the rows from `rank` on with unit vectors that are orthogonal to all before them.
void complete_basis(Matrix<double>& axes, Index rank, Job& job) {
  const Index n = axes.cols;
  if (rank == axes.rows) return;
  Matrix<double> projector(n, n);
  for (Index j = 0; j < n; ++j) projector(j, j) = 1;
  detail::multiply_by_transpose(detail::transposed(axes.view().middle_rows(0, rank)), projector.view(), job,
                                detail::Update::kSubtract);
  const auto rest = detail::symmetric_eigenpairs<double>(projector.view(), axes.rows - rank, job).vectors;
  std::copy(rest.values.begin(), rest.values.end(), axes.row(rank));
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
  // With unlike units, the components' small entries are not accurate enough to be scaled up. These two then
  // hold the scaled components, and their inverse.
  Matrix<T> filters;
  Matrix<T> loadings;
  Matrix<T> matrix;
  PackedMatrix<T> forward;
  mutable std::shared_ptr<const PackedMatrix<T>> backward;

  void adopt(const detail::GradedAxes& axes, Index n_components, const WhiteningOptions& options, Job& job) {
    const Index n = axes.loadings.cols;
    const Index rank = std::min(n_components, axes.loadings.rows);
    variances = axes.variances;
    variances.resize(n_components);
    scales = component_scales<T>(variances, 0, options);
    filters = loadings = components = Matrix<T>(n_components, n);
    Matrix<double> units(n_components, n);
    for (Index k = 0; k < rank; ++k) {
      const double deviation = std::sqrt(variances[k]);
      const double gain = scales[k] * deviation;
      for (Index j = 0; j < n; ++j) {
        units(k, j) = axes.loadings(k, j) / deviation;
        filters(k, j) = static_cast<T>(axes.filters(k, j) * gain);
        loadings(k, j) = static_cast<T>(axes.loadings(k, j) / gain);
      }
    }
    require(detail::all_finite<T>(filters.view()), kTooSmallToWhiten);
    complete_basis(units, rank, job);
    std::copy(units.values.begin(), units.values.end(), components.values.begin());
  }

  // The map from the outputs to the features, with each component's scale or its inverse.
  Matrix<T> compose(bool inverse, Job& job) const {
    const Index n = components.cols;
    if (method == WhiteningMethod::kZca) {
      detail::require_memory(2 * std::pow(static_cast<double>(n), 2) * sizeof(T), "the whitening matrix");
    }
    if (filters.rows > 0) {
      const Matrix<T>& scaled = inverse ? loadings : filters;
      if (method == WhiteningMethod::kPca) return scaled;
      return detail::product<T>(detail::transposed(components.view()), scaled.view(), job);
    }
    Matrix<T> scaled = components;
    for (Index k = 0; k < scaled.rows; ++k) {
      const double scale = inverse && scales[k] > 0 ? 1 / scales[k] : scales[k];
      const double factor = method == WhiteningMethod::kZca ? std::sqrt(scale) : scale;
      for (Index j = 0; j < scaled.cols; ++j) scaled(k, j) = static_cast<T>(scaled(k, j) * factor);
    }
    if (method == WhiteningMethod::kPca) return scaled;
    return detail::gram_of(detail::transposed(scaled.view()), job);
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
  detail::validate(options);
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
  const std::vector<double> noise = rounding_noise<T>(moments, degrees);
  if (const auto floor = is_bounded(options) ? 0.0 : common_noise<T>(noise, pairs.values, n_components)) {
    impl->scales = component_scales<T>(pairs.values, *floor, options);
    impl->scales.resize(n_components);
    impl->variances.assign(pairs.values.begin(), pairs.values.begin() + n_components);
    impl->components = std::move(pairs.vectors);
  } else {
    pairs = {};
    Matrix<double> covariance = moments.scatter;
    for (double& value : covariance.values) value /= degrees;
    const double tolerance = std::max(std::numeric_limits<T>::epsilon() / 8.0, 2e-14);
    impl->adopt(detail::graded_axes(std::move(covariance), noise, tolerance, job), n_components, options,
                job);
  }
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
Index Whitening<T>::rank() const {
  return std::count_if(impl_->scales.begin(), impl_->scales.end(), [](double scale) { return scale > 0; });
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
  if (impl_->filters.rows > 0) {
    state.put_matrix("filters", impl_->filters);
    state.put_matrix("loadings", impl_->loadings);
  }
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
  if (state.has("filters")) {
    impl->filters = state.matrix<T>("filters", n_components, impl->components.cols);
    impl->loadings = state.matrix<T>("loadings", n_components, impl->components.cols);
  }
  for (const double scale : impl->scales) {
    require(scale >= 0 && scale < std::numeric_limits<T>::max(), "the state's scales are out of range");
  }
  const Execution execution;
  Job job(execution);
  impl->prepare(job);
  return Whitening(std::move(impl));
}

template class Whitening<float>;
template class Whitening<double>;

}  // namespace fewatoms
