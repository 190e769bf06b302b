// Reading the network's inputs, and the order in which training takes them.
#pragma once

#include <cstdint>
#include <vector>

#include "fewatoms/deep.hpp"
#include "runtime/job.hpp"

namespace fewatoms::detail::deep {

/// Refuses inputs that are not of this shape. Series may be of any lengths if they come with `starts`.
void require_shape(const Inputs& X, const MapShape& shape);

template <class T>
void require_finite_inputs(const Inputs& X, Job& job);

/// Input number `row`, whatever its length.
template <class T>
void read_input(const Inputs& X, Index row, std::vector<T>& values);

struct DistinctRows {
  std::vector<Index> rows;
  std::vector<double> weights;  ///< Summed over each row's copies.
};

/// The inputs of positive weight, without copies, in an order drawn from `seed`. It depends neither on the
/// order that they came in nor on their units. A copy has the same row of `labels`, which may have no
/// columns.
DistinctRows distinct_rows(const Inputs& X, const Matrix<double>& labels, const std::vector<double>& weights,
                           std::uint64_t seed, Job& job);

}  // namespace fewatoms::detail::deep
