// The first head of a pretrained stack, and whether it should mirror.
#include <algorithm>
#include <array>
#include <cstring>

#include "networks/deep/training.hpp"
#include "runtime/check.hpp"
#include "runtime/machine.hpp"
#include "runtime/random.hpp"

namespace fewatoms::detail::deep {
namespace {

// The examples of one checkpoint.
constexpr Index kChunk = 4000;
constexpr std::array<double, 5> kEmphases{1.0 / 64, 1.0 / 8, 1, 8, 64};

// The features of a chunk of examples from `first` on, and their maps if those are kept.
template <class T>
void fill_chunk(const Stack<T>& stack, const Examples& examples, Index first, const View& view,
                MatrixView<float> features, StoredMaps* maps, const Checkpoints& checkpoints, Job& job) {
  const std::string name = join(view.mirrored ? "mirrored" : "features", first);
  if (const std::optional<State> saved = recall(checkpoints, name)) {
    const Tensor& values = saved->tensor("values", ElementType::kFloat32, {features.rows, features.cols});
    std::memcpy(features.data, values.bytes.data(), values.bytes.size());
    job.advance(features.rows);
    return;
  }
  stack.for_each_features(examples.X, &examples.rows[first], features.rows, view, job,
                          [&](Index i, const T* values, PassScratch<T>& scratch) {
                            std::copy_n(values, features.cols, features.row(i));
                            if (maps != nullptr) store_maps(stack, first + i, scratch, *maps);
                          });
  if (checkpoints.save) {
    State state;
    state.put("values", features.data, {features.rows, features.cols});
    checkpoints.save(name, std::move(state));
  }
}

// A head with little emphasis on any levels, so that they tip only what the codes leave open.
template <class T>
Head plan_head(const Stack<T>& stack, const Examples& examples) {
  Head plan;
  plan.has_classes = examples.has_classes;
  if (const auto& levels = stack.levels) {
    plan.group_sizes = {levels->n_means(), levels->n_features() - levels->n_means()};
    plan.emphasis.assign(2, kEmphases[0]);
  }
  return plan;
}

// Sets the emphasis on each group of levels by the first examples.
void emphasize_levels(Head& plan, MatrixView<const float> features, const Examples& examples,
                      std::optional<double> ridge, Job& job) {
  if (plan.emphasis.empty()) return;
  const WeightedRows targets = examples.targets(0, std::min<Index>(features.rows, 300));
  const auto surprise = [&] {
    const Trial trial = try_head(features.middle_rows(0, targets.rows), targets, plan, ridge, job);
    return trial.head.surprise(trial.held_scores, {targets, trial.votes.data()});
  };
  double chosen = surprise();
  for (double& emphasis : plan.emphasis) {
    constexpr double kHopeless = 10;
    std::vector<double> surprises{chosen};
    double least = chosen;
    while (surprises.size() < kEmphases.size() && surprises.back() < least + kHopeless) {
      emphasis = kEmphases[surprises.size()];
      least = std::min(least, surprises.emplace_back(surprise()));
    }
    const std::size_t place = expected_place(surprises);
    emphasis = kEmphases[place];
    chosen = surprises[place];
  }
}

// Fills `features`, those of the first examples: with mirroring, if that clearly predicts them better.
template <class T>
bool mirroring_pays(const Stack<T>& plain, const Examples& examples, std::optional<double> ridge,
                    MatrixView<float> features, const Checkpoints& checkpoints, Job& job) {
  Buffer<float> buffer;
  const MatrixView<float> averages = reserve_features(buffer, features.rows, features.cols);
  job.begin("trying mirror images", 2 * features.rows);
  fill_chunk(plain, examples, 0, {false}, features, nullptr, checkpoints, job);
  fill_chunk(plain, examples, 0, {true}, averages, nullptr, checkpoints, job);
  const Index size = features.rows * features.cols;
  for (Index i = 0; i < size; ++i) averages.data[i] = (features.data[i] + averages.data[i]) / 2;

  const auto trial = [&](MatrixView<const float> candidate) {
    return try_head(candidate, examples.targets(0, candidate.rows), plan_head(plain, examples), ridge, job);
  };
  const bool pays = trial(averages).beats(trial(features), 2);
  if (pays) std::copy_n(averages.data, size, features.data);
  return pays;
}

}  // namespace

Examples::Examples(const Inputs& X, const Targets& targets, std::uint64_t seed, Job& job)
    : X(X), has_classes(targets.n_classes > 0) {
  const Matrix<double> given = read_outputs(targets, X.size());
  DistinctRows::operator=(distinct_rows(X, given, targets.weights, seed, job));
  outputs = {static_cast<Index>(rows.size()), given.cols};
  for (Index i = 0; i < size(); ++i) std::copy_n(given.row(rows[i]), given.cols, outputs.row(i));
  mean_weight = this->targets(0, size()).total_weight() / static_cast<double>(size());
}

std::uint64_t Examples::fingerprint(Job& job) const {
  std::uint64_t hash = 0;
  std::vector<double> values;
  for (Index i = 0; i < size(); ++i) {
    read_input(X, rows[i], values);
    values.insert(values.end(), outputs.row(i), outputs.row(i) + outputs.cols);
    for (const double value : values) {
      std::uint64_t bits = 0;
      std::memcpy(&bits, &value, sizeof bits);
      hash = Random{hash ^ bits}.next();
    }
    job.checkpoint();
  }
  return hash;
}

MatrixView<float> reserve_features(Buffer<float>& buffer, Index count, Index n_features) {
  require_memory(static_cast<double>(count) * static_cast<double>(n_features) * sizeof(float),
                 "the features of X");
  return view_in(buffer, count, n_features);
}

template <class T>
void compute_features(const Stack<T>& stack, const Inputs& X, const Index* rows, const View& view,
                      MatrixView<float> features, Job& job) {
  stack.for_each_features(X, rows, features.rows, view, job, [&](Index i, const T* values, PassScratch<T>&) {
    std::copy_n(values, features.cols, features.row(i));
  });
}

template <class T>
Predictor<T> add_head(Stack<T> stack, const Examples& examples, const DeepOptions& options,
                      const Checkpoints& checkpoints, Job& job) {
  const Index count = examples.size();
  Buffer<float> buffer;
  const MatrixView<float> features = reserve_features(buffer, count, stack.n_features());
  Index first = 0;
  if (!options.mirror && stack.input.height > 1 && stack.input.width > 1) {
    first = std::min(kMaxTrialRows, count);
    stack.mirror =
        mirroring_pays(stack, examples, options.ridge, features.middle_rows(0, first), checkpoints, job);
  }
  std::optional<StoredMaps> maps = reserve_maps(stack, count, options);
  job.begin("coding", count - first);
  for (; first < count; first += kChunk) {
    fill_chunk(stack, examples, first, {}, features.middle_rows(first, std::min(kChunk, count - first)),
               maps ? &*maps : nullptr, checkpoints, job);
  }
  Head plan = plan_head(stack, examples);
  emphasize_levels(plan, features, examples, options.ridge, job);
  CheckedHead linear = best_head(features, examples.targets(0, count), plan, options.ridge, job);
  if (!maps) return {std::move(stack), std::move(linear.head)};
  buffer = {};
  return add_convolutions(std::move(stack), std::move(linear), *maps, examples, options.seed, job);
}

#define FEWATOMS_INSTANTIATE(T)                                                             \
  template void compute_features(const Stack<T>&, const Inputs&, const Index*, const View&, \
                                 MatrixView<float>, Job&);                                  \
  template Predictor<T> add_head(Stack<T>, const Examples&, const DeepOptions&, const Checkpoints&, Job&);
FEWATOMS_INSTANTIATE(float)
FEWATOMS_INSTANTIATE(double)
#undef FEWATOMS_INSTANTIATE

}  // namespace fewatoms::detail::deep
