// Judging a distance by how well samples vote on each other's classes under it.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "fewatoms/views.hpp"

namespace fewatoms::detail::bidirectional {

class Ballot {
 public:
  /// More samples than this, each voted on by all the others, would not repay their time.
  static constexpr Index kMostJudged = 512;

  /// Notes the log loss of the samples first, first + 1, ..., given their `products` with all samples, which
  /// it spoils, and all samples' squared lengths.
  void add(Matrix<double>& products, const std::vector<double>& squares, Index first,
           const std::int32_t* labels);

  /// How much lower the mean loss is than that of `other` on the same samples, beyond what chance explains.
  double lead_over(const Ballot& other) const;

 private:
  /// Distances draw together as more directions count, so each ballot is judged at its best sharpness.
  static constexpr int kSharpnesses = 6;
  const std::vector<double>& best() const;

  std::array<std::vector<double>, kSharpnesses> losses_;
};

std::vector<double> squared_lengths(MatrixView<const double> rows);

}  // namespace fewatoms::detail::bidirectional
