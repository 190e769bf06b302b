// The exact gradient of the head's loss, through the pooling and the sparse codes of every layer.
#pragma once

#include <vector>

#include "networks/deep/shards.hpp"
#include "networks/deep/training.hpp"

namespace fewatoms::detail::deep {

/// An example, and how it is shown.
struct Shown {
  Index example = 0;
  View view;
};

/// Means over a batch.
template <class T>
struct BatchGradient {
  LossGradient<T> stack;            ///< Without dictionaries if they are frozen.
  Matrix<double> weights_gradient;  ///< By the head's weights and bias, each times its sharpness.
  std::vector<double> bias_gradient;
};

/// Keeps its working memory from batch to batch.
template <class T>
class Backpropagation {
 public:
  Backpropagation(const Examples& examples, bool frozen, Job& job)
      : examples_(examples), frozen_(frozen), job_(job), scratches_(job.threads()) {}

  BatchGradient<T> operator()(const Predictor<T>& predictor, const std::vector<Shown>& batch);

 private:
  struct Scratch {
    PassScratch<T> pass;
    std::vector<T> features;
    std::vector<T> features_gradient;
    std::vector<T> codes_gradient;
    std::vector<T> map_gradient;
    typename Pool<T>::Change change;
    Buffer<T> signals_gradient;
    Buffer<T> solver;
  };

  void descend(const Stack<T>& stack, const Trace<T>& trace, Scratch& scratch, T* atoms_gradient) const;
  void through_layer(const Layer<T>& layer, const SparseCodes<T>& codes, Scratch& scratch,
                     T* atoms_gradient) const;

  const Examples& examples_;
  bool frozen_;
  Job& job_;
  std::vector<Scratch> scratches_;
  std::vector<Matrix<T>> grams_;
  std::vector<Index> offsets_;  ///< Of each layer's atoms among those of all layers.
  ShardedSum<T> sum_;
};

}  // namespace fewatoms::detail::deep
