// The first head of a pretrained stack, and whether it should mirror.
#include <algorithm>

#include "networks/deep/training.hpp"
#include "runtime/check.hpp"
#include "runtime/machine.hpp"
#include "runtime/random.hpp"

namespace fewatoms::detail::deep {
namespace {

// The examples of one checkpoint, and of the trial of mirroring.
constexpr Index kChunk = 4000;

// The features of a chunk of examples from `first` on.
template <class T>
void fill_chunk(const Stack<T>& stack, const Examples& examples, Index first, const View& view,
                MatrixView<float> features, const Checkpoints& checkpoints, Job& job) {
  const std::string name = join(view.mirrored ? "mirrored" : "features", first);
  if (const std::optional<State> saved = recall(checkpoints, name)) {
    const Tensor& values = saved->tensor("values", ElementType::kFloat32, {features.rows, features.cols});
    std::memcpy(features.data, values.bytes.data(), values.bytes.size());
    job.advance(features.rows);
    return;
  }
  compute_features(stack, examples.X, &examples.rows[first], view, features, job);
  if (checkpoints.save) {
    State state;
    state.put("values", features.data, {features.rows, features.cols});
    checkpoints.save(name, std::move(state));
  }
}

// Fills `features`, those of the first examples, with or without mirroring: whichever validates better.
template <class T>
bool mirroring_pays(const Stack<T>& plain, const Examples& examples, std::optional<double> ridge,
                    MatrixView<float> features, const Checkpoints& checkpoints, Job& job) {
  Buffer<float> buffer;
  const MatrixView<float> averages = reserve_features(buffer, features.rows, features.cols);
  job.begin("trying mirror images", 2 * features.rows);
  fill_chunk(plain, examples, 0, {false}, features, checkpoints, job);
  fill_chunk(plain, examples, 0, {true}, averages, checkpoints, job);
  const Index size = features.rows * features.cols;
  for (Index i = 0; i < size; ++i) averages.data[i] = (features.data[i] + averages.data[i]) / 2;

  const auto error = [&](MatrixView<const float> candidate) {
    return try_head(candidate, examples.targets(0, candidate.rows), examples.outputs.are_classes, ridge, job)
        .score.squared_error;
  };
  constexpr double kMargin = 0.995;  // Mirroring doubles the work, so a tie goes against it.
  const bool pays = error(averages) < kMargin * error(features);
  if (pays) std::copy_n(averages.data, size, features.data);
  return pays;
}

}  // namespace

Examples::Examples(const Samples& X, const Targets& targets, std::uint64_t seed)
    : X(X), rows(Random{seed}.permutation(X.rows)), outputs(read_outputs(targets, rows)) {}

MatrixView<float> reserve_features(Buffer<float>& buffer, Index count, Index n_features) {
  require_memory(static_cast<double>(count) * static_cast<double>(n_features) * sizeof(float),
                 "the features of X");
  return view_in(buffer, count, n_features);
}

template <class T>
void compute_features(const Stack<T>& stack, const Samples& X, const Index* rows, const View& view,
                      MatrixView<float> features, Job& job) {
  stack.for_each_features(X, rows, features.rows, view, job, [&](Index i, const T* values) {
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
  if (!options.mirror && stack.input.width > 1) {
    first = std::min(kChunk, count);
    stack.mirror =
        mirroring_pays(stack, examples, options.ridge, features.middle_rows(0, first), checkpoints, job);
  }
  job.begin("coding", count - first);
  for (; first < count; first += kChunk) {
    fill_chunk(stack, examples, first, {}, features.middle_rows(first, std::min(kChunk, count - first)),
               checkpoints, job);
  }
  const MatrixView<const double> targets = examples.targets(0, count);
  const Head tried = try_head(features, targets, examples.outputs.are_classes, options.ridge, job).head;
  Head head = fit_head(features, targets, tried.has_classes, tried.ridge, job);
  if (head.has_classes) head.sharpness = tried.sharpness;
  return {std::move(stack), std::move(head)};
}

#define FEWATOMS_INSTANTIATE(T)                                                              \
  template void compute_features(const Stack<T>&, const Samples&, const Index*, const View&, \
                                 MatrixView<float>, Job&);                                   \
  template Predictor<T> add_head(Stack<T>, const Examples&, const DeepOptions&, const Checkpoints&, Job&);
FEWATOMS_INSTANTIATE(float)
FEWATOMS_INSTANTIATE(double)
#undef FEWATOMS_INSTANTIATE

}  // namespace fewatoms::detail::deep
