// The exact gradient of the head's loss, through the pooling and the sparse codes of every layer.
#pragma once

#include <vector>

#include "models/deep/shards.hpp"
#include "models/deep/training.hpp"

namespace fewatoms::detail::deep {

/// An example, and how it is shown.
struct Shown {
  Index example = 0;
  View view;
};

/// Means over a batch.
template <class T>
struct BatchGradient {
  LossGradient<T> stack;      ///< Without dictionaries if they are frozen.
  Matrix<double> by_weights;  ///< By the head's weights and bias, each times its sharpness.
  std::vector<double> by_bias;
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
    std::vector<T> by_features;
    std::vector<T> by_codes;
    std::vector<T> by_map;
    typename Pool<T>::Change change;
    Buffer<T> by_signals;
    Buffer<T> solver;
  };

  void descend(const Stack<T>& stack, const Trace<T>& trace, Scratch& scratch, T* by_atoms) const;
  void through_layer(const Layer<T>& layer, const SparseCodes<T>& codes, Scratch& scratch, T* by_atoms) const;

  const Examples& examples_;
  bool frozen_;
  Job& job_;
  std::vector<Scratch> scratches_;
  std::vector<Matrix<T>> grams_;
  std::vector<Index> offsets_;  ///< Of each layer's atoms among those of all layers.
  ShardedSum<T> sum_;
};

}  // namespace fewatoms::detail::deep
