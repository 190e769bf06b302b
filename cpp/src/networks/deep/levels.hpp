// The units of an input's channels, and the features of it that coding windows would lose.
#pragma once

#include <vector>

#include "fewatoms/deep.hpp"

namespace fewatoms::detail::deep {

/// Measures the columns of rows that arrive end to end.
class ColumnMoments {
 public:
  explicit ColumnMoments(Index width) : sums_(width), squares_(width) {}

  void add(const std::vector<double>& rows);
  /// To a mean of 0 and a deviation of 1. A constant column becomes 0.
  ColumnScale scale(double least_deviation = 0) const;

 private:
  std::vector<double> origin_;  ///< The first row. Sums about it do not cancel.
  std::vector<double> sums_;
  std::vector<double> squares_;
  double count_ = 0;
};

State scale_state(const ColumnScale& scale);
ColumnScale scale_from_state(const State& state, Index width);

/// Gives the head each channel's mean in each cell of a grid, and then three measures of each channel: its
/// mean, its deviation, and the size of its steps. Each measure is shared between two of nine knots, so that
/// a linear head can pick out any range of it.
struct Levels {
  static constexpr Index kMeasures = 3;
  static constexpr Index kKnots = 9;

  Index n_means() const { return cells.height * cells.width * input.channels; }
  Index n_features() const { return n_means() + kMeasures * kKnots * input.channels; }

  /// Of a map in standard units. The last two are logarithms.
  std::vector<double> measure(const std::vector<double>& map) const;
  std::vector<double> features(std::vector<double> map) const;

  MapShape input;
  Extent cells;
  ColumnScale channels{};  ///< Takes a map to standard units.
  ColumnScale measures{};
};

}  // namespace fewatoms::detail::deep
