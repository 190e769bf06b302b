// Learning the dictionaries from the bottom up, without labels.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "fewatoms/dictionary_learning.hpp"
#include "networks/deep/training.hpp"
#include "runtime/check.hpp"
#include "runtime/machine.hpp"
#include "runtime/random.hpp"

namespace fewatoms::detail::deep {
namespace {

// The windows that a dictionary should see, counting repeats.
Index training_budget(const LayerOptions& options) {
  constexpr Index kPerAtom = 60;
  return options.n_windows.value_or(
      std::max(kPerAtom * options.n_atoms, std::min<Index>(400 * options.n_atoms, 100'000)));
}

// Whether all positions of a window hold the same values, to within `tolerance`. One alone must hold zeros.
template <class T>
bool is_blank(const T* window, const Geometry& geometry, T tolerance) {
  const Index channels = geometry.input.channels;
  const bool is_single = geometry.window_size() == channels;
  for (Index i = 0; i < geometry.window_size(); ++i) {
    if (std::abs(window[i] - (is_single ? 0 : window[i % channels])) > tolerance) return false;
  }
  return true;
}

// A window's squared distance from its own mean, as BlankRows measures it.
template <class T>
double detail_of(const T* window, Index size) {
  const double mean = std::accumulate(window, window + size, 0.0) / static_cast<double>(size);
  return std::accumulate(window, window + size, 0.0,
                         [&](double sum, T value) { return sum + std::pow(value - mean, 2); });
}

// Fills `windows` from random positions of `map`, and returns how many it took. Blank ones would crowd out
// the rest and set the scales, so one is taken only if the others run out. Those with less detail than
// `floor` are blank too.
template <class T>
Index draw_windows(const Geometry& geometry, const std::vector<T>& map, double floor, Random random,
                   MatrixView<T> windows) {
  constexpr T kRounding = static_cast<T>(1e-5);
  const auto [low, high] = std::minmax_element(map.begin(), map.end());
  const Index width = width_of(map, geometry.input);
  Index count = 0;
  Index blank = 0;
  for (const Index position : random.permutation(geometry.n_positions())) {
    cut_window(geometry, map.data(), position, windows.row(count), width);
    if (is_blank(windows.row(count), geometry, kRounding * (*high - *low)) ||
        (floor > 0 && detail_of(windows.row(count), windows.cols) < floor)) {
      blank = position;
    } else if (++count == windows.rows) {
      return count;
    }
  }
  cut_window(geometry, map.data(), blank, windows.row(count), width);
  return count + 1;
}

// Windows of the map that `stack` makes of these rows of X.
template <class T>
Matrix<T> sample_windows(const Stack<T>& stack, const Geometry& geometry, const Inputs& X,
                         const std::vector<Index>& rows, double floor, Random& random, Job& job) {
  constexpr Index kMaxValues = Index{1} << 27U;
  constexpr Index kLeastInputs = 2000;
  const Index wanted = geometry.options.n_windows.value_or(
      std::min(training_budget(geometry.options), ceil_div(kMaxValues, geometry.window_size())));
  // Reading an input costs little, but coding it does, so the upper layers take many windows from each.
  const Index affordable =
      geometry.reads_input() ? wanted : std::max(kLeastInputs, ceil_div(wanted, geometry.n_positions()));
  const auto n_rows = static_cast<Index>(rows.size());
  const Index n_inputs = std::min({n_rows, wanted, affordable});
  const Index each = std::min(geometry.n_positions(), ceil_div(wanted, n_inputs));
  require_memory(
      2 * static_cast<double>(n_inputs * each) * static_cast<double>(geometry.window_size()) * sizeof(T),
      "the windows to pretrain on");

  Matrix<T> sample(n_inputs * each, geometry.window_size());
  const std::vector<Index> order = random.permutation(n_rows);
  std::vector<Index> counts(n_inputs);
  const std::uint64_t seed = random.next();
  std::vector<PassScratch<T>> scratches(job.threads());
  job.begin("sampling windows", n_inputs);
  job.parallel_for(n_inputs, stack.flops(n_inputs), [&](Index i, int worker) {
    PassScratch<T>& scratch = scratches[worker];
    stack.read(X, rows[order[i]], scratch);
    if (geometry.reads_input()) {
      stack.show({}, scratch);
    } else {
      stack.trace({}, scratch.traces, scratch, job);
    }
    stack.feed(geometry, scratch.traces[0], scratch);
    const Random own{Random{seed + static_cast<std::uint64_t>(i)}.next()};
    counts[i] =
        draw_windows(geometry, scratch.maps.back(), floor, own, sample.view().middle_rows(i * each, each));
    job.advance(1);
  });
  Index total = 0;
  for (Index i = 0; i < n_inputs; ++i) {
    if (total < i * each)
      std::copy(sample.row(i * each), sample.row(i * each + counts[i]), sample.row(total));
    total += counts[i];
  }
  sample.rows = total;
  sample.values.resize(total * sample.cols);
  return sample;
}

template <class T>
Layer<T> learn_layer(const Stack<T>& stack, const Geometry& geometry, const Inputs& X,
                     const std::vector<Index>& rows, Random random, const Execution& execution, Job& job) {
  Matrix<T> sample = sample_windows(stack, geometry, X, rows, 0, random, job);
  // An image's background may be blank but for faint noise. In a series, quiet stretches are often the
  // signal.
  if (geometry.reads_input() && geometry.input.height > 1) {
    const double floor = BlankRows<T>::find(sample, geometry.options.n_atoms, execution).floor;
    if (floor > 0) sample = sample_windows(stack, geometry, X, rows, floor, random, job);
  }
  auto windows = std::make_shared<const Windows<T>>(geometry, sample, execution);
  constexpr Index kMaxEpochs = 10;
  LearnerOptions options;
  options.n_atoms = geometry.options.n_atoms;
  options.coder = geometry.options.coder;
  options.n_epochs =
      std::clamp<Index>((training_budget(geometry.options) + sample.rows / 2) / sample.rows, 1, kMaxEpochs);
  options.seed = random.next();
  DictionaryLearner<T> learner(options);
  learner.fit(sample, execution);
  const std::vector<double> usage = learner.usage();
  require(
      *std::max_element(usage.begin(), usage.end()) > 0, "layers[", geometry.number,
      "]: the coder leaves every code empty. Windows have a mean length of 1, so alpha or max_squared_error "
      "must be well below that");
  return {std::move(windows), learner.dictionary(), job};
}

// Measures what describe(input) returns for each of these rows.
template <class Describe>
ColumnMoments measure_inputs(const Inputs& X, const std::vector<Index>& rows, Index width, Job& job,
                             const Describe& describe) {
  ColumnMoments moments(width);
  std::vector<double> input;
  for (const Index row : rows) {
    read_input(X, row, input);
    moments.add(describe(input));
    job.checkpoint();
  }
  return moments;
}

// A stack without layers, which knows the units of X.
template <class T>
Stack<T> measure_units(const Inputs& X, const std::vector<Index>& rows, const DeepOptions& options,
                       Job& job) {
  Stack<T> stack{options.input, false, {}};
  const Index width = options.input.channels;
  const bool scales = options.scale_channels && width > 1;
  const auto& cells = options.layers[0].levels;
  if (!scales && !cells) return stack;
  const ColumnScale channels =
      measure_inputs(X, rows, width, job, [](const auto& input) { return input; }).scale();
  if (scales) stack.channels = channels;
  if (!cells) return stack;
  Levels levels{options.input, *cells, channels};
  if (scales) levels.channels = {std::vector<double>(width, 0), std::vector<double>(width, 1)};
  // Measures that vary by less, such as the means of series that were centred, are not blown up.
  constexpr double kLeastDeviation = 0.01;
  levels.measures = measure_inputs(X, rows, Levels::kMeasures * width, job, [&](auto& input) {
                      channels.apply(input);
                      return levels.measure(input);
                    }).scale(kLeastDeviation);
  stack.levels = std::move(levels);
  return stack;
}

// Mends default layers of which `number` has nothing to learn, or returns false if X is at fault.
bool do_without(std::vector<LayerOptions>& layers, Index number) {
  if (number == 0) return std::exchange(layers[0].contrast_floor, std::nullopt).has_value();
  layers.erase(layers.begin() + number);
  return true;
}

}  // namespace

template <class T>
Stack<T> pretrain_stack(const Inputs& X, const std::vector<Index>& rows, DeepOptions& options,
                        const Checkpoints& checkpoints, const Execution& execution, Job& job) {
  const bool is_default = options.layers.empty();
  if (is_default) options.layers = default_layers(options.input, static_cast<Index>(rows.size()));
  Stack<T> stack = measure_units<T>(X, rows, options, job);
  Random seeds{~options.seed};
  for (Index attempt = 0; stack.layers.size() < options.layers.size(); ++attempt) {
    const Geometry geometry = lay_out(options)[stack.depth()];
    const Random random{seeds.next()};
    const std::string name = join("layer", attempt);
    if (const std::optional<State> saved = recall(checkpoints, name)) {
      stack.layers.push_back(Layer<T>::from_state(geometry, *saved, job));
      continue;
    }
    try {
      stack.layers.push_back(learn_layer(stack, geometry, X, rows, random, execution, job));
      if (checkpoints.save) checkpoints.save(name, stack.layers.back().state());
    } catch (const NothingToLearn&) {
      if (!is_default || !do_without(options.layers, geometry.number)) throw;
    }
  }
  stack.mirror = options.mirror.value_or(false);
  return stack;
}

template Stack<float> pretrain_stack(const Inputs&, const std::vector<Index>&, DeepOptions&,
                                     const Checkpoints&, const Execution&, Job&);
template Stack<double> pretrain_stack(const Inputs&, const std::vector<Index>&, DeepOptions&,
                                      const Checkpoints&, const Execution&, Job&);

}  // namespace fewatoms::detail::deep
