// What a trained network says about samples, from the input alone.
#pragma once

#include "networks/bidirectional/network.hpp"

namespace fewatoms::detail::bidirectional {

template <class T>
struct Inference {
  /// Refuses a network that has learned nothing, and an X that does not fit it.
  Inference(const Network<T>& network, const Samples& X, Job& job);

  Matrix<T> probabilities() const;
  /// The most probable class of each row.
  std::vector<std::int32_t> labels() const;
  Winners<T> winners(Index count, Index depth) const;
  SparseCodes<T> codes() const;
  MapErrors errors() const;

 private:
  /// Calls visit(row, fill) for all rows, perhaps in parallel. fill(zeros) writes the row's probabilities.
  template <class Visit>
  void for_each_distribution(const Visit& visit) const;
  /// Calls visit(row, the `count` best matches in layer `depth`, the row's length) for all rows, in parallel.
  template <class Visit>
  void for_each_match(Index count, Index depth, const Visit& visit) const;

  const Network<T>& network_;
  const Samples& X_;
  Job& job_;
};

}  // namespace fewatoms::detail::bidirectional
