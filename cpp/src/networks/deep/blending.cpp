// Whether convolutions join the linear head, and with what share of its scores.
#include <algorithm>
#include <cmath>

#include "networks/deep/training.hpp"

namespace fewatoms::detail::deep {
namespace {

// Below this many examples the convolutions add little, and would take most of the time.
constexpr Index kLeastExamples = 5000;
// In a smaller map, the second layer's windows already span most of the image.
constexpr Index kLeastCells = 6;
// The maps of CIFAR-10 take 1.9 GB. Of more than fit in this, only the last examples' are kept.
constexpr Index kMaxMapBytes = 2'000'000'000;

// Only a share and a temperature rest on these rows, and the convolutions never learn from them.
Index count_held(Index n_examples) {
  return std::clamp<Index>(n_examples / 16, std::min<Index>(ceil_div(n_examples, 5), 400), 3000);
}

// Codes the first layer again for the examples whose features came from a trial or a checkpoint.
template <class T>
void complete(StoredMaps& maps, const Stack<T>& stack, const Examples& examples, Job& job) {
  std::vector<PassScratch<T>> scratches(job.threads());
  Stack<T> first = stack;
  first.layers.erase(first.layers.begin() + 1, first.layers.end());
  job.begin("pooling", maps.size());
  job.parallel_for(maps.size(), first.flops(maps.size()), [&](Index i, int worker) {
    const Index example = maps.first() + i;
    if (maps.lacks(example)) {
      PassScratch<T>& scratch = scratches[worker];
      first.read(examples.X, examples.rows[example], scratch);
      first.trace({}, scratch.traces, scratch, job);
      store_maps(first, example, scratch, maps);
    }
    job.advance(1);
  });
}

// What turns an output of the convolutions into a score of `head`, in units of its spread.
double unit_of(const Head& head) { return head.has_classes ? 1 / head.sharpness : 1; }

struct Blend {
  double share = 0;
  double sharpness = 0;
};

// Judged on the last rows, for which the convolutions gave `outputs`.
Blend choose_blend(const CheckedHead& linear, const Matrix<double>& outputs, const WeightedRows& targets) {
  const Index first = linear.held_scores.rows - outputs.rows;
  const WeightedRows held =
      WeightedRows(targets, linear.votes.data()).middle_rows(targets.rows - outputs.rows, outputs.rows);
  const Head& given = linear.head;
  Head tried = given;
  Matrix<double> scores(outputs.rows, outputs.cols);
  std::vector<Blend> blends;
  std::vector<double> surprises;
  constexpr int kSteps = 10;
  for (int step = 0; step <= kSteps; ++step) {
    const double share = static_cast<double>(step) / kSteps;
    for (Index i = 0; i < scores.rows; ++i) {
      for (Index c = 0; c < scores.cols; ++c) {
        scores(i, c) =
            (1 - share) * linear.held_scores(first + i, c) +
            share * (given.bias[c] * !given.has_classes + unit_of(given) * outputs(i, c)) * given.spread[c];
      }
    }
    tried.calibrate(scores, held);
    blends.push_back({share, tried.sharpness});
    surprises.push_back(tried.surprise(scores, held));
  }
  return blends[expected_place(surprises)];
}

// The outputs become a last group of features, which weighs as much as the codes when the head is corrected.
void append_outputs(Head& head, const Matrix<double>& outputs, const Blend& blend) {
  const Index width = outputs.cols;
  double squares = 0;
  for (const double value : outputs.values) squares += value * value / static_cast<double>(outputs.rows);
  const double gain =
      squares > 0 ? std::sqrt(static_cast<double>(head.n_codes(head.n_features())) / squares) : 1;
  for (double& weight : head.weights.values) weight *= 1 - blend.share;
  const Index first = head.n_features();
  head.weights.rows += width;
  head.weights.values.resize(head.weights.rows * width);
  for (Index c = 0; c < width; ++c) {
    head.weights(first + c, c) = blend.share * unit_of(head) / gain;
    if (head.has_classes) head.bias[c] *= 1 - blend.share;
  }
  head.mean.resize(first + width, 0);
  head.gain.resize(first + width, gain);
  head.group_sizes.push_back(width);
  head.emphasis.push_back(1);
  head.sharpness = blend.sharpness;
  head.is_tuned = true;
}

}  // namespace

template <class T>
std::optional<StoredMaps> reserve_maps(const Stack<T>& stack, Index n_examples, const DeepOptions& options) {
  const MapShape map = stack.first_map();
  const bool suits = options.layers.empty() && n_examples >= kLeastExamples &&
                     std::min(map.height, map.width) >= kLeastCells;
  const Index count = std::min(n_examples, kMaxMapBytes / (map.size() * stack.n_views()));
  if (!options.convolutions.value_or(suits) || count < 2) return {};
  return StoredMaps(map, n_examples - count, count, stack.n_views());
}

template <class T>
void store_maps(const Stack<T>& stack, Index example, PassScratch<T>& scratch, StoredMaps& maps) {
  for (Index view = 0; maps.lacks(example) && view < stack.n_views(); ++view) {
    stack.pool_first(scratch.traces[view], scratch);
    maps.store(example, view, scratch.convolutions.values.data());
  }
}

template <class T>
Predictor<T> add_convolutions(Stack<T> stack, CheckedHead linear, StoredMaps& maps, const Examples& examples,
                              std::uint64_t seed, Job& job) {
  complete(maps, stack, examples, job);
  const Index n_held = std::min(count_held(maps.size()), linear.held_scores.rows);
  const Convolutions<float> trained =
      train_convolutions(maps, examples.targets(maps.first(), maps.size() - n_held), linear.head, seed, job);
  const Matrix<double> outputs = outputs_for(trained, maps, examples.size() - n_held, n_held, job);
  const Blend blend = choose_blend(linear, outputs, examples.targets(0, examples.size()));
  if (blend.share == 0) return {std::move(stack), std::move(linear.head)};

  std::vector<Matrix<T>> kernels;
  for (const Matrix<float>& kernel : trained.kernels()) {
    std::copy(kernel.values.begin(), kernel.values.end(),
              kernels.emplace_back(kernel.rows, kernel.cols).values.begin());
  }
  stack.convolutions = std::make_shared<const Convolutions<T>>(stack.first_map(), std::move(kernels));
  append_outputs(linear.head, outputs, blend);
  return {std::move(stack), std::move(linear.head), examples.fingerprint(job)};
}

#define FEWATOMS_INSTANTIATE(T)                                                                              \
  template std::optional<StoredMaps> reserve_maps(const Stack<T>&, Index, const DeepOptions&);               \
  template void store_maps(const Stack<T>&, Index, PassScratch<T>&, StoredMaps&);                            \
  template Predictor<T> add_convolutions(Stack<T>, CheckedHead, StoredMaps&, const Examples&, std::uint64_t, \
                                         Job&);
FEWATOMS_INSTANTIATE(float)
FEWATOMS_INSTANTIATE(double)
#undef FEWATOMS_INSTANTIATE

}  // namespace fewatoms::detail::deep
