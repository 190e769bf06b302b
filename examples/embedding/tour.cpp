// Learns a dictionary, codes with it, trains both networks, and saves and loads one, all without Python.
#include <iostream>
#include <random>

#include "fewatoms/bidirectional.hpp"
#include "fewatoms/deep.hpp"
#include "fewatoms/dictionary_learning.hpp"
#include "fewatoms/model_file.hpp"

namespace fa = fewatoms;

namespace {

constexpr fa::Index kSide = 8;

// Noisy images with one bright line: across in class 0, and down in class 1.
struct Lines {
  fa::Matrix<float> images;
  std::vector<std::int32_t> classes;

  Lines(fa::Index count, unsigned seed) : images(count, kSide * kSide), classes(count) {
    std::mt19937 random(seed);
    std::normal_distribution<float> noise(0, 0.05F);
    for (float& value : images.values) value = noise(random);
    for (fa::Index i = 0; i < count; ++i) {
      classes[i] = static_cast<std::int32_t>(i % 2);
      const auto line = static_cast<fa::Index>(random() % kSide);
      for (fa::Index j = 0; j < kSide; ++j) images(i, i % 2 == 0 ? line * kSide + j : j * kSide + line) += 1;
    }
  }

  double accuracy(const fa::Matrix<float>& scores) const {
    double right = 0;
    for (fa::Index i = 0; i < scores.rows; ++i) right += (scores(i, 1) > scores(i, 0)) == (classes[i] == 1);
    return right / static_cast<double>(scores.rows);
  }
};

}  // namespace

int main() {
  const Lines train(200, 1);
  const Lines test(50, 2);
  std::cout << "SIMD level: " << fa::configuration().simd << '\n';

  fa::OmpOptions one_atom;
  one_atom.n_nonzero = 1;
  fa::LearnerOptions learning;
  learning.n_atoms = 2 * kSide;
  learning.coder = one_atom;
  fa::DictionaryLearner<float> learner(learning);
  learner.fit(train.images);
  const fa::SparseCodes<float> codes = fa::omp<float>(test.images, learner.dictionary(), one_atom);
  std::cout << "the first test image is " << codes.values[0] << " times atom " << codes.atoms[0] << '\n';

  fa::BidirectionalOptions cells;
  cells.grids = {{8, 8}};
  const fa::Labels labels{train.classes.data(), train.images.rows, 2};
  fa::save(fa::BidirectionalNetwork<float>::fit(train.images, labels, cells), "lines.safetensors");
  const auto network = fa::load<fa::BidirectionalNetwork<float>>("lines.safetensors");
  const double bidirectional = test.accuracy(network.predict_proba(test.images));

  fa::LayerOptions layer;
  layer.window = {3, 3};
  layer.n_atoms = 12;
  layer.pool = {3, 3};
  layer.n_windows = 2000;
  fa::DeepOptions stack;
  stack.input = {kSide, kSide, 1};
  stack.layers = {layer};
  const fa::Targets targets{fa::Samples(train.classes.data(), train.images.rows, 1), 2};
  const double deep =
      test.accuracy(fa::DeepSparseNetwork<float>::fit(train.images, targets, stack).scores(test.images));

  std::cout << "accuracy: bidirectional " << bidirectional << ", deep " << deep << '\n';
  return bidirectional > 0.9 && deep > 0.9 ? 0 : 1;
}
