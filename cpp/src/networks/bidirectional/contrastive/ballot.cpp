#include "networks/bidirectional/contrastive/ballot.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace fewatoms::detail::bidirectional {
namespace {

double sum_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

}  // namespace

void Ballot::add(Matrix<double>& products, const std::vector<double>& squares, Index first,
                 const std::int32_t* labels) {
  constexpr double kBluntest = 1.5;   // Log votes per squared distance between nearest neighbours.
  constexpr double kHopeless = 0.05;  // No sample's class is taken to get a much smaller share of the votes.
  constexpr double kSilent = -10;
  std::vector<double> nearest(products.rows);
  for (Index i = 0; i < products.rows; ++i) {
    double* distances = products.row(i);
    for (Index k = 0; k < products.cols; ++k)
      distances[k] = squares[first + i] + squares[k] - 2 * distances[k];
    distances[first + i] = HUGE_VAL;
    nearest[i] = *std::min_element(distances, distances + products.cols);
  }
  const double sharpness = kBluntest * static_cast<double>(products.rows) / std::max(sum_of(nearest), 1e-100);
  for (Index i = 0; i < products.rows; ++i) {
    std::array<std::array<double, kSharpnesses>, 2> sums{};
    for (Index k = 0; k < products.cols; ++k) {
      const double log_vote = sharpness * (nearest[i] - products(i, k));
      if (log_vote < kSilent) continue;
      double vote = std::exp(log_vote);
      for (double& sum : sums[labels[k] == labels[first + i] ? 1 : 0]) {
        sum += vote;
        vote *= vote;
      }
    }
    for (int s = 0; s < kSharpnesses; ++s)
      losses_[s].push_back(-std::log(sums[1][s] / (sums[0][s] + sums[1][s]) + kHopeless));
  }
}

const std::vector<double>& Ballot::best() const {
  return *std::min_element(losses_.begin(), losses_.end(),
                           [](const auto& a, const auto& b) { return sum_of(a) < sum_of(b); });
}

double Ballot::lead_over(const Ballot& other) const {
  constexpr double kStandardErrors = 2;
  const std::vector<double>& ours = best();
  const std::vector<double>& theirs = other.best();
  const auto count = static_cast<double>(ours.size());
  const double lead = (sum_of(theirs) - sum_of(ours)) / count;
  double squares = 0;
  for (std::size_t i = 0; i < ours.size(); ++i) squares += std::pow(theirs[i] - ours[i] - lead, 2);
  return lead - kStandardErrors * std::sqrt(squares) / count;
}

std::vector<double> squared_lengths(MatrixView<const double> rows) {
  std::vector<double> squares(rows.rows);
  for (Index i = 0; i < rows.rows; ++i)
    squares[i] = std::inner_product(rows.row(i), rows.row(i) + rows.cols, rows.row(i), 0.0);
  return squares;
}

}  // namespace fewatoms::detail::bidirectional
