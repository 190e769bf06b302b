#include "linalg/ridge.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace fewatoms::detail {
namespace {

double dot(const double* a, const double* b, Index size) { return std::inner_product(a, a + size, b, 0.0); }

// A small problem is solved to rounding, which costs next to nothing.
bool is_small(MatrixView<const float> features) { return features.rows * features.cols < 500'000; }

void scale_rows(Matrix<double>& rows, const std::vector<double>& factors) {
  for (Index i = 0; i < rows.rows; ++i) {
    for (Index c = 0; c < rows.cols; ++c) rows(i, c) *= factors[i];
  }
}

// Conjugate gradients on (ZᵀZ + penalty · I) w = Zᵀy, which needs neither a Gram matrix nor a copy of the
// features. The systems for all penalties share their Krylov space, so one run of the smallest solves them
// all.
class IterativeRidge final : public RidgePath {
 public:
  IterativeRidge(RidgeProblem problem, Job& job)
      : features_(problem.features),
        job_(job),
        mean_(std::move(problem.mean)),
        gain_(std::move(problem.gain)),
        penalties_(std::move(problem.penalties)),
        row_weights_(std::move(problem.row_weights)),
        by_row_(features_.rows, problem.targets.cols),
        by_feature_(problem.targets.cols, features_.cols),
        outputs_(problem.targets.cols) {
    const Matrix<double>& y = problem.targets;
    row_weights_.resize(y.rows, 1);
    for (Index c = 0; c < y.cols; ++c) {
      double squares = 0;
      for (Index i = 0; i < y.rows; ++i) squares += row_weights_[i] * y(i, c) * y(i, c);
      outputs_[c].length = squares > 0 ? std::sqrt(squares) : 1;
      for (Index i = 0; i < y.rows; ++i) by_row_(i, c) = static_cast<float>(y(i, c) / outputs_[c].length);
    }
    multiply_transposed();
    for (Output& output : outputs_) {
      output.residual = output.product;
      output.squares = dot(output.residual.data(), output.residual.data(), features_.cols);
      output.systems.assign(penalties_.size(), {std::vector<double>(features_.cols), output.residual});
    }
  }

  Matrix<double> solve(std::size_t index, double tolerance) override {
    first_live_ = index;
    if (is_small(features_)) tolerance = 1e-12;
    // ‖residual‖² / penalty bounds the squared error of the fitted values.
    const auto is_solved = [&](const Output& output) {
      return std::pow(output.systems[index].ratio, 2) * output.squares <= tolerance * penalties_[index];
    };
    while (n_steps_ < kMaxRidgeSteps && !std::all_of(outputs_.begin(), outputs_.end(), is_solved)) step();
    Matrix<double> weights(features_.cols, by_row_.cols);
    for (Index c = 0; c < weights.cols; ++c) {
      const std::vector<double>& solution = outputs_[c].systems[index].solution;
      for (Index j = 0; j < weights.rows; ++j) weights(j, c) = outputs_[c].length * solution[j];
    }
    return weights;
  }

 private:
  // Its residual is `ratio` times that of the last system, whose steps it shares.
  struct System {
    std::vector<double> solution;
    std::vector<double> direction;
    double ratio = 1;
    double previous_ratio = 1;
  };

  struct Output {
    double length = 1;  // Targets are scaled to length 1.
    std::vector<double> residual;
    std::vector<double> product;
    std::vector<System> systems;
    double squares = 0;
    double step = 1;
    double momentum = 0;
  };

  // Each output's product = Zᵀ · its column of by_row_, less that column's mean, times the rows' weights.
  void multiply_transposed() {
    const double total = std::accumulate(row_weights_.begin(), row_weights_.end(), 0.0);
    std::vector<double> sums(by_row_.cols);
    for (Index i = 0; i < by_row_.rows; ++i) {
      for (Index c = 0; c < by_row_.cols; ++c) sums[c] += row_weights_[i] * by_row_(i, c);
    }
    for (Index i = 0; i < by_row_.rows; ++i) {
      for (Index c = 0; c < by_row_.cols; ++c) {
        by_row_(i, c) = static_cast<float>(row_weights_[i] * (by_row_(i, c) - sums[c] / total));
      }
    }
    multiply<float>(transposed(by_row_.view()), features_, by_feature_.view(), job_);
    for (Index c = 0; c < by_row_.cols; ++c) {
      double rest = 0;  // What rounding left of the mean.
      for (Index i = 0; i < by_row_.rows; ++i) rest += by_row_(i, c);
      outputs_[c].product.resize(features_.cols);
      for (Index j = 0; j < features_.cols; ++j) {
        outputs_[c].product[j] = gain_[j] * (by_feature_(c, j) - rest * mean_[j]);
      }
    }
  }

  void step() {
    for (Index c = 0; c < by_feature_.rows; ++c) {
      const std::vector<double>& direction = outputs_[c].systems.back().direction;
      for (Index j = 0; j < features_.cols; ++j) {
        by_feature_(c, j) = static_cast<float>(gain_[j] * direction[j]);
      }
    }
    multiply<float>(features_, transposed(by_feature_.view()), by_row_.view(), job_);
    multiply_transposed();
    for (Output& output : outputs_) {
      advance(output);
      job_.checkpoint();
    }
    ++n_steps_;
    job_.advance(1);
  }

  void advance(Output& output) const {
    const Index size = features_.cols;
    const std::vector<double>& direction = output.systems.back().direction;
    for (Index j = 0; j < size; ++j) output.product[j] += penalties_.back() * direction[j];
    const double curvature = dot(direction.data(), output.product.data(), size);
    constexpr double kNothing = 1e-40;
    if (output.squares < kNothing || !(curvature > 0)) {
      output.squares = 0;
      return;
    }
    const double step = output.squares / curvature;
    for (Index j = 0; j < size; ++j) output.residual[j] -= step * output.product[j];
    const double squares = dot(output.residual.data(), output.residual.data(), size);
    const double momentum = squares / output.squares;
    for (std::size_t s = first_live_; s < penalties_.size(); ++s) {
      System& system = output.systems[s];
      if (std::abs(system.ratio) < kNothing) continue;
      const double shift = penalties_[s] - penalties_.back();
      const double lag = step * output.momentum / output.step * (1 - system.ratio / system.previous_ratio);
      const double shrink = 1 / (1 + shift * step + lag);
      system.previous_ratio = system.ratio;
      system.ratio *= shrink;
      for (Index j = 0; j < size; ++j) {
        system.solution[j] += step * shrink * system.direction[j];
        system.direction[j] =
            system.ratio * output.residual[j] + momentum * shrink * shrink * system.direction[j];
      }
    }
    output.squares = squares;
    output.step = step;
    output.momentum = momentum;
  }

  MatrixView<const float> features_;
  Job& job_;
  std::vector<double> mean_, gain_, penalties_, row_weights_;
  Matrix<float> by_row_;
  Matrix<float> by_feature_;
  std::vector<Output> outputs_;
  std::size_t first_live_ = 0;
  Index n_steps_ = 0;
};

}  // namespace

// With the Gram matrix VᵀΛV: for ZZᵀ, w = Zᵀ · Vᵀ(Λ + penalty)⁻¹V · y, and for ZᵀZ, w = Vᵀ(Λ + penalty)⁻¹V ·
// Zᵀy.
DirectRidge::DirectRidge(RidgeProblem problem, Job& job)
    : job_(job), problem_(std::move(problem)), z_(problem_.features.rows, problem_.features.cols) {
  problem_.row_weights.resize(z_.rows, 1);
  Matrix<double>& y = problem_.targets;
  for (Index i = 0; i < z_.rows; ++i) {
    const double root = std::sqrt(problem_.row_weights[i]);
    for (Index j = 0; j < z_.cols; ++j)
      z_(i, j) = root * (problem_.features(i, j) - problem_.mean[j]) * problem_.gain[j];
    for (Index c = 0; c < y.cols; ++c) y(i, c) *= root;
  }
  const Operand<double> side = has_few_rows() ? z_.view() : transposed(z_.view());
  pairs_ = symmetric_eigenpairs<double>(gram_of(side, job).view(), side.rows, job);
  projections_ = has_few_rows() ? y : product<double>(side, y.view(), job);
  projections_ = product<double>(pairs_.vectors.view(), projections_.view(), job);
}

std::vector<double> DirectRidge::inverses(std::size_t index) const {
  // Smaller eigenvalues are rounding, which a tiny penalty would blow up.
  const double least =
      pairs_.values[0] * static_cast<double>(pairs_.values.size()) * std::numeric_limits<double>::epsilon();
  std::vector<double> result;
  result.reserve(pairs_.values.size());
  for (const double value : pairs_.values)
    result.push_back(value > least ? 1 / (value + problem_.penalties[index]) : 0);
  return result;
}

Matrix<double> DirectRidge::solve(std::size_t index, double /*tolerance*/) {
  Matrix<double> shrunk = projections_;
  scale_rows(shrunk, inverses(index));
  Matrix<double> solution = product<double>(transposed(pairs_.vectors.view()), shrunk.view(), job_);
  return has_few_rows() ? product<double>(transposed(z_.view()), solution.view(), job_) : solution;
}

// The fitted values are H y, and leaving row i out divides its error by 1 − H[i, i].
Matrix<double> DirectRidge::left_out_errors(std::size_t index) {
  if (!has_few_rows() && loadings_.rows == 0)
    loadings_ = product<double>(pairs_.vectors.view(), transposed(z_.view()), job_);
  // H = axesᵀ · factors · axes, plus the part of the mean.
  const Matrix<double>& axes = has_few_rows() ? pairs_.vectors : loadings_;
  std::vector<double> factors = inverses(index);
  for (Index k = 0; has_few_rows() && k < axes.rows; ++k) factors[k] *= pairs_.values[k];
  std::vector<double> leverages(z_.rows);
  for (Index k = 0; k < axes.rows; ++k) {
    for (Index i = 0; i < z_.rows; ++i) leverages[i] += factors[k] * axes(k, i) * axes(k, i);
  }
  Matrix<double> shrunk = projections_;
  scale_rows(shrunk, factors);
  Matrix<double> errors = problem_.targets;
  multiply<double>(transposed(axes.view()), shrunk.view(), errors.view(), job_, Update::kSubtract);
  const std::vector<double>& weights = problem_.row_weights;
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  constexpr double kRounding = 1e-13;
  for (Index i = 0; i < z_.rows; ++i) {
    const double divisor = std::sqrt(weights[i]) * std::max(1 - weights[i] / total - leverages[i], kRounding);
    for (Index c = 0; c < errors.cols; ++c) errors(i, c) /= divisor;
  }
  return errors;
}

std::unique_ptr<RidgePath> RidgePath::make(RidgeProblem problem, Job& job) {
  constexpr Index kMostGramRows = 128;  // Beyond this, the eigenvectors take longer than the iterations.
  const MatrixView<const float> features = problem.features;
  if (is_small(features) && std::min(features.rows, features.cols) <= kMostGramRows) {
    return std::make_unique<DirectRidge>(std::move(problem), job);
  }
  return std::make_unique<IterativeRidge>(std::move(problem), job);
}

}  // namespace fewatoms::detail
