#include <doctest/doctest.h>

#include <cmath>
#include <map>
#include <stdexcept>

#include "fewatoms/deep.hpp"
#include "runtime/random.hpp"

namespace fewatoms {
namespace {

using Deep = DeepSparseNetwork<float>;

// Noisy stripes that run across (class 0) or down (class 1).
struct StripedImages {
  static constexpr Index kCount = 40;
  Matrix<float> images{kCount, 90};
  Matrix<int> labels{kCount, 1};
  DeepOptions options;

  StripedImages() {
    detail::Random random{1};
    for (Index i = 0; i < kCount; ++i) {
      labels(i, 0) = static_cast<int>(i % 2);
      const double phase = 6 * random.uniform();
      for (Index j = 0; j < images.cols; ++j) {
        const Index along = i % 2 == 0 ? j / 10 : j % 10;
        images(i, j) = static_cast<float>(std::sin(static_cast<double>(along) + phase) + random.normal() / 4);
      }
    }
    options.input = {9, 10, 1};
    options.layers.resize(2);
    for (LayerOptions& layer : options.layers) {
      layer.window = {3, 2};
      layer.pool = {2, 2};
      layer.n_atoms = 11;
      layer.contrast_floor = 0.1;
      layer.whitening = WhiteningOptions{};
      layer.n_windows = 200;
    }
    options.layers[0].pooling = Pooling::kBilinear;
    options.layers[0].sqrt = true;
    options.layers[0].readout = Extent{2, 2};
  }

  Targets targets() const { return {labels, 2}; }
};

TEST_CASE_FIXTURE(StripedImages,
                  "a deep network learns, is fine-tuned by either rule, and survives its state") {
  const Deep fitted = Deep::fit(images, targets(), options);
  for (const FinetuneRule rule : {FinetuneRule::kGradient, FinetuneRule::kPutback}) {
    FinetuneOptions tuning;
    tuning.rule = rule;
    tuning.n_epochs = 2;
    const Deep tuned = fitted.finetuned(images, targets(), tuning);
    CHECK(tuned.history().validation_loss.size() == 3);
    const Matrix<float> probabilities = Deep::from_state(tuned.state()).probabilities(images);
    CHECK(probabilities.values == tuned.probabilities(images).values);
    for (Index i = 0; i < kCount; ++i) CHECK(probabilities(i, labels(i, 0)) > 0.5);
  }
}

TEST_CASE_FIXTURE(StripedImages, "convolutions join the head, and survive its state") {
  options.convolutions = true;
  options.mirror = true;
  options.ridge = 1e12;  // Leaves the linear head nothing to say.
  const Deep network = Deep::from_state(Deep::fit(images, targets(), options).state());
  CHECK(network.kernels().size() == 5);
  CHECK(network.head().weights.rows == network.transform(images).cols);
  const Matrix<float> probabilities = network.probabilities(images);
  for (Index i = 0; i < kCount; ++i) CHECK(probabilities(i, labels(i, 0)) > 0.5);
  CHECK(std::isfinite(network.gradient(images, targets()).dictionaries[0](0, 0)));
}

TEST_CASE_FIXTURE(StripedImages, "a deep network resumes from its checkpoints") {
  std::map<std::string, State> store;
  const Checkpoints checkpoints{
      [&](const std::string& name, State state) { CHECK(store.emplace(name, std::move(state)).second); },
      [&](const std::string& name) {
        return store.count(name) > 0 ? std::optional(store[name]) : std::nullopt;
      }};
  const Deep first = Deep::fit(images, targets(), options, checkpoints);
  CHECK(store.size() == 4);
  CHECK(Deep::fit(images, targets(), options, checkpoints).scores(images).values ==
        first.scores(images).values);
}

TEST_CASE("the default network reads weighted series of unequal length") {
  constexpr Index kCount = 24;
  std::vector<float> steps;
  std::vector<Index> starts{0};
  Matrix<int> labels(kCount, 1);
  for (Index i = 0; i < kCount; ++i) {
    labels(i, 0) = static_cast<int>(i % 2);
    const double pitch = i % 2 == 0 ? 0.4 : 1.1;
    for (Index t = 0; t < 5 + 3 * i; ++t)
      steps.push_back(static_cast<float>(std::sin(pitch * static_cast<double>(t + i))));
    starts.push_back(static_cast<Index>(steps.size()));
  }
  Inputs series(Samples(steps.data(), starts.back(), 1), starts);
  DeepOptions options;
  options.input = {1, 40, 1};
  const Deep network = Deep::fit(series, {labels, 2, std::vector<double>(kCount, 0.5)}, options);
  const Matrix<float> probabilities = Deep::from_state(network.state()).probabilities(series);
  for (Index i = 0; i < kCount; ++i) CHECK(probabilities(i, labels(i, 0)) > 0.5);
  series.starts.back() += 1;
  CHECK_THROWS_WITH_AS(network.scores(series), doctest::Contains("starts"), std::invalid_argument);
}

TEST_CASE_FIXTURE(StripedImages, "a deep network refuses bad input") {
  const Deep headless = Deep::pretrain(images, options);
  CHECK(headless.transform(images).cols == headless.n_features());
  CHECK_THROWS_WITH_AS(headless.scores(images), doctest::Contains("no head"), std::invalid_argument);
  CHECK_THROWS_WITH_AS(headless.dictionary(2), doctest::Contains("layer"), std::invalid_argument);
  CHECK_THROWS_AS(headless.transform(labels), std::invalid_argument);
  labels(3, 0) = 2;
  CHECK_THROWS_WITH_AS(Deep::fit(images, targets(), options), doctest::Contains("classes from 0 to 1"),
                       std::invalid_argument);
  options.layers[1].window.height = 5;
  CHECK_THROWS_WITH_AS(Deep::pretrain(images, options), doctest::Contains("layers[1]"),
                       std::invalid_argument);
}

}  // namespace
}  // namespace fewatoms
