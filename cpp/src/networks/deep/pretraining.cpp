// Learning the dictionaries from the bottom up, without labels.
#include <algorithm>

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

// Windows of the map that `stack` makes of X.
template <class T>
Matrix<T> sample_windows(const Stack<T>& stack, const Geometry& geometry, const Samples& X, Random& random,
                         Job& job) {
  constexpr Index kMaxValues = Index{1} << 27U;
  constexpr Index kLeastInputs = 2000;
  const Index wanted = geometry.options.n_windows.value_or(
      std::min(training_budget(geometry.options), ceil_div(kMaxValues, geometry.window_size())));
  // Reading an input costs little, but coding it does, so the upper layers take many windows from each.
  const Index affordable =
      stack.depth() == 0 ? wanted : std::max(kLeastInputs, ceil_div(wanted, geometry.n_positions()));
  const Index n_inputs = std::min({X.rows, wanted, affordable});
  const Index each = std::min(geometry.n_positions(), ceil_div(wanted, n_inputs));
  require_memory(
      2 * static_cast<double>(n_inputs * each) * static_cast<double>(geometry.window_size()) * sizeof(T),
      "the windows to pretrain on");

  Matrix<T> sample(n_inputs * each, geometry.window_size());
  const std::vector<Index> rows = random.permutation(X.rows);
  const std::uint64_t seed = random.next();
  std::vector<PassScratch<T>> scratches(job.threads());
  job.begin("sampling windows", n_inputs);
  job.parallel_for(n_inputs, stack.flops(n_inputs), [&](Index i, int worker) {
    PassScratch<T>& scratch = scratches[worker];
    stack.read(X, rows[i], scratch);
    stack.trace({}, scratch.traces, scratch, job);
    if (stack.depth() > 0) stack.pool(stack.depth() - 1, scratch.traces[0].back(), scratch);
    Random own{Random{seed + static_cast<std::uint64_t>(i)}.next()};
    const std::vector<Index> positions = own.permutation(geometry.n_positions());
    for (Index k = 0; k < each; ++k) {
      cut_window(geometry, scratch.maps.back().data(), positions[k], sample.row(i * each + k));
    }
    job.advance(1);
  });
  return sample;
}

template <class T>
Layer<T> learn_layer(const Stack<T>& stack, const Geometry& geometry, const Samples& X, Random random,
                     const Execution& execution, Job& job) {
  Matrix<T> sample = sample_windows(stack, geometry, X, random, job);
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

}  // namespace

template <class T>
Stack<T> pretrain_stack(const Samples& X, const DeepOptions& options, const Checkpoints& checkpoints,
                        const Execution& execution, Job& job) {
  Stack<T> stack{options.input, false, {}};
  Random seeds{~options.seed};
  for (const Geometry& geometry : lay_out(options)) {
    const Random random{seeds.next()};
    const std::string name = join("layer", geometry.number);
    if (const std::optional<State> saved = recall(checkpoints, name)) {
      stack.layers.push_back(Layer<T>::from_state(geometry, *saved, job));
    } else {
      stack.layers.push_back(learn_layer(stack, geometry, X, random, execution, job));
      if (checkpoints.save) checkpoints.save(name, stack.layers.back().state());
    }
  }
  stack.mirror = options.mirror.value_or(false);
  return stack;
}

template Stack<float> pretrain_stack(const Samples&, const DeepOptions&, const Checkpoints&, const Execution&,
                                     Job&);
template Stack<double> pretrain_stack(const Samples&, const DeepOptions&, const Checkpoints&,
                                      const Execution&, Job&);

}  // namespace fewatoms::detail::deep
