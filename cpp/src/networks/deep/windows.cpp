#include "networks/deep/windows.hpp"

#include <algorithm>
#include <cmath>

#include "preprocessing/patch_cutting.hpp"
#include "runtime/check.hpp"

namespace fewatoms::detail::deep {
namespace {

struct Spread {
  double mean = 0;
  double variance = 0;
};

template <class T>
Spread spread_of(const T* values, Index size) {
  Spread spread;
  for (Index i = 0; i < size; ++i) spread.mean += values[i];
  spread.mean /= static_cast<double>(size);
  for (Index i = 0; i < size; ++i) spread.variance += (values[i] - spread.mean) * (values[i] - spread.mean);
  spread.variance /= static_cast<double>(size);
  return spread;
}

template <class T>
void scale_rows(MatrixView<T> rows, T factor) {
  for (Index i = 0; i < rows.rows; ++i) {
    for (Index j = 0; j < rows.cols; ++j) rows(i, j) *= factor;
  }
}

// Turns the derivative by a normalized window into that by `window` itself.
template <class T>
void differentiate_contrast(const T* window, Index size, double epsilon, T* gradient) {
  const Spread spread = spread_of(window, size);
  const double divisor = spread.variance + epsilon;
  double mean = 0;
  double along = 0;
  for (Index i = 0; i < size; ++i) {
    mean += gradient[i] / static_cast<double>(size);
    along += gradient[i] * (window[i] - spread.mean) / static_cast<double>(size);
  }
  for (Index i = 0; i < size; ++i) {
    const double across = gradient[i] - mean - (window[i] - spread.mean) * along / divisor;
    gradient[i] = divisor > 0 ? static_cast<T>(across / std::sqrt(divisor)) : 0;
  }
}

}  // namespace

template <class T>
void cut_window(const Geometry& geometry, const T* map, Index position, T* window, Index width) {
  const MapShape& input = geometry.input;
  const Index length = width > 0 ? width : input.width;
  if (geometry.options.dilation == 1 && length == input.width) {
    copy_patches<T>(map, geometry.all_windows(), geometry.patch_of(position),
                    {window, 1, geometry.window_size()});
    return;
  }
  const Index first = geometry.first_step(position, length);
  for (Index i = 0; i < geometry.options.window.width; ++i) {
    // A series that is shorter than the window repeats its last step.
    const T* step = map + std::min(first + i * geometry.options.dilation, length - 1) * input.channels;
    for (Index c = 0; c < input.channels; ++c) *window++ = step[c];
  }
}

template <class T>
Windows<T>::Windows(const Geometry& geometry, Matrix<T>& sample, const Execution& execution)
    : geometry_(geometry) {
  const LayerOptions& options = geometry.options;
  const auto count = static_cast<double>(sample.rows);
  const auto require_variation = [&](bool varies) {
    if (varies) return;
    throw NothingToLearn(
        join("layers[", geometry.number, "] has nothing to learn from: ",
             geometry.number == 0 ? "the windows of X" : "the pooled codes of the layer below",
             " do not vary", sample.rows == 1 ? ", as there is only 1 sample" : ""));
  };
  if (options.contrast_floor) {
    for (Index i = 0; i < sample.rows; ++i) epsilon_ += spread_of(sample.row(i), sample.cols).variance;
    epsilon_ *= *options.contrast_floor / count;
    normalize_patches(sample.view(), epsilon_);
  }
  if (options.whitening) {
    const auto second_row = sample.values.begin() + sample.cols;
    require_variation(!std::equal(second_row, sample.values.end(), sample.values.begin()));
    whitening_.emplace(Moments::of<T>(sample, execution), *options.whitening, execution);
    Matrix<T> whitened(sample.rows, whitening_->n_outputs());
    whitening_->transform(sample, whitened.view(), execution);
    sample = std::move(whitened);
  }
  double lengths = 0;
  for (Index i = 0; i < sample.rows; ++i) {
    double squares = 0;
    for (Index j = 0; j < sample.cols; ++j) squares += double{sample(i, j)} * sample(i, j);
    lengths += std::sqrt(squares);
  }
  scale_ = static_cast<T>(count / lengths);
  require_variation(lengths > 0);
  require(std::isnormal(scale_), "the values of X are too large or too small: rescale them");
  scale_rows(sample.view(), scale_);
  pack_matrices();
}

template <class T>
Windows<T>::Windows(const Geometry& geometry, const State& state)
    : geometry_(geometry), epsilon_(state.scalar<double>("epsilon")), scale_(state.scalar<T>("scale")) {
  require(epsilon_ >= 0 && scale_ > 0, "the saved model's 'epsilon' or 'scale' is out of range");
  if (geometry.options.whitening) {
    whitening_ = Whitening<T>::from_state(state.part("whitening"));
    require(whitening_->n_features() == geometry.window_size(),
            "the saved model's 'whitening' does not fit its window");
  }
  pack_matrices();
}

template <class T>
void Windows<T>::pack_matrices() {
  if (!whitening_) return;
  forward_.pack(whitening_->matrix().view());
  backward_.pack(transposed(whitening_->matrix().view()));
}

template <class T>
MatrixView<const T> Windows<T>::signals(const T* map, Index first, Index count, Index width,
                                        WindowScratch<T>& scratch) const {
  MatrixView<T> rows = view_in(scratch.windows, count, geometry_.window_size());
  for (Index i = 0; i < count; ++i) cut_window(geometry_, map, first + i, rows.row(i), width);
  if (geometry_.options.contrast_floor) normalize_patches(rows, epsilon_);
  if (whitening_) {
    const T* mean = whitening_->mean().data();
    for (Index i = 0; i < count; ++i) {
      for (Index j = 0; j < rows.cols; ++j) rows(i, j) -= mean[j];
    }
    const MatrixView<T> whitened = view_in(scratch.signals, count, signal_size());
    multiply<T>(rows, forward_, whitened);
    rows = whitened;
  }
  scale_rows(rows, scale_);
  return rows;
}

template <class T>
void Windows<T>::add_derivative(const T* map, Index first, MatrixView<const T> signals_gradient,
                                T* map_gradient, WindowScratch<T>& scratch) const {
  const Index size = geometry_.window_size();
  const MatrixView<T> windows_gradient = view_in(scratch.changes, signals_gradient.rows + 1, size);
  T* window = windows_gradient.row(signals_gradient.rows);
  if (whitening_)
    multiply<T>(signals_gradient, backward_, windows_gradient.middle_rows(0, signals_gradient.rows));
  for (Index i = 0; i < signals_gradient.rows; ++i) {
    T* window_gradient = windows_gradient.row(i);
    if (!whitening_) std::copy_n(signals_gradient.row(i), size, window_gradient);
    if (geometry_.options.contrast_floor) {
      cut_window(geometry_, map, first + i, window);
      differentiate_contrast(window, size, epsilon_, window_gradient);
    }
    geometry_.for_each_value(first + i,
                             [&](Index at, Index j) { map_gradient[at] += scale_ * window_gradient[j]; });
  }
}

template <class T>
void Windows<T>::add_correction(const T* map, Index first, MatrixView<const T> corrections, T* sums,
                                WindowScratch<T>& scratch) const {
  const Index size = geometry_.window_size();
  const MatrixView<T> changes = view_in(scratch.changes, corrections.rows + 1, size);
  T* window = changes.row(corrections.rows);
  unwhiten(corrections, changes.middle_rows(0, corrections.rows));
  for (Index i = 0; i < corrections.rows; ++i) {
    T contrast = 1;
    if (geometry_.options.contrast_floor) {
      cut_window(geometry_, map, first + i, window);
      contrast = static_cast<T>(std::sqrt(spread_of(window, size).variance + epsilon_));
    }
    geometry_.for_each_value(first + i, [&](Index at, Index j) { sums[at] += contrast * changes(i, j); });
  }
}

template <class T>
void Windows<T>::unwhiten(MatrixView<const T> differences, MatrixView<T> windows) const {
  if (whitening_) whitening_->inverse_transform(differences, windows, Execution{1, {}});
  for (Index i = 0; i < windows.rows; ++i) {
    for (Index j = 0; j < windows.cols; ++j) {
      windows(i, j) = (whitening_ ? windows(i, j) - whitening_->mean()[j] : differences(i, j)) / scale_;
    }
  }
}

template <class T>
State Windows<T>::state() const {
  State state;
  state.put_scalar("epsilon", epsilon_);
  state.put_scalar("scale", scale_);
  if (whitening_) state.put_part("whitening", whitening_->state());
  return state;
}

template void cut_window(const Geometry&, const float*, Index, float*, Index);
template void cut_window(const Geometry&, const double*, Index, double*, Index);
template class Windows<float>;
template class Windows<double>;

}  // namespace fewatoms::detail::deep
