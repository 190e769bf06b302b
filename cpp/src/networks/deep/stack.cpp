#include "networks/deep/stack.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "networks/deep/inputs.hpp"
#include "runtime/check.hpp"

namespace fewatoms::detail::deep {
namespace {

template <class T>
Pool<T> pool_onto(const Geometry& geometry, Extent cells) {
  const LayerOptions& options = geometry.options;
  return {options.pooling, options.sqrt, geometry.positions, cells, options.n_atoms};
}

// Each step becomes the mean of `count` steps from it on, or of as many as remain.
template <class T>
void smooth_series(const std::vector<T>& series, Index channels, Index count, std::vector<T>& result) {
  const Index length = static_cast<Index>(series.size()) / channels;
  for (Index c = 0; c < channels; ++c) {
    double sum = 0;
    for (Index t = length - 1; t >= 0; --t) {
      sum += series[t * channels + c];
      if (t + count < length) sum -= series[(t + count) * channels + c];
      result[t * channels + c] = static_cast<T>(sum / static_cast<double>(std::min(count, length - t)));
    }
  }
}

}  // namespace

template <class T>
Layer<T>::Layer(std::shared_ptr<const Windows<T>> windows, Matrix<T> atoms, Job& job)
    : windows(std::move(windows)),
      atoms(std::move(atoms)),
      encoder(this->atoms, geometry().options.coder, kManySignals, job),
      pool(pool_onto<T>(geometry(), geometry().cells)) {
  if (const auto& cells = geometry().readout) readout = pool_onto<T>(geometry(), *cells);
}

template <class T>
Layer<T> Layer<T>::from_state(const Geometry& geometry, const State& state, Job& job) {
  const auto windows = std::make_shared<const Windows<T>>(geometry, state);
  return {windows, state.matrix<T>("atoms", geometry.options.n_atoms, windows->signal_size()), job};
}

template <class T>
State Layer<T>::state() const {
  State state = windows->state();
  state.put_matrix("atoms", atoms);
  return state;
}

template <class T>
Index Stack<T>::feature_offset(Index layer) const {
  Index offset = 0;
  for (Index i = 0; i < layer; ++i) offset += layers[i].n_features();
  return offset;
}

template <class T>
double Stack<T>::flops(Index count) const {
  constexpr double kPerWindow = 3e4;
  auto total = static_cast<double>(input.size());
  for (const Layer<T>& layer : layers) {
    const double per_window = kPerWindow + 8 * static_cast<double>(layer.atoms.values.size());
    total += static_cast<double>(layer.geometry().n_positions()) * per_window;
  }
  return total * static_cast<double>(count);
}

template <class T>
void Stack<T>::read(const Inputs& X, Index row, PassScratch<T>& scratch) const {
  read_input(X, row, scratch.row);
  channels.apply(scratch.row);
}

template <class T>
void Stack<T>::show(const View& view, PassScratch<T>& scratch) const {
  scratch.maps.resize(layers.size() + 1);
  const Index width = width_of(scratch.row, input);
  scratch.shown.resize(scratch.row.size());
  T* target = scratch.shown.data();
  for (Index y = 0; y < input.height; ++y) {
    const Index line = std::clamp<Index>(y - view.down, 0, input.height - 1) * width;
    for (Index x = 0; x < width; ++x) {
      const Index unmirrored = view.mirrored ? width - 1 - x : x;
      const Index pixel = line + std::clamp<Index>(unmirrored - view.right, 0, width - 1);
      for (Index c = 0; c < input.channels; ++c) *target++ = scratch.row[pixel * input.channels + c];
    }
  }
}

template <class T>
void Stack<T>::encode(Index layer, SparseCodes<T>& codes, PassScratch<T>& scratch, Job& job) const {
  codes.clear();
  layers[layer].for_each_tile(scratch.maps[layer], scratch.windows,
                              [&](Index /*first*/, MatrixView<const T> signals) {
                                layers[layer].encoder.append_codes(signals, scratch.coder, codes, job);
                                job.checkpoint();
                              });
}

template <class T>
void Stack<T>::feed(const Geometry& geometry, const Trace<T>& trace, PassScratch<T>& scratch) const {
  std::vector<T>& map = scratch.maps[geometry.number];
  if (geometry.reads_input()) {
    map = scratch.shown;
    const LayerOptions& options = geometry.options;
    if (options.smooth && options.dilation > 1)
      smooth_series(scratch.shown, input.channels, options.dilation, map);
    return;
  }
  const Index below = geometry.number - 1;
  map.resize(geometry.input.size());
  layers[below].pool.apply(trace.codes[below], map.data());
}

template <class T>
void Stack<T>::retrace(const View& view, const Trace<T>& trace, PassScratch<T>& scratch) const {
  show(view, scratch);
  for (const Layer<T>& layer : layers) feed(layer.geometry(), trace, scratch);
}

template <class T>
void Stack<T>::trace(const View& view, Trace<T>* traces, PassScratch<T>& scratch, Job& job) const {
  for (Index number = 0; number < n_views(); ++number) {
    Trace<T>& made = traces[number];
    made.codes.resize(layers.size());
    show(view.numbered(number), scratch);
    for (Index layer = 0; layer < depth(); ++layer) {
      feed(layers[layer].geometry(), made, scratch);
      encode(layer, made.codes[layer], scratch, job);
    }
    if (levels) made.levels = levels->features({scratch.shown.begin(), scratch.shown.end()});
  }
}

template <class T>
void Stack<T>::pool_first(const Trace<T>& trace, PassScratch<T>& scratch) const {
  scratch.convolutions.values.resize(first_map().size());
  layers[0].pool.apply(trace.codes[0], scratch.convolutions.values.data());
}

template <class T>
void Stack<T>::read_out(const Trace<T>* traces, T* features, PassScratch<T>& scratch) const {
  const auto read_view = [&](const Trace<T>& made, T* target) {
    for (Index layer = 0; layer < depth(); ++layer) {
      if (const auto& readout = layers[layer].readout)
        readout->apply(made.codes[layer], target + feature_offset(layer));
    }
    std::copy(made.levels.begin(), made.levels.end(), target + feature_offset(depth()));
    if (!convolutions) return;
    pool_first(made, scratch);
    convolutions->apply(scratch.convolutions);
    std::copy_n(scratch.convolutions.values.begin(), convolutions->n_outputs(), target + n_plain_features());
  };
  read_view(traces[0], features);
  if (!mirror) return;
  std::vector<T>& mirrored = scratch.view_features;
  mirrored.resize(n_features());
  read_view(traces[1], mirrored.data());
  for (std::size_t i = 0; i < mirrored.size(); ++i) features[i] = (features[i] + mirrored[i]) / 2;
}

template <class T>
void Stack<T>::for_each_features(const Inputs& X, const Index* rows, Index count, const View& view, Job& job,
                                 const std::function<void(Index, const T*, PassScratch<T>&)>& use) const {
  std::vector<PassScratch<T>> scratches(job.threads());
  std::vector<Buffer<T>> buffers(job.threads());
  job.parallel_for(count, flops(count), [&](Index i, int worker) {
    PassScratch<T>& scratch = scratches[worker];
    T* features = buffers[worker].reserve(n_features());
    read(X, rows != nullptr ? rows[i] : i, scratch);
    trace(view, scratch.traces, scratch, job);
    read_out(scratch.traces, features, scratch);
    use(i, features, scratch);
    job.advance(1);
  });
}

template <class T>
void Stack<T>::set_atoms(Index layer, Matrix<T> atoms, Job& job) {
  for (Index k = 0; k < atoms.rows; ++k) {
    double squares = 0;
    for (Index j = 0; j < atoms.cols; ++j) squares += double{atoms(k, j)} * atoms(k, j);
    require(std::isfinite(squares), "fine-tuning diverged: lower learning_rate or head_rate");
    const auto factor = static_cast<T>(squares > 0 ? 1 / std::sqrt(squares) : 0);
    for (Index j = 0; j < atoms.cols; ++j) atoms(k, j) *= factor;
  }
  layers[layer] = Layer<T>(layers[layer].windows, std::move(atoms), job);
}

template <class T>
State Stack<T>::state() const {
  State state;
  for (Index layer = 0; layer < depth(); ++layer) state.put_part(join("layer", layer), layers[layer].state());
  if (!channels.gains.empty()) state.put_part("channels", scale_state(channels));
  if (levels) {
    state.put_part("levels.channels", scale_state(levels->channels));
    state.put_part("levels.measures", scale_state(levels->measures));
  }
  if (convolutions) state.put_part("convolutions", convolutions->state());
  return state;
}

template <class T>
Stack<T> Stack<T>::from_state(const DeepOptions& options, const State& state, Job& job) {
  Stack stack{options.input, options.mirror.value_or(false), {}};
  for (const Geometry& geometry : lay_out(options)) {
    stack.layers.push_back(Layer<T>::from_state(geometry, state.part(join("layer", geometry.number)), job));
  }
  const Index width = options.input.channels;
  if (state.has("channels.gains")) stack.channels = scale_from_state(state.part("channels"), width);
  if (const auto& cells = options.layers[0].levels) {
    stack.levels = {options.input, *cells, scale_from_state(state.part("levels.channels"), width),
                    scale_from_state(state.part("levels.measures"), Levels::kMeasures * width)};
  }
  if (state.has("convolutions.kernel0")) {
    stack.convolutions = std::make_shared<const Convolutions<T>>(
        Convolutions<T>::from_state(stack.first_map(), state.part("convolutions")));
  }
  return stack;
}

template struct Layer<float>;
template struct Layer<double>;
template class Stack<float>;
template class Stack<double>;

}  // namespace fewatoms::detail::deep
