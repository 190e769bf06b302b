#include <doctest/doctest.h>

#include <cmath>
#include <cstdint>
#include <stdexcept>
#include <utility>
#include <vector>

#include "fewatoms/denoise.hpp"
#include "fewatoms/dictionary_learning.hpp"
#include "fewatoms/inpaint.hpp"
#include "fewatoms/patches.hpp"
#include "fewatoms/whitening.hpp"
#include "runtime/random.hpp"

namespace fewatoms {
namespace {

constexpr Index kSide = 70;

Matrix<float> stripes(double sigma) {
  detail::Random random;
  Matrix<float> image(kSide, kSide);
  for (Index y = 0; y < kSide; ++y) {
    for (Index x = 0; x < kSide; ++x) {
      image(y, x) = static_cast<float>(128 + 60 * std::sin(static_cast<double>(2 * x + y) / 4) +
                                       sigma * random.normal());
    }
  }
  return image;
}

TEST_CASE("patches are cut, whitened, learned from and rebuilt") {
  const Matrix<float> image = stripes(5);
  const Samples images(image.values.data(), 1, kSide * kSide);
  const PatchGrid grid{{kSide, 5, 2, true}, {kSide, 3, 2, true}, 1};
  Matrix<float> patches(grid.n_patches(), grid.patch_size());
  extract_patches(images, grid, patches.view());
  Matrix<float> rebuilt(1, grid.image_size());
  rebuild_images(patches, grid, rebuilt.view());
  CHECK(rebuilt.values == image.values);

  Whitener<float> whitener({WhiteningMethod::kPca, 9, 0.1, 0.5});
  whitener.fit(patches);
  Matrix<float> white(patches.rows, 9);
  Whitener<float>::from_state(whitener.state()).whitening().transform(patches, white.view());

  for (const LearningMethod method : {LearningMethod::kOnline, LearningMethod::kKsvd}) {
    LearnerOptions options;
    options.n_atoms = 50;
    options.coder = LassoOptions{0.2, 0, false};
    options.method = method;
    options.n_epochs = 3;
    DictionaryLearner<float> learner(options);
    learner.fit(white);
    CHECK(learner.objective(white) < learner.history().objective.front());
    auto reloaded = DictionaryLearner<float>::from_state(learner.state());
    learner.partial_fit(white);
    reloaded.partial_fit(white);
    CHECK(reloaded.dictionary().values == learner.dictionary().values);
    CHECK(learner.top_samples(white, 2).rows.rows == 50);
  }
}

TEST_CASE("training in steps stops where fit does") {
  const Matrix<float> rows = stripes(5);
  LearnerOptions options;
  options.n_atoms = 5;
  options.tol = 0.05;
  DictionaryLearner<float> whole(options);
  whole.fit(rows);
  REQUIRE(whole.converged());

  DictionaryLearner<float> stepped(options);
  stepped.start(rows);
  StoppingRecord record;
  while (stepped.n_batches() < options.n_epochs && !stepped.check_convergence(rows, rows.rows, record)) {
    stepped.update(stepped.statistics(rows), rows.rows);
  }
  CHECK(stepped.converged());
  CHECK(stepped.n_rows_seen() == whole.n_rows_seen());
  CHECK_THROWS_AS(stepped.check_convergence(Matrix<float>(2, 2), 1, record), std::invalid_argument);
}

TEST_CASE("hidden values and rows without weight teach nothing") {
  Matrix<float> rows = stripes(5);
  Matrix<float> known(kSide, kSide);
  for (Index i = 0; i < kSide * kSide; ++i) known.values[i] = i % 3 == 0 ? 0 : 1;
  std::vector<double> weights(kSide, 2);
  weights[1] = 0;
  LearnerOptions options;
  options.n_atoms = 50;
  options.n_epochs = 2;
  DictionaryLearner<float> first(options);
  first.fit({rows, Samples(known), weights.data()});
  rows(0, 0) = NAN;
  rows(1, 1) = 1e6;
  DictionaryLearner<float> second(options);
  second.fit({rows, Samples(known), weights.data()});
  CHECK(first.dictionary().values == second.dictionary().values);
  weights[1] = -1;
  CHECK_THROWS_AS(second.fit({rows, Samples(known), weights.data()}), std::invalid_argument);
}

TEST_CASE("an image is denoised") {
  const Matrix<float> clean = stripes(0);
  Matrix<std::uint8_t> result(kSide, kSide);
  CHECK(denoise(stripes(15), 1, {}, result.view()) == doctest::Approx(15).epsilon(0.1));
  double squares = 0;
  for (Index i = 0; i < kSide * kSide; ++i)
    squares += std::pow(result.values[i] - double{clean.values[i]}, 2);
  CHECK(std::sqrt(squares / (kSide * kSide)) < 6);
}

TEST_CASE("faint noise leaves images of any shape in place") {
  const Matrix<float> whole = stripes(15);
  for (const Index channels : {1, 3}) {
    for (const auto& [height, width] : {std::pair<Index, Index>{1, 23}, {70, 1}, {5, 7}, {41, 19}}) {
      const MatrixView<const float> image =
          whole.view().middle_rows(0, height).middle_cols(0, width * channels);
      Matrix<double> result(image.rows, image.cols);
      denoise(image, channels, {0.01, {}, 3, true}, result.view());
      CHECK(result(height - 1, image.cols - 1) ==
            doctest::Approx(image(height - 1, image.cols - 1)).epsilon(0.01));
    }
  }
}

TEST_CASE("signals, images and volumes are denoised, inpainted and cut into patches") {
  const Matrix<float> clean = stripes(0);
  const Matrix<float> noisy = stripes(15);
  Matrix<std::uint8_t> known(kSide, kSide);
  detail::Random random;
  for (Index i = 0; i < kSide * kSide; ++i)
    known.values[i] = random.normal() > 0 && (i < 300 || i > 320) ? 1 : 0;
  for (const auto& [rows, slices] : {std::pair<Index, Index>{1, 1}, {20, 1}, {20, 4}}) {
    const Index cols = 20 * kSide / rows;
    const auto part = [rows = rows, cols](const auto& matrix) {
      return Samples(matrix.values.data(), rows, cols);
    };
    Matrix<float> result(rows, cols);
    const auto error = [&] {
      double squares = 0;
      for (Index i = 0; i < 20 * kSide; ++i) squares += std::pow(result.values[i] - clean.values[i], 2);
      return std::sqrt(squares / (20 * kSide));
    };
    denoise(part(noisy), {1, slices}, {15, {}, 2, true}, result.view());
    CHECK(error() < 9);
    inpaint(part(clean), {1, slices}, part(known), result.view());
    CHECK(error() < 12);
  }
  const VolumeGrid grid({{7, 3, 2, true}, {kSide, 9, 8, true}, 1}, {10, 4, 3, true});
  Matrix<float> patches(grid.n_patches(), grid.patch_size());
  extract_patches(Samples(noisy.values.data(), 1, kSide * kSide), grid, patches.view());
  Matrix<float> rebuilt(1, grid.image_size());
  rebuild_images(patches, grid, rebuilt.view());
  CHECK(rebuilt.values == noisy.values);
}

TEST_CASE("learning refuses bad input") {
  using Refusal = std::invalid_argument;
  const Matrix<float> image = stripes(1);
  Matrix<float> wrong(2, 2);
  DictionaryLearner<double> learner;
  CHECK_THROWS_AS(learner.dictionary(), Refusal);
  CHECK_THROWS_AS(learner.fit(wrong), Refusal);
  CHECK_FALSE(learner.is_started());
  learner.start(image);
  CHECK_THROWS_AS(learner.update({}), Refusal);
  State state = learner.state();
  state.put_matrix("code_products", Matrix<double>(2, 2));
  CHECK_THROWS_AS(DictionaryLearner<double>::from_state(state), Refusal);
  CHECK_THROWS_AS(Whitener<float>().whitening(), Refusal);
  CHECK_THROWS_AS(extract_patches(image, {{kSide, 3, 1, false}, {}, 1}, wrong.view()), Refusal);
  CHECK_THROWS_AS(denoise(image, 1, {}, wrong.view()), Refusal);
  CHECK_THROWS_AS(estimate_noise(image, 3), Refusal);
}

}  // namespace
}  // namespace fewatoms
