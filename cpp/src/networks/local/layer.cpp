#include "networks/local/layer.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "input/samples.hpp"
#include "linalg/decompositions.hpp"
#include "networks/deep/windows.hpp"
#include "runtime/check.hpp"
#include "runtime/machine.hpp"

namespace fewatoms::detail::local {
namespace {

struct Reduction {
  Index n_components;
  double power;  ///< A component of variance v is scaled by v^(−power): 0.5 would whiten it.
};

Reduction reduction_for(const MapShape& map) {
  return map.channels == 1 ? Reduction{256, 0.2} : Reduction{512, 0.3};
}

// The thumbnail's variance, relative to that of the components.
constexpr double kThumbnailShare = 0.2;

template <class T>
Matrix<T> checked_matrix(Index rows, Index cols, const char* what) {
  require_memory(static_cast<double>(rows) * static_cast<double>(cols) * sizeof(T), what);
  return {rows, cols};
}

// Subtracts the mean row, and returns it.
std::vector<float> center(Matrix<float>& rows) {
  std::vector<double> sums(rows.cols);
  for (Index i = 0; i < rows.rows; ++i) {
    for (Index j = 0; j < rows.cols; ++j) sums[j] += rows(i, j);
  }
  std::vector<float> mean(rows.cols);
  for (Index j = 0; j < rows.cols; ++j)
    mean[j] = static_cast<float>(sums[j] / static_cast<double>(rows.rows));
  for (Index i = 0; i < rows.rows; ++i) {
    for (Index j = 0; j < rows.cols; ++j) rows(i, j) -= mean[j];
  }
  return mean;
}

double sum_of_squares(MatrixView<const float> rows) {
  double sum = 0;
  for (Index i = 0; i < rows.rows; ++i)
    sum += std::inner_product(rows.row(i), rows.row(i) + rows.cols, rows.row(i), 0.0);
  return sum;
}

// The orthonormal cosines of type IV.
Matrix<float> cosine_basis(Index size) {
  constexpr double kPi = 3.141592653589793;
  const auto width = static_cast<double>(size);
  Matrix<float> basis(size, size);
  for (Index k = 0; k < size; ++k) {
    for (Index j = 0; j < size; ++j) {
      const double phase = kPi * static_cast<double>((2 * k + 1) * (2 * j + 1)) / (4 * width);
      basis(k, j) = static_cast<float>(std::sqrt(2 / width) * std::cos(phase));
    }
  }
  return basis;
}

// Whether, along both axes, adjacent pixels of the centered maps differ clearly less than distant ones.
bool look_like_images(const Matrix<float>& maps, const MapShape& shape) {
  constexpr double kClearlyLess = 0.75;
  constexpr Index kEnoughMaps = 256;
  const auto difference = [&](Index step) {
    double sum = 0;
    for (Index i = 0; i < std::min(maps.rows, kEnoughMaps); ++i) {
      for (Index j = step; j < maps.cols; ++j) sum += std::pow(maps(i, j) - maps(i, j - step), 2);
    }
    return sum / static_cast<double>(maps.cols - step);
  };
  const Index down = shape.width * shape.channels;
  const double distant = difference(shape.height / 4 * down + shape.width / 4 * shape.channels);
  return std::max(difference(shape.channels), difference(down)) < kClearlyLess * distant;
}

}  // namespace

MapShape Layer::blocks() const {
  return {filters_.plan().pools, filters_.plan().pools, pixels_.map_shape().channels};
}

template <class Read, class Visit>
void Layer::describe(Index count, Job& job, const Read& read, const Visit& visit) const {
  constexpr Index kBatch = 48;
  struct Scratch {
    Pixels::Scratch pixels;
    FilterMap::Scratch filters;
    Buffer<float> map, descriptions;
  };
  std::vector<Scratch> scratches(job.threads());
  const MapShape& shape = pixels_.map_shape();
  const double flops = filters_.flops() * static_cast<double>(count);
  job.begin("matching windows", count);
  job.parallel_blocks(count, kBatch, flops, [&](Index first, Index size, int worker) {
    Scratch& scratch = scratches[worker];
    float* map = scratch.map.reserve(shape.size());
    const MatrixView<float> descriptions = deep::view_in(scratch.descriptions, size, description_size());
    for (Index i = 0; i < size; ++i) {
      read(first + i, map, scratch.pixels);
      filters_.respond(map, descriptions.row(i), scratch.filters);
      float* means = descriptions.row(i) + filters_.n_responses();
      block_means(map, shape, blocks(), means);
      block_deviations(map, shape, blocks(), means, means + blocks().size());
      job.advance(1);
      job.checkpoint();
    }
    visit(first, descriptions);
  });
}

Matrix<float> Layer::features(const Samples& X, Index start, Index count, Job& job) const {
  require_width(X, pixels_.image_shape().size(), "X");
  Matrix<float> features = checked_matrix<float>(count, n_features(), "the local features of X");
  describe(
      count, job,
      [&](Index i, float* map, Pixels::Scratch& scratch) { pixels_.read(X, start + i, map, scratch); },
      [&](Index first, MatrixView<const float> descriptions) {
        const MatrixView<float> rows = features.view().middle_rows(first, descriptions.rows);
        for (Index i = 0; i < rows.rows; ++i) std::copy(offsets_.begin(), offsets_.end(), rows.row(i));
        multiply<float>(descriptions, packed_projection_, rows, Update::kAdd);
      });
  return features;
}

// The components and the thumbnail each get their weight. A grid evens out the scales of its features, which
// would undo that, so they are then spread over features of about one scale.
void Layer::learn_projection(const Axes<float>& axes, MatrixView<const float> thumbnails, Job& job) {
  const auto [n_components, power] = reduction_for(pixels_.map_shape());
  Matrix<float> basis = cosine_basis(n_components + thumbnails.cols);
  const auto weigh = [&](Index row, double gain) {
    for (Index j = 0; j < basis.cols; ++j) basis(row, j) *= static_cast<float>(gain);
  };
  double squares = 0;
  for (Index k = 0; k < axes.directions.rows; ++k) {
    const double gain = std::pow(axes.squares[k] / axes.squares[0], -power);
    squares += gain * gain * axes.squares[k];
    weigh(k, gain);
  }
  // Thumbnails that hardly vary count as if they varied by this much of the pixels' range.
  constexpr double kLeastDeviation = 0.01;
  const double least =
      kLeastDeviation * kLeastDeviation * static_cast<double>(thumbnails.rows * thumbnails.cols);
  const double gain = std::sqrt(kThumbnailShare * squares / std::max(sum_of_squares(thumbnails), least));
  for (Index k = n_components; k < basis.rows; ++k) weigh(k, gain);

  projection_ = {description_size(), basis.cols};
  multiply<float>(transposed(axes.directions.view()), basis.view().middle_rows(0, axes.directions.rows),
                  projection_.view().middle_rows(0, filters_.n_responses()), job);
  std::copy_n(basis.row(n_components), thumbnails.cols * basis.cols, projection_.row(filters_.n_responses()));
  packed_projection_.pack(projection_.view());
}

// Ridge regression from features to maps, which it centers.
void Layer::learn_decoder(const Matrix<float>& features, Matrix<float>& maps, Job& job) {
  constexpr double kRidge = 0.05;
  mean_map_ = center(maps);
  const double ridge = kRidge * sum_of_squares(features.view()) / static_cast<double>(features.cols);
  Eigenpairs<float> pairs = gram_eigenpairs(transposed(features.view()), features.cols, job);
  for (Index k = 0; k < features.cols; ++k) {
    const auto gain = static_cast<float>(1 / std::sqrt(pairs.values[k] + ridge));
    for (Index j = 0; j < features.cols; ++j) pairs.vectors(k, j) *= gain;
  }
  const Matrix<float> inverse = gram_of(transposed(pairs.vectors.view()), job);
  const Matrix<float> moments = product<float>(transposed(features.view()), maps.view(), job);
  decoder_ = product<float>(inverse.view(), moments.view(), job);
}

Layer::Learned Layer::learn(const LocalOptions& local, const Samples& X, const std::vector<Index>& rows,
                            std::uint64_t seed, const Execution& execution) {
  if (rows.size() < 2) return {};
  Job job(execution);
  const Pixels pixels(local, X, rows, job);
  Matrix<float> maps =
      checked_matrix<float>(rows.size(), pixels.map_shape().size(), "the images to settle on");
  Pixels::Scratch scratch;
  for (Index i = 0; i < maps.rows; ++i) {
    pixels.read(X, rows[i], maps.row(i), scratch);
    job.checkpoint();
  }
  Random seeds{~seed};
  std::optional<FilterMap> filters = FilterMap::learn(maps, pixels.map_shape(), {seeds.next()}, execution);
  if (!filters) return {};
  const auto layer = std::make_shared<Layer>(pixels, std::move(*filters));

  Matrix<float> descriptions =
      checked_matrix<float>(maps.rows, layer->description_size(), "the local responses");
  layer->describe(
      maps.rows, job,
      [&](Index i, float* map, Pixels::Scratch&) { std::copy_n(maps.row(i), maps.cols, map); },
      [&](Index first, MatrixView<const float> some) {
        std::copy_n(some.data, some.rows * some.cols, descriptions.row(first));
      });
  const std::vector<float> mean = center(descriptions);
  const Index n_responses = layer->filters_.n_responses();
  const Index n_components = reduction_for(local.image).n_components;
  const Axes<float> axes =
      leading_axes<float>(descriptions.view().middle_cols(0, n_responses), n_components, {seeds.next()}, job);
  if (axes.squares.empty()) return {};
  layer->learn_projection(axes, descriptions.view().middle_cols(n_responses, descriptions.cols - n_responses),
                          job);

  Matrix<float> features = product<float>(descriptions.view(), layer->projection_.view(), job);
  layer->offsets_.resize(features.cols);
  multiply<float>(MatrixView<const float>(mean.data(), 1, descriptions.cols), layer->packed_projection_,
                  {layer->offsets_.data(), 1, features.cols}, Update::kSubtract);
  layer->learn_decoder(features, maps, job);
  const bool varied = 2 * axes.directions.rows >= std::min(maps.rows, n_components);
  return {layer, std::move(features), varied && look_like_images(maps, pixels.map_shape())};
}

template <class T>
Matrix<T> Layer::images(const Matrix<T>& features) const {
  Matrix<T> images = checked_matrix<T>(features.rows, pixels_.image_shape().size(), "the images");
  const PackedMatrix<float> decoder(decoder_.view());
  Matrix<float> row(1, features.cols);
  Matrix<float> map(1, decoder_.cols);
  for (Index i = 0; i < features.rows; ++i) {
    convert_rows(Samples(features).middle_rows(i, 1), row.view());
    map.values = mean_map_;
    multiply<float>(row.view(), decoder, map.view(), Update::kAdd);
    pixels_.draw(map.row(0), images.row(i));
  }
  return images;
}

Layer::Layer(const LocalOptions& local, const State& state)
    : pixels_(local, state.part("pixels")),
      filters_(pixels_.map_shape(), state.part("filters")),
      projection_(state.matrix<float>("projection", description_size())),
      packed_projection_(projection_.view()),
      offsets_(state.vector<float>("offsets", n_features())),
      decoder_(state.matrix<float>("decoder", n_features(), pixels_.map_shape().size())),
      mean_map_(state.vector<float>("mean_map", decoder_.cols)) {
  require(projection_.cols > 0, "the saved model's 'projection' is empty");
}

State Layer::state() const {
  State state;
  state.put_part("pixels", pixels_.state());
  state.put_part("filters", filters_.state());
  state.put_matrix("projection", projection_);
  state.put_vector("offsets", offsets_);
  state.put_matrix("decoder", decoder_);
  state.put_vector("mean_map", mean_map_);
  return state;
}

template Matrix<float> Layer::images(const Matrix<float>&) const;
template Matrix<double> Layer::images(const Matrix<double>&) const;

}  // namespace fewatoms::detail::local
