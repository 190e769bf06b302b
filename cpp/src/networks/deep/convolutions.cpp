#include "networks/deep/convolutions.hpp"

#include <algorithm>
#include <limits>

#include "runtime/check.hpp"

namespace fewatoms::detail::deep {
namespace {

// A window has a last value of 1. The odd stride keeps the columns in the cache for the kernel's gradient.
template <class T>
MatrixView<T> windows_in(Buffer<T>& buffer, const Stage& stage, Index count) {
  const Index rows = count * stage.n_positions();
  const Index stride = odd_stride<T>(stage.window_size() + 1);
  return {buffer.reserve(rows * stride), rows, stage.window_size() + 1, stride};
}

// Calls visit(row of windows, column there, index in the maps, length) for each run of values that a window
// takes from one of `count` maps.
template <class Visit>
void for_each_run(const Stage& stage, Index count, const Visit& visit) {
  const auto [height, width, channels] = stage.input;
  for (Index row = 0; row < count * stage.n_positions(); ++row) {
    const Index map = row / stage.n_positions();
    const Index top = row % stage.n_positions() / stage.positions.width - stage.padding.height;
    const Index left = row % stage.positions.width - stage.padding.width;
    const Index first = std::max<Index>(left, 0);
    const Index length = (std::min(left + stage.window.width, width) - first) * channels;
    for (Index y = std::max<Index>(top, 0); y < std::min(top + stage.window.height, height); ++y) {
      visit(row, ((y - top) * stage.window.width + first - left) * channels,
            ((map * height + y) * width + first) * channels, length);
    }
  }
}

// Where the cell of a row of windows starts in the pooled maps.
Index cell_of(const Stage& stage, Index row) {
  const auto [height, width, channels] = stage.output;
  const Index y = row % stage.n_positions() / stage.positions.width * height / stage.positions.height;
  const Index x = row % stage.positions.width * width / stage.positions.width;
  return ((row / stage.n_positions() * height + y) * width + x) * channels;
}

template <class T>
T floor_of(const Stage& stage) {
  return stage.rectifies ? 0 : std::numeric_limits<T>::lowest();
}

template <class T>
void pool(const Stage& stage, MatrixView<const T> units, std::vector<T>& pooled) {
  pooled.assign(units.rows / stage.n_positions() * stage.output.size(), floor_of<T>(stage));
  const T share = 1 / static_cast<T>(stage.n_positions());
  for (Index row = 0; row < units.rows; ++row) {
    T* cell = &pooled[cell_of(stage, row)];
    const T* unit = units.row(row);
    if (stage.takes_means) {
      for (Index k = 0; k < units.cols; ++k) cell[k] += share * std::max(unit[k], T{0});
    } else {
      for (Index k = 0; k < units.cols; ++k) cell[k] = std::max(cell[k], unit[k]);
    }
  }
}

// Replaces the units by the derivative by them. Of equal maxima, as on a blank background, the first gets it.
template <class T>
void unpool(const Stage& stage, const std::vector<T>& pooled, std::vector<T>& gradient, MatrixView<T> units) {
  const T share = 1 / static_cast<T>(stage.n_positions());
  const T floor = floor_of<T>(stage);
  std::transform(pooled.begin(), pooled.end(), gradient.begin(), gradient.begin(),
                 [&](T value, T slope) { return value > floor ? slope : 0; });
  for (Index row = 0; row < units.rows; ++row) {
    const T* cell = &pooled[cell_of(stage, row)];
    T* slope = &gradient[cell_of(stage, row)];
    T* unit = units.row(row);
    if (stage.takes_means) {
      for (Index k = 0; k < units.cols; ++k) unit[k] = (unit[k] > 0 ? share : 0) * slope[k];
    } else {
      // Apart, these loops are vectorized.
      for (Index k = 0; k < units.cols; ++k) {
        const T offered = slope[k];
        unit[k] = unit[k] == cell[k] ? offered : 0;
      }
      for (Index k = 0; k < units.cols; ++k) slope[k] -= unit[k];
    }
  }
}

}  // namespace

std::vector<Stage> plan_stages(const MapShape& map, Index n_outputs) {
  std::vector<Stage> stages;
  const auto add = [&](Index side, bool pads, Index pool, Index n_units) -> Stage& {
    const MapShape input = stages.empty() ? map : stages.back().output;
    const Extent window{input.height < side && !pads ? 1 : side, input.width < side && !pads ? 1 : side};
    const Extent padding{pads ? side / 2 : 0, pads ? side / 2 : 0};
    const Extent positions{input.height + 2 * padding.height - window.height + 1,
                           input.width + 2 * padding.width - window.width + 1};
    const MapShape output{ceil_div(positions.height, pool), ceil_div(positions.width, pool), n_units};
    return stages.emplace_back(Stage{input, window, padding, positions, output});
  };
  // Chosen on a validation split of CIFAR-10, where depth paid more than width.
  add(1, false, 1, 48).rectifies = false;
  add(3, false, 2, 64);
  add(3, true, 1, 96);
  add(3, true, std::max(map.height, map.width), 96).takes_means = true;
  add(1, false, 1, n_outputs).rectifies = false;
  return stages;
}

template <class T>
Convolutions<T>::Convolutions(const MapShape& map, std::vector<Matrix<T>> kernels)
    : stages_(plan_stages(map, kernels.back().cols)), kernels_(std::move(kernels)) {
  for (const Matrix<T>& kernel : kernels_) {
    forward_.emplace_back(kernel.view());
    backward_.emplace_back(transposed(kernel.view().middle_rows(0, kernel.rows - 1)));
  }
}

template <class T>
Convolutions<T> Convolutions<T>::from_state(const MapShape& map, const State& state) {
  std::vector<Matrix<T>> kernels;
  for (const Stage& stage : plan_stages(map, State::kAny)) {
    kernels.push_back(
        state.matrix<T>(join("kernel", kernels.size()), stage.window_size() + 1, stage.output.channels));
  }
  require(kernels.back().cols > 0, "the saved model's convolutions have no outputs");
  return {map, std::move(kernels)};
}

template <class T>
State Convolutions<T>::state() const {
  State state;
  for (std::size_t i = 0; i < kernels_.size(); ++i) state.put_matrix(join("kernel", i), kernels_[i]);
  return state;
}

template <class T>
Index Convolutions<T>::n_weights() const {
  Index total = 0;
  for (const Matrix<T>& kernel : kernels_) total += kernel.rows * kernel.cols;
  return total;
}

template <class T>
double Convolutions<T>::flops() const {
  double total = 0;
  for (std::size_t i = 0; i < stages_.size(); ++i)
    total += 2 * static_cast<double>(stages_[i].n_positions() * kernels_[i].values.size());
  return total;
}

template <class T>
void Convolutions<T>::apply(ConvolutionScratch<T>& scratch) const {
  const Index count = static_cast<Index>(scratch.values.size()) / stages_[0].input.size();
  scratch.kept.resize(stages_.size());
  const T* maps = scratch.values.data();
  for (std::size_t i = 0; i < stages_.size(); ++i) {
    const Stage& stage = stages_[i];
    auto& kept = scratch.kept[i];
    const MatrixView<T> windows = windows_in(kept.windows, stage, count);
    if (stage.padding.height + stage.padding.width > 0)
      std::fill_n(windows.data, windows.rows * windows.stride, T{0});
    for (Index row = 0; row < windows.rows; ++row) windows(row, windows.cols - 1) = 1;
    for_each_run(stage, count, [&](Index row, Index col, Index at, Index length) {
      std::copy_n(maps + at, length, &windows(row, col));
    });
    const Index n_units = stage.output.channels;
    const MatrixView<T> units(kept.units.reserve(windows.rows * n_units), windows.rows, n_units);
    multiply<T>(windows, forward_[i], units);
    pool<T>(stage, units, kept.pooled);
    maps = kept.pooled.data();
  }
  scratch.values = scratch.kept.back().pooled;
}

template <class T>
void Convolutions<T>::differentiate(ConvolutionScratch<T>& scratch, T* kernels_gradient) const {
  const Index count = static_cast<Index>(scratch.values.size()) / n_outputs();
  Index offset = n_weights();
  for (std::size_t i = stages_.size(); i-- > 0;) {
    const Stage& stage = stages_[i];
    auto& kept = scratch.kept[i];
    const MatrixView<T> windows = windows_in(kept.windows, stage, count);
    const MatrixView<T> units(kept.units.data(), windows.rows, stage.output.channels);
    unpool(stage, kept.pooled, scratch.values, units);
    if (kernels_gradient != nullptr) {
      offset -= windows.cols * units.cols;
      scratch.packed.pack(units);
      multiply<T>(transposed(windows), scratch.packed, {kernels_gradient + offset, windows.cols, units.cols},
                  Update::kAdd);
      if (i == 0) return;
    }
    multiply<T>(units, backward_[i], windows.middle_cols(0, windows.cols - 1));
    scratch.values.assign(count * stage.input.size(), 0);
    for_each_run(stage, count, [&](Index row, Index col, Index at, Index length) {
      const T* source = &windows(row, col);
      T* target = &scratch.values[at];
      for (Index j = 0; j < length; ++j) target[j] += source[j];
    });
  }
}

template class Convolutions<float>;
template class Convolutions<double>;

}  // namespace fewatoms::detail::deep
