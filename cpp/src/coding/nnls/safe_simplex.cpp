// The simplex's last resort, and its solver where there is no Gram matrix. lift.hpp has the method.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "coding/lasso/active_set.hpp"
#include "coding/nnls/kernels.hpp"
#include "coding/nnls/lift.hpp"
#include "runtime/check.hpp"

namespace fewatoms::detail {
namespace {

// In units of h. Atom j is (lengths_[j] · unit[j] − x, 1) · shrinks_[j], which is no longer than one.
class Simplex final : public LeastSquares {
 public:
  Simplex(const Tile<double>& tile, Index row)
      : LeastSquares(tile, row),
        lengths_(tile.atoms.count),
        shrinks_(tile.atoms.count),
        weights_(tile.atoms.count) {
    for (Index i = 0; i < signal().n_excluded; ++i) weights_[signal().excluded[i]] = HUGE_VAL;
    double shortest = HUGE_VAL;
    for (Index j = 0; j < tile.atoms.count; ++j) {
      lengths_[j] = length_from(signal().inverse_length(tile.atoms, j));
      if (weights_[j] == 0) shortest = std::min(shortest, lengths_[j]);
    }
    require(shortest < HUGE_VAL, "exclude leaves a signal no atom, so its code cannot sum to one");
    const double height = lift_height(tile.atoms, signal(), shortest);
    x_.assign(signal().values, signal().values + n_features());
    for (double& value : x_) value *= signal().scale / height;
    for (Index j = 0; j < tile.atoms.count; ++j) {
      lengths_[j] /= height;
      shrinks_[j] = lift_shrink(lengths_[j]);
    }
  }

  void describe(std::vector<double>& values, std::vector<double>& weights) const override {
    values.assign(n_features(), 0);
    values.push_back(1);
    weights = weights_;
  }

  void copy_atom(Index atom, double* target) const override {
    LeastSquares::copy_atom(atom, target);
    for (Index f = 0; f < n_features(); ++f)
      target[f] = (lengths_[atom] * target[f] - x_[f]) * shrinks_[atom];
    target[n_features()] = shrinks_[atom];
  }

  void correlate(const double* residual, double* products) const override {
    LeastSquares::correlate(residual, products);
    const double common = residual[n_features()] - std::inner_product(x_.begin(), x_.end(), residual, 0.0);
    for (std::size_t j = 0; j < lengths_.size(); ++j)
      products[j] = (lengths_[j] * products[j] + common) * shrinks_[j];
  }

  void solve(Solutions& solutions, Job& job) const {
    ActiveSet set(*this, /*positive=*/true, job);
    if (!set.solve(0)) return;
    auto code = set.code();
    double sum = 0;
    for (auto& [atom, value] : code) sum += (value *= shrinks_[atom]);
    for (auto& [atom, value] : code) value /= sum;
    record(code, solutions);
  }

 private:
  std::vector<double> x_;
  std::vector<double> lengths_;
  std::vector<double> shrinks_;
  std::vector<double> weights_;
};

}  // namespace

void solve_simplex_safely(const Tile<double>& tile, Solutions& solutions, Job& job) {
  for (Index row = 0; row < tile.size; ++row) {
    if (solutions.count[row] == Solutions::kUnsolved) Simplex(tile, row).solve(solutions, job);
  }
}

}  // namespace fewatoms::detail
