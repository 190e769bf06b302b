#include "networks/bidirectional/contrastive/relevance.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "linalg/product.hpp"

namespace fewatoms::detail::bidirectional {
namespace {

constexpr double kSharpness = 3;       // Log votes per squared distance between nearest neighbours, at first.
constexpr double kRelevancePrior = 3;  // The inverse variance of the log of a squared factor.
constexpr double kHopeless = 0.05;     // A sample whose class gets a smaller share of the votes counts less.
constexpr double kMostLogSharpening = 3;
constexpr int kRounds = 10;

// Turns sample i's products with all samples into squared distances, and returns the nearest. A near copy of
// a sample is no neighbour: it would vouch for any factors.
template <class T>
Index to_distances(T* row, Index i, const std::vector<T>& squares) {
  constexpr T kSame = 1e-5F;
  for (std::size_t k = 0; k < squares.size(); ++k) {
    const T distance = squares[i] + squares[k] - 2 * row[k];
    row[k] = distance > kSame * (squares[i] + squares[k]) ? distance : std::numeric_limits<T>::infinity();
  }
  const auto count = static_cast<Index>(squares.size());
  return std::find(row, row + count - 1,
                   Eigen::Map<Eigen::Array<T, Eigen::Dynamic, 1>>(row, count).minCoeff()) -
         row;
}

// Turns one sample's distances into the slopes of its log likelihood along them, but for the sharpness.
template <class T>
void to_slopes(T* row, Index count, T nearest, T sharpness, const std::int32_t* labels, std::int32_t label) {
  constexpr T kSilent = -16;
  // In whole arrays, since the exponentials and the branches of a plain loop would take most of a small fit.
  using Values = Eigen::Array<T, Eigen::Dynamic, 1>;
  const Values logs = (sharpness * (nearest - Eigen::Map<Values>(row, count))).max(kSilent);
  const Values heard = logs.unaryExpr([](T log) { return log > kSilent ? T{1} : T{0}; });
  const Values own = Values::NullaryExpr(count, [=](Index k) { return labels[k] == label ? T{1} : T{0}; });
  const Values votes = logs.exp() * heard;
  const T for_all = votes.sum();
  const T for_own = (votes * own).sum();
  const auto factor = static_cast<T>(1 / (for_own + kHopeless * for_all));
  Eigen::Map<Values>(row, count) = factor * votes * (for_own / for_all - own);
}

// The gradient of the log likelihood in the logs of the squared factors, and last in that of the sharpness.
// Empty if a sample has no neighbour. `pairs` and `mixed` are working memory.
template <class T>
std::vector<double> gradient_of(const Matrix<T>& X, const std::int32_t* labels, double relative_sharpness,
                                Matrix<T>& pairs, Matrix<T>& mixed, Job& job) {
  const auto for_each_sample = [&](const auto& visit) {
    constexpr double kFlopsPerPair = 50;
    job.parallel_blocks(X.rows, 64, kFlopsPerPair * static_cast<double>(X.rows * X.rows),
                        [&](Index first, Index count, int /*worker*/) {
                          for (Index i = first; i < first + count; ++i) visit(i);
                        });
  };
  multiply_by_transpose<T>(X.view(), pairs.view(), job);
  std::vector<T> squares(X.rows);
  for (Index i = 0; i < X.rows; ++i) squares[i] = pairs(i, i);
  std::vector<Index> nearest(X.rows);
  for_each_sample([&](Index i) { nearest[i] = to_distances(pairs.row(i), i, squares); });
  double total = 0;
  for (Index i = 0; i < X.rows; ++i) total += pairs(i, nearest[i]);
  if (!std::isfinite(total)) return {};
  const double sharpness = relative_sharpness * static_cast<double>(X.rows) / total;

  for_each_sample([&](Index i) {
    to_slopes(pairs.row(i), X.rows, pairs(i, nearest[i]), static_cast<T>(sharpness), labels, labels[i]);
  });
  // A row of slopes sums to zero, so only the columns' sums weigh the squares.
  std::vector<double> sums(X.rows);
  for (Index i = 0; i < X.rows; ++i) {
    for (Index k = 0; k < X.rows; ++k) sums[k] += pairs(i, k);
  }
  multiply<T>(pairs.view(), X.view(), mixed.view(), job);
  std::vector<double> gradient(X.cols);
  std::vector<double> gaps(X.cols);
  for (Index i = 0; i < X.rows; ++i) {
    for (Index j = 0; j < X.cols; ++j) {
      gradient[j] += sharpness * X(i, j) * (sums[i] * X(i, j) - 2 * mixed(i, j));
      gaps[j] += std::pow(double{X(i, j)} - X(nearest[i], j), 2);
    }
  }
  // The sharpness falls as the distances grow.
  const double along_sharpness = std::accumulate(gradient.begin(), gradient.end(), 0.0);
  for (Index j = 0; j < X.cols; ++j) gradient[j] -= along_sharpness * gaps[j] / total;
  gradient.push_back(along_sharpness);
  return gradient;
}

}  // namespace

template <class T>
std::vector<double> relevance_of(MatrixView<const T> samples, const std::int32_t* labels, Job& job) {
  constexpr double kMostProducts = 1e8;
  const auto affordable = static_cast<Index>(std::sqrt(kMostProducts / static_cast<double>(samples.cols)));
  Matrix<T> X(std::min(samples.rows, affordable + 1), samples.cols);
  Matrix<T> pairs(X.rows, X.rows);
  Matrix<T> mixed(X.rows, X.cols);
  // The sharpness is learned too. Were it too blunt, any large factor would seem to help, by spreading the
  // distances.
  std::vector<double> logs(X.cols + 1);
  std::vector<double> steps(X.cols + 1, 0.3);
  std::vector<double> last(X.cols + 1);
  std::vector<double> factors(X.cols, 1);
  steps.back() = 0.7;
  for (int round = 0; round < kRounds; ++round) {
    for (Index i = 0; i < X.rows; ++i) {
      for (Index j = 0; j < X.cols; ++j) X(i, j) = static_cast<T>(samples(i, j) * factors[j]);
    }
    const std::vector<double> gradient =
        gradient_of(X, labels, kSharpness * std::exp(logs.back()), pairs, mixed, job);
    // Rprop: a step grows while its slope keeps its sign, and halves when that turns.
    for (std::size_t j = 0; j < gradient.size(); ++j) {
      constexpr double kFlat = 1e-3;  // Keeps the sign of a rounding error from deciding a step.
      const double slope = gradient[j] - kRelevancePrior * logs[j];
      if (std::abs(slope) < kFlat) continue;
      steps[j] = slope * last[j] < 0 ? steps[j] / 2 : std::min(1.2 * steps[j], 1.0);
      logs[j] += std::copysign(steps[j], slope);
      last[j] = slope;
    }
    logs.back() = std::clamp(logs.back(), 0.0, kMostLogSharpening);
    std::transform(logs.begin(), logs.end() - 1, factors.begin(),
                   [](double log) { return std::exp(log / 2); });
  }
  return factors;
}

template std::vector<double> relevance_of(MatrixView<const float>, const std::int32_t*, Job&);
template std::vector<double> relevance_of(MatrixView<const double>, const std::int32_t*, Job&);

}  // namespace fewatoms::detail::bidirectional
