// predict MODEL PIXELS: prints a label for each image, using a classifier that was saved from Python.
// PIXELS holds one byte per value, image after image, as NumPy's tofile writes a uint8 array.
#include <algorithm>
#include <fstream>
#include <iostream>
#include <iterator>
#include <stdexcept>

#include "fewatoms/deep.hpp"
#include "fewatoms/local_network.hpp"
#include "fewatoms/model_file.hpp"

namespace fa = fewatoms;

namespace {

fa::Samples as_rows(const std::vector<std::uint8_t>& pixels, fa::Index width) {
  const auto size = static_cast<fa::Index>(pixels.size());
  if (size % width != 0) throw std::invalid_argument("the pixels are not whole images of the model's size");
  return {pixels.data(), size / width, width};
}

template <class T>
std::vector<std::int32_t> classify(const fa::State& state, const std::vector<std::uint8_t>& pixels) {
  if (state.text("model") != "DeepSparseNetwork") {
    // This opens a bidirectional network with a local layer or without.
    const auto network = fa::LocalNetwork<T>::from_state(state);
    return network.predict(as_rows(pixels, network.n_features()));
  }
  const auto network = fa::DeepSparseNetwork<T>::from_state(state);
  const fa::Matrix<T> scores = network.scores(as_rows(pixels, network.options().input.size()));
  std::vector<std::int32_t> classes(scores.rows);
  for (fa::Index i = 0; i < scores.rows; ++i) {
    classes[i] =
        static_cast<std::int32_t>(std::max_element(scores.row(i), scores.row(i + 1)) - scores.row(i));
  }
  return classes;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: predict MODEL PIXELS");
  std::ifstream file(argv[2], std::ios::binary);
  if (!file) throw std::invalid_argument(std::string("cannot open ") + argv[2]);
  const std::vector<std::uint8_t> pixels(std::istreambuf_iterator<char>(file), {});

  // A program that knows its model writes fa::load<fa::LocalNetwork<float>>(path) instead.
  const fa::State state = fa::read_state(argv[1]);
  const std::vector<std::string> labels = fa::class_labels(state);
  const bool single = state.text("precision") == "float32";
  for (const std::int32_t index : single ? classify<float>(state, pixels) : classify<double>(state, pixels)) {
    std::cout << (labels.empty() ? std::to_string(index) : labels.at(index)) << '\n';
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
