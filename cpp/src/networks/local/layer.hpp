// The local layer: from images to the features that the first grid learns, and back.
#pragma once

#include <memory>
#include <vector>

#include "linalg/leading_axes.hpp"
#include "networks/local/filter_map.hpp"
#include "networks/local/pixels.hpp"

namespace fewatoms::detail::local {

/// An image's description is its pooled responses, and then a thumbnail with the brightness, color and
/// contrast that the windows lose. Its features are a linear map of that. A learned layer is immutable, so
/// threads share it.
class Layer {
 public:
  struct Learned {
    std::shared_ptr<const Layer> layer;  ///< Null if the images are too much alike to learn from.
    Matrix<float> features;              ///< Of those images.
    /// Whether nearby pixels are alike, and the images varied enough to stand for later ones.
    bool is_promising = false;
  };
  /// Learns from the listed rows of X.
  static Learned learn(const LocalOptions& local, const Samples& X, const std::vector<Index>& rows,
                       std::uint64_t seed, const Execution& execution);

  Layer(Pixels pixels, FilterMap filters) : pixels_(pixels), filters_(std::move(filters)) {}
  Layer(const LocalOptions& local, const State& state);

  const FilterMap& filters() const { return filters_; }
  Index n_features() const { return projection_.cols; }

  /// Of `count` rows of X, from `start` on.
  Matrix<float> features(const Samples& X, Index start, Index count, Job& job) const;
  /// The images that rows of features stand for.
  template <class T>
  Matrix<T> images(const Matrix<T>& features) const;

  State state() const;

 private:
  /// A thumbnail is the means of these blocks of a map, and then their deviations.
  MapShape blocks() const;
  Index description_size() const { return filters_.n_responses() + 2 * blocks().size(); }
  /// Calls visit(first, descriptions) for batches of `count` maps, which read(i, map, scratch) gives.
  template <class Read, class Visit>
  void describe(Index count, Job& job, const Read& read, const Visit& visit) const;
  void learn_projection(const Axes<float>& axes, MatrixView<const float> thumbnails, Job& job);
  void learn_decoder(const Matrix<float>& features, Matrix<float>& maps, Job& job);

  Pixels pixels_;
  FilterMap filters_;
  Matrix<float> projection_;  ///< (description, features)
  PackedMatrix<float> packed_projection_;
  std::vector<float> offsets_;  ///< They center the features.
  Matrix<float> decoder_;       ///< (features, values of a map)
  std::vector<float> mean_map_;
};

}  // namespace fewatoms::detail::local
