// The rule is Muon (Jordan et al., 2024): momentum, with each kernel's step made orthogonal. It needs few
// epochs, and no normalization between the examples of a batch.
#include "networks/deep/convolution_training.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "linalg/decompositions.hpp"
#include "networks/deep/levels.hpp"
#include "networks/deep/shards.hpp"
#include "runtime/machine.hpp"
#include "runtime/random.hpp"

namespace fewatoms::detail::deep {
namespace {

// These were chosen on a validation split of CIFAR-10.
constexpr Index kMaxBatch = 96;
constexpr double kRate = 0.03;
constexpr double kDecay = 0.05;
constexpr float kMomentum = 0.85F;
constexpr double kLabelSmoothing = 0.1;
constexpr double kDroppedAtoms = 0.1;
// Examples that go through the stages together: enough for efficient products, and few enough for the cache.
constexpr Index kGroup = 3;

// A large set needs fewer.
Index count_epochs(Index n_examples) { return std::clamp<Index>(600'000 / n_examples, 8, 16); }

// A small set takes small batches, or it would have too few steps.
Index size_batch(Index n_examples) { return std::min(ceil_div(n_examples, 6), kMaxBatch); }

// What gives each channel a mean of 0 and a deviation of about 1, without blowing up the rare ones.
struct Standard {
  Standard(const StoredMaps& maps, Index count) : means(maps.shape().channels), gains(means.size()) {
    const Index n_cells = maps.shape().height * maps.shape().width;
    const Index total = std::min<Index>(count, 1000) * n_cells;
    ColumnMoments moments(maps.shape().channels);
    for (Index i = 0; i < total; ++i) {
      maps.load(maps.first() + i / n_cells, 0, i % n_cells, means.data());
      moments.add({means.begin(), means.end()});
    }
    const ColumnScale scale = moments.scale();
    std::vector<double> variances = scale.gains;
    for (double& value : variances) value = value > 0 ? 1 / (value * value) : 0;
    const double floor = 0.1 * std::accumulate(variances.begin(), variances.end(), 0.0) /
                         static_cast<double>(variances.size());
    for (std::size_t c = 0; c < means.size(); ++c) {
      means[c] = static_cast<float>(scale.offsets[c]);
      gains[c] = floor > 0 ? static_cast<float>(1 / std::sqrt(variances[c] + floor)) : 0;
    }
  }

  // Makes a first kernel read the maps as they are.
  void fold_into(Matrix<float>& kernel) const {
    for (Index c = 0; c + 1 < kernel.rows; ++c) {
      for (Index k = 0; k < kernel.cols; ++k) {
        kernel(c, k) *= gains[c];
        kernel(kernel.rows - 1, k) -= means[c] * kernel(c, k);
      }
    }
  }

  std::vector<float> means;
  std::vector<float> gains;
};

// Writes a standardized map into `map`, which holds zeros. It is moved by up to one cell, and loses some
// atoms and a patch, so that the network cannot learn it by heart.
void show(const StoredMaps& maps, const Standard& standard, Index example, Index view, Random& random,
          float* map) {
  const auto [height, width, channels] = maps.shape();
  const auto draw_shift = [&](Index size) { return size > 3 ? random.below(3) - 1 : 0; };
  const Index down = draw_shift(height);
  const Index right = draw_shift(width);
  const Extent patch{std::max<Index>(height / 3, 1), width / 3};
  const Index top = random.below(height) - patch.height / 2;
  const Index left = random.below(width) - patch.width / 2;
  std::vector<float> gains = standard.gains;
  for (float& gain : gains)
    gain *= random.uniform() < kDroppedAtoms ? 0 : static_cast<float>(1 / (1 - kDroppedAtoms));
  for (Index y = std::max<Index>(down, 0); y < height + std::min<Index>(down, 0); ++y) {
    for (Index x = std::max<Index>(right, 0); x < width + std::min<Index>(right, 0); ++x) {
      if (y >= top && y < top + patch.height && x >= left && x < left + patch.width) continue;
      float* cell = map + (y * width + x) * channels;
      maps.load(example, view, (y - down) * width + x - right, cell);
      for (std::size_t c = 0; c < gains.size(); ++c) cell[c] = (cell[c] - standard.means[c]) * gains[c];
    }
  }
}

// As many examples as there are, in random order, and each about as often as its weight says.
std::vector<Index> draw_epoch(const WeightedRows& targets, Random& random) {
  const double step = targets.total_weight() / static_cast<double>(targets.rows);
  std::vector<Index> drawn(targets.rows);
  Index example = 0;
  double ahead = targets.weights[0] - step * random.uniform();
  for (const Index place : random.permutation(targets.rows)) {
    while (ahead <= 0 && example + 1 < targets.rows) ahead += targets.weights[++example];
    drawn[place] = example;
    ahead -= step;
  }
  return drawn;
}

// Brings all singular values of `step` near 1, by a few Newton-Schulz iterations.
void orthogonalize(Matrix<float>& step, Job& job) {
  const double squares = std::inner_product(step.values.begin(), step.values.end(), step.values.begin(), 0.0);
  if (!(squares > 0)) return;
  for (float& value : step.values) value = static_cast<float>(value / std::sqrt(squares));
  const bool is_tall = step.rows >= step.cols;
  for (int iteration = 0; iteration < 4; ++iteration) {
    const Matrix<float> gram = gram_of<float>(is_tall ? transposed(step.view()) : step.view(), job);
    Matrix<float> factor = gram_of<float>(gram.view(), job);
    for (std::size_t i = 0; i < gram.values.size(); ++i)
      factor.values[i] = 2.0315F * factor.values[i] - 4.775F * gram.values[i];
    for (Index i = 0; i < factor.rows; ++i) factor(i, i) += 3.4445F;
    step = is_tall ? product<float>(step.view(), factor.view(), job)
                   : product<float>(factor.view(), step.view(), job);
  }
}

std::vector<Matrix<float>> first_kernels(const MapShape& map, Index n_outputs, Random& random) {
  std::vector<Matrix<float>> kernels;
  for (const Stage& stage : plan_stages(map, n_outputs)) {
    Matrix<float>& kernel = kernels.emplace_back(stage.window_size() + 1, stage.output.channels);
    const double deviation = std::sqrt(0.5 / static_cast<double>(stage.window_size()));
    std::generate_n(kernel.values.begin(), stage.window_size() * kernel.cols,
                    [&] { return static_cast<float>(deviation * random.normal()); });
  }
  return kernels;
}

// To show a rare class as often as its weight says would only teach its few examples by heart. So each class
// is shown as often as it occurs, and its logit is moved to make up for that (Menon et al., 2021).
struct Loss {
  Loss(const WeightedRows& given, const Head& head)
      : head(head), weights(given.weights, given.weights + given.rows), targets(given, weights.data()) {
    if (!head.has_classes) return;
    const std::vector<double> wanted = given.means();
    const std::vector<double> ones(given.rows, 1);
    shares = WeightedRows(given, ones.data()).means();
    offsets.resize(given.cols);
    for (Index i = 0; i < given.rows; ++i) {
      const Index label = std::max_element(given.row(i), given.row(i) + given.cols) - given.row(i);
      // A share is found to within rounding of 1.
      const double ratio = shares[label] / std::max(wanted[label], 1e-12);
      weights[i] *= ratio;
      offsets[label] = std::log(ratio);
    }
  }

  // Replaces the outputs for `example` by the loss's derivative by them.
  void differentiate(Index example, float* outputs) const {
    const double* target = targets.row(example);
    if (!head.has_classes) {
      for (Index c = 0; c < targets.cols; ++c)
        outputs[c] -= static_cast<float>(target[c] / head.spread[c] - head.bias[c]);
      return;
    }
    std::vector<double> odds(targets.cols);
    for (Index c = 0; c < targets.cols; ++c) odds[c] = (outputs[c] + offsets[c]) / head.sharpness;
    head.to_probabilities(odds.data());
    for (Index c = 0; c < targets.cols; ++c)
      outputs[c] =
          static_cast<float>(odds[c] - (1 - kLabelSmoothing) * target[c] - kLabelSmoothing * shares[c]);
  }

  const Head& head;
  std::vector<double> weights;
  WeightedRows targets;  // With the weights by which they are drawn.
  std::vector<double> shares;
  std::vector<double> offsets;
};

void descend(std::vector<Matrix<float>>& kernels, const float* gradient, float* momentum, double rate,
             Job& job) {
  std::vector<Index> starts{0};
  for (const Matrix<float>& kernel : kernels) starts.push_back(starts.back() + kernel.rows * kernel.cols);
  // The products are too small to share, so each thread takes whole kernels, the large last ones first.
  const auto count = static_cast<Index>(kernels.size());
  job.parallel_for(count, 1e3 * static_cast<double>(starts.back()), [&](Index task, int /*worker*/) {
    Matrix<float>& kernel = kernels[count - 1 - task];
    Matrix<float> step(kernel.rows, kernel.cols);
    Index at = starts[count - 1 - task];
    for (float& value : step.values) {
      momentum[at] = kMomentum * momentum[at] + gradient[at];
      value = kMomentum * momentum[at] + gradient[at];
      ++at;
    }
    orthogonalize(step, job);
    for (std::size_t i = 0; i < step.values.size(); ++i)
      kernel.values[i] -= static_cast<float>(rate * (step.values[i] + kDecay * kernel.values[i]));
  });
}

}  // namespace

StoredMaps::StoredMaps(const MapShape& shape, Index first, Index count, Index n_views)
    : shape_(shape), first_(first), n_views_(n_views), steps_(count * n_views, -1) {
  require_memory(static_cast<double>(steps_.size()) * static_cast<double>(shape.size()), "the maps of X");
  bytes_.reserve(count * n_views * shape.size());
}

void StoredMaps::load(Index example, Index view, Index cell, float* values) const {
  const Index slot = slot_of(example, view);
  const std::int8_t* bytes = &bytes_[slot * shape_.size() + cell * shape_.channels];
  std::transform(bytes, bytes + shape_.channels, values,
                 [step = steps_[slot]](std::int8_t level) { return step * static_cast<float>(level); });
}

Convolutions<float> train_convolutions(const StoredMaps& maps, const WeightedRows& targets, const Head& head,
                                       std::uint64_t seed, Job& job) {
  Random random{seed};
  const Standard standard(maps, targets.rows);
  const Loss loss(targets, head);
  std::vector<Matrix<float>> kernels = first_kernels(maps.shape(), targets.cols, random);
  std::vector<float> momentum;
  std::vector<ConvolutionScratch<float>> scratches(job.threads());
  ShardedSum<float> sum;
  const Index n_epochs = count_epochs(targets.rows);
  const Index batch = size_batch(targets.rows);
  const auto n_steps = static_cast<double>(n_epochs * ceil_div(targets.rows, batch));
  double step = 0;
  job.begin("training the convolutions", n_epochs * (targets.rows / batch * ceil_div(batch, kGroup) +
                                                     ceil_div(targets.rows % batch, kGroup)));
  for (Index epoch = 0; epoch < n_epochs; ++epoch) {
    const std::vector<Index> order = draw_epoch(loss.targets, random);
    for (Index first = 0; first < targets.rows; first += batch) {
      const Index size = std::min(batch, targets.rows - first);
      const Convolutions<float> network(maps.shape(), kernels);
      const std::uint64_t batch_seed = random.next();
      const auto add_group = [&](Index group, int worker, float* gradient) {
        const Index* examples = &order[first + group * kGroup];
        const Index count = std::min(kGroup, size - group * kGroup);
        Random own{Random{batch_seed + static_cast<std::uint64_t>(group)}.next()};
        ConvolutionScratch<float>& scratch = scratches[worker];
        scratch.values.assign(count * maps.shape().size(), 0);
        for (Index i = 0; i < count; ++i) {
          // The views take turns, so that two epochs show both.
          show(maps, standard, maps.first() + examples[i], (examples[i] + epoch) % maps.n_views(), own,
               &scratch.values[i * maps.shape().size()]);
        }
        network.apply(scratch);
        for (Index i = 0; i < count; ++i) loss.differentiate(examples[i], &scratch.values[i * targets.cols]);
        network.differentiate(scratch, gradient);
      };
      const float* gradient = sum(ceil_div(size, kGroup), network.n_weights(),
                                  3 * network.flops() * static_cast<double>(size), job, add_group);
      momentum.resize(network.n_weights());
      constexpr double kWarmUp = 0.05;
      const double pace = std::min((step + 1) / (kWarmUp * n_steps), 1 - step / n_steps);
      descend(kernels, gradient, momentum.data(), kRate * pace, job);
      step += 1;
    }
  }
  standard.fold_into(kernels[0]);
  return {maps.shape(), std::move(kernels)};
}

Matrix<double> outputs_for(const Convolutions<float>& network, const StoredMaps& maps, Index first,
                           Index count, Job& job) {
  const auto [height, width, channels] = maps.shape();
  const Index n_cells = height * width;
  Matrix<double> outputs(count, network.n_outputs());
  std::vector<ConvolutionScratch<float>> scratches(job.threads());
  job.parallel_for(count, network.flops() * static_cast<double>(count), [&](Index i, int worker) {
    std::vector<float>& values = scratches[worker].values;
    values.resize(maps.n_views() * maps.shape().size());
    for (Index cell = 0; cell < maps.n_views() * n_cells; ++cell)
      maps.load(first + i, cell / n_cells, cell % n_cells, &values[cell * maps.shape().channels]);
    network.apply(scratches[worker]);
    for (Index j = 0; j < maps.n_views() * outputs.cols; ++j)
      outputs(i, j % outputs.cols) += values[j] / static_cast<double>(maps.n_views());
  });
  return outputs;
}

}  // namespace fewatoms::detail::deep
