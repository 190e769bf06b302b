// Ridge regression: the w that minimizes ‖y − Zw‖² + penalty · ‖w‖², for several outputs y and penalties.
#pragma once

#include <memory>
#include <vector>

#include "fewatoms/views.hpp"
#include "linalg/decompositions.hpp"
#include "runtime/job.hpp"

namespace fewatoms::detail {

struct RidgeProblem {
  MatrixView<const float> features;  ///< Z = (features − mean) · gain
  std::vector<double> mean;          ///< Of these rows.
  std::vector<double> gain;
  Matrix<double> targets;         ///< Centered, with a column for each output.
  std::vector<double> penalties;  ///< Positive and descending.
  /// Of each row's squared error, and in the means. They are positive; none stands for ones.
  std::vector<double> row_weights{};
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

/// One eigendecomposition of the smaller Gram matrix serves all penalties, in any order and in double
/// precision.
class DirectRidge final : public RidgePath {
 public:
  DirectRidge(RidgeProblem problem, Job& job);

  Matrix<double> solve(std::size_t index, double tolerance) override;
  /// Each row's targets less what a fit to all other rows, with a mean of their own, predicts for it.
  Matrix<double> left_out_errors(std::size_t index);

 private:
  bool has_few_rows() const { return z_.rows <= z_.cols; }
  /// 1 / (each eigenvalue + the penalty)
  std::vector<double> inverses(std::size_t index) const;

  Job& job_;
  RidgeProblem problem_;  ///< Its targets, like z_, are scaled by the roots of the rows' weights.
  Matrix<double> z_;
  Eigenpairs<double> pairs_;
  Matrix<double> projections_;  ///< V · y, or V · Zᵀy.
  Matrix<double> loadings_;     ///< V · Zᵀ, if there are many rows and some were left out.
};

}  // namespace fewatoms::detail
