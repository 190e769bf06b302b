// The lasso's last resort: the active-set descent, and bisection for the penalty at which the path stops.
#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <optional>

#include "coding/lasso/active_set.hpp"
#include "coding/lasso/kernels.hpp"

namespace fewatoms::detail {
namespace {

using Code = std::vector<std::pair<Index, double>>;

double dot(const std::vector<double>& a, const std::vector<double>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

// The l2 penalty gives each atom one more coordinate of its own.
class SafeLasso final : public LeastSquares {
 public:
  SafeLasso(const Tile<double>& tile, Index row, const LassoParameters& parameters)
      : LeastSquares(tile, row) {
    penalties_.set(tile, row, parameters);
    for (Index j = 0; penalties_.has_ridge() && j < tile.atoms.count; ++j)
      roots_.push_back(std::sqrt(penalties_.ridge(j)));
  }

  void describe(std::vector<double>& values, std::vector<double>& weights) const override {
    values.assign(signal().values, signal().values + n_features());
    values.resize(values.size() + roots_.size());
    for (Index j = 0; j < tile().atoms.count; ++j)
      weights.push_back(signal().relative_lengths[j] > 0 ? penalties_.weight(j)
                                                         : std::numeric_limits<double>::infinity());
  }

  void copy_atom(Index atom, double* target) const override {
    LeastSquares::copy_atom(atom, target);
    if (!roots_.empty()) target[n_features() + atom] = roots_[atom];
  }

  void correlate(const double* residual, double* products) const override {
    LeastSquares::correlate(residual, products);
    for (std::size_t j = 0; j < roots_.size(); ++j) products[j] += roots_[j] * residual[n_features() + j];
  }

  std::optional<Code> solve(Job& job) const {
    ActiveSet set(*this, penalties_.positive(), job);
    if (penalties_.is_bounded() || penalties_.is_capped()) return bisect(set);
    return set.solve(penalties_.alpha()) ? std::optional(set.code()) : std::nullopt;
  }

 private:
  bool fits_cap(const Code& code) const { return static_cast<Index>(code.size()) <= penalties_.cap(); }

  // A code, and how far it is past the bound, or a negative amount.
  struct Point {
    Code code;
    std::vector<double> residual;
    double excess = -1;
  };

  Point point_of(const ActiveSet& set) const {
    Point point{set.code(), set.residual()};
    if (penalties_.max_squared_error() >= 0)
      point.excess = penalties_.max_squared_error() - dot(point.residual, point.residual);
    if (penalties_.max_l1() < 0) return point;
    point.excess = -penalties_.max_l1();
    for (const auto& [atom, value] : point.code) point.excess += penalties_.weight(atom) * std::abs(value);
    return point;
  }

  // Goes down the path until it has passed a limit, and then closes in on that point.
  std::optional<Code> bisect(ActiveSet& above) const {
    const double floor = penalties_.alpha();
    // A change of the penalty that no atom's bound would show.
    double resolution = signal().tolerance(tile().epsilon, 0) / 4;
    double heaviest = 1;
    for (Index j = 0; j < tile().atoms.count; ++j) {
      if (signal().relative_lengths[j] > 0) heaviest = std::max(heaviest, penalties_.weight(j));
    }
    resolution /= heaviest;
    const auto are_close = [&](double a, double b) { return a - b <= resolution + 2 * tile().epsilon * a; };
    double high = penalties_.ceiling();
    double low = 0;
    std::optional<Point> before;
    std::optional<Point> past;
    for (double alpha = high;;) {
      // Always from above: a code with huge coefficients would pass for optimal at a larger penalty too.
      ActiveSet set = above;
      if (!(penalties_.max_l1() < 0 ? set.solve(alpha)
                                    : set.solve(alpha, 1.01 * penalties_.max_l1() + resolution)))
        return {};
      Point point = point_of(set);
      const bool passed = point.excess > 0 || !fits_cap(point.code);
      const bool from_nearby = are_close(high, alpha);
      if (!passed && alpha <= low) past.reset();
      (passed ? low : high) = alpha;
      (passed ? past : before) = point;
      if (!passed) above = set;
      if (past && before && are_close(high, low)) {
        if (past->excess <= 0 || (passed && from_nearby)) return between(*before, *past);
        // A descent from afar may have passed the bound only on its way, or have found quite another code.
        alpha = low;
        continue;
      }
      if (!before || (!past && high <= floor)) return point.code;
      alpha = high / 2 > floor + resolution ? high / 2 : floor;
      if (past) alpha = (low + high) / 2;
    }
  }

  // Nearly dependent atoms can take the path a long way within the penalty's rounding, so the bound is sought
  // on the line between its two ends. There the L1 norm is at most linear, and the squared error quadratic.
  Code between(const Point& before, const Point& past) const {
    if (past.excess <= 0) return before.code;
    double share = before.excess / (before.excess - past.excess);
    if (penalties_.max_squared_error() >= 0) {
      std::vector<double> fall = before.residual;
      std::transform(fall.begin(), fall.end(), past.residual.begin(), fall.begin(), std::minus());
      const double slope = dot(fall, before.residual);
      const double root =
          -before.excess / (slope + std::sqrt(slope * slope + dot(fall, fall) * before.excess));
      if (root >= 0 && root < share) share = root;
    }
    std::map<Index, double> mix;
    for (const auto& [atom, value] : before.code) mix[atom] += (1 - share) * value;
    for (const auto& [atom, value] : past.code) mix[atom] += share * value;
    const Code code(mix.begin(), mix.end());
    return fits_cap(code) ? code : before.code;
  }

  Penalties<double> penalties_;
  std::vector<double> roots_;
};

}  // namespace

void solve_lasso_safely(const Tile<double>& tile, const LassoParameters& parameters, Solutions& solutions,
                        Job& job) {
  for (Index row = 0; row < tile.size; ++row) {
    const SafeLasso lasso(tile, row, parameters);
    std::optional<Code> code = lasso.solve(job);
    if (!code) continue;
    for (auto& [atom, value] : *code)
      value *= lasso.signal().scale * lasso.signal().inverse_length(tile.atoms, atom);
    lasso.record(*code, solutions);
  }
}

}  // namespace fewatoms::detail
