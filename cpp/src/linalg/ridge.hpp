// Ridge regression: the w that minimizes ‖y − Zw‖² + penalty · ‖w‖², for several outputs y and penalties.
#pragma once

#include <memory>
#include <vector>

#include "fewatoms/views.hpp"
#include "runtime/job.hpp"

namespace fewatoms::detail {

struct RidgeProblem {
  MatrixView<const float> features;  ///< Z = (features − mean) · gain
  std::vector<double> mean;          ///< Of these rows.
  std::vector<double> gain;
  Matrix<double> targets;         ///< Centered, with a column for each output.
  std::vector<double> penalties;  ///< Positive and descending.
};

/// A path advances its job by at most this many units.
constexpr Index kMaxRidgeSteps = 400;

class RidgePath {
 public:
  /// The features and the job must outlive it.
  static std::unique_ptr<RidgePath> make(RidgeProblem problem, Job& job);
  virtual ~RidgePath() = default;

  /// The weights, (n_features, n_outputs), for one penalty. Indices must ascend. The fitted values' squared
  /// distance from the exact ones is at most `tolerance` times the targets' squared length.
  virtual Matrix<double> solve(std::size_t index, double tolerance) = 0;
};

}  // namespace fewatoms::detail
