// The lasso's last resort: an active-set descent (Goldfarb and Idnani's method, on the lasso's dual).
//
// Every step lowers the objective, so ties cannot make it cycle. It keeps a QR factorization of the atoms
// themselves and never forms their inner products, so it resolves angles down to eps where LARS stops at
// √eps.
#include <Eigen/Core>
#include <Eigen/Jacobi>
#include <algorithm>
#include <numeric>
#include <vector>

#include "coding/lasso/kernels.hpp"

namespace fewatoms::detail {
namespace {

using Vector = Eigen::VectorXd;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

class SafeLasso {
 public:
  SafeLasso(const Tile<double>& tile, Index row, const LassoParameters& parameters, Job& job)
      : tile_(tile), signal_(tile.signals[row]), job_(job), n_features_(tile.atoms.n_features) {
    penalties_.set(tile, row, parameters);
    // The l2 penalty gives each atom one more coordinate of its own.
    q_.resize(n_features_ + (penalties_.has_ridge() ? tile.atoms.count : 0), 0);
  }

  /// Returns whether the code has become optimal.
  bool solve() {
    const Index patience = 64 + 4 * std::min(tile_.atoms.count, q_.rows());
    for (Index step = 0; step < 16 * patience; ++step) {
      // The check has rounding errors of its own, so a solve that keeps missing narrowly gets more room.
      const auto slack = static_cast<double>(std::min<Index>(4, 1 + step / patience));
      if (!improve(slack * signal_.tolerance(tile_.epsilon, code_.lpNorm<1>()))) return true;
    }
    return false;
  }

  void record(Index row, Solutions& solutions) const {
    std::vector<Index> order(size());
    std::iota(order.begin(), order.end(), 0);
    std::sort(order.begin(), order.end(), [&](Index a, Index b) { return support_[a] < support_[b]; });
    Index place = solutions.add(row, size());
    for (const Index i : order) {
      solutions.atoms[place] = static_cast<std::int32_t>(support_[i]);
      solutions.values[place++] = code_[i] * signal_.scale * signal_.inverse_length(tile_.atoms, support_[i]);
    }
  }

 private:
  // How far to go along a direction, and the position of the atom that reaches zero there, if any.
  struct Stop {
    double length;
    Index leaving = -1;
  };

  Index size() const { return code_.size(); }
  auto factor() const { return r_.topLeftCorner(size(), size()); }
  auto triangle() const { return factor().triangularView<Eigen::Upper>(); }
  auto features(const double* values) const { return Vector::Map(values, n_features_); }
  double stretch(Index atom) const { return signal_.mask == nullptr ? 1 : signal_.stretch[atom]; }

  Vector correlations() const {
    Vector residual = features(signal_.values);
    for (Index i = 0; i < size(); ++i)
      residual -= code_[i] * stretch(support_[i]) * features(tile_.atoms.unit.row(support_[i]));
    if (signal_.mask != nullptr) residual.array() *= features(signal_.mask).array();
    Vector products(tile_.atoms.count);
    multiply<double>(MatrixView<double>(residual.data(), 1, n_features_), *tile_.atoms.transposed,
                     {products.data(), 1, products.size()});
    job_.checkpoint();
    if (signal_.mask != nullptr) products.array() *= Vector::Map(signal_.stretch, products.size()).array();
    return products;
  }

  // Takes one step, unless the code is optimal.
  bool improve(double tolerance) {
    Vector products = correlations();
    Vector imbalances(size());
    for (Index i = 0; i < size(); ++i) {
      const double product = std::exchange(products[support_[i]], 0);
      imbalances[i] = penalties_.imbalance(support_[i], product, code_[i], signs_[i], penalties_.alpha());
    }
    const bool balanced = (imbalances.array().abs() <= tolerance).all();
    Index worst = -1;
    double most = tolerance;
    for (Index j = 0; j < products.size(); ++j) {
      const double excess = penalties_.excess(j, products[j]);
      if (excess > most) std::tie(worst, most) = std::pair(j, excess);
    }
    if (balanced && worst < 0) return false;
    if (balanced && enter(worst, products[worst] > 0 ? 1 : -1, most)) return true;
    // A Newton step on the active coefficients, which undoes their drift.
    const Vector direction =
        triangle().solve(factor().transpose().triangularView<Eigen::Lower>().solve(imbalances));
    move(direction, first_zero(direction, 1));
    return true;
  }

  // Raises the atom's coefficient, with the others making up for it, until its correlation is down to its
  // bound. Returns false, with nothing changed, if only the active atoms' drift made it seem to exceed that.
  bool enter(Index atom, double sign, double excess) {
    for (double coefficient = 0;; job_.checkpoint()) {
      const auto [remainder, projections] = orthogonalize(atom);
      const Vector direction = -sign * triangle().solve(projections);
      const double squared_pivot = remainder.squaredNorm();
      const double noise =
          kRoundingAllowance * std::numeric_limits<double>::epsilon() * (1 + direction.lpNorm<1>());
      const Stop stop =
          first_zero(direction, squared_pivot > noise * noise ? excess / squared_pivot : kInfinity);
      if (stop.length == kInfinity) return coefficient > 0;
      coefficient += stop.length;
      excess = std::max(0.0, excess - stop.length * squared_pivot);
      move(direction, stop);
      if (stop.leaving >= 0) continue;
      const Index last = size();
      if (last == q_.cols()) {
        q_.conservativeResize(Eigen::NoChange, 2 * last + 8);
        r_.conservativeResizeLike(Eigen::MatrixXd::Zero(q_.cols(), q_.cols()));
      }
      r_.col(last).head(last + 1) << projections, std::sqrt(squared_pivot);
      q_.col(last) = remainder / r_(last, last);
      support_.push_back(atom);
      signs_.push_back(sign);
      code_.conservativeResize(last + 1);
      code_[last] = sign * coefficient;
      return true;
    }
  }

  // The atom less its projections on the active ones' directions, and those projections.
  std::pair<Vector, Vector> orthogonalize(Index atom) const {
    Vector remainder = Vector::Zero(q_.rows());
    remainder.head(n_features_) = stretch(atom) * features(tile_.atoms.unit.row(atom));
    if (signal_.mask != nullptr) remainder.head(n_features_).array() *= features(signal_.mask).array();
    if (penalties_.has_ridge()) remainder[n_features_ + atom] = std::sqrt(penalties_.ridge(atom));
    Vector projections = Vector::Zero(size());
    for (int pass = 0; pass < 2; ++pass) {  // The second removes what rounding left of the first.
      const Vector found = q_.leftCols(size()).transpose() * remainder;
      remainder.noalias() -= q_.leftCols(size()) * found;
      projections += found;
    }
    return {remainder, projections};
  }

  Stop first_zero(const Vector& direction, double limit) const {
    Stop first{limit};
    for (Index i = 0; i < size(); ++i) {
      const double rate = -direction[i] * signs_[i];
      const double reach = std::max(0.0, code_[i] * signs_[i]) / rate;
      if (rate > 0 && reach < first.length) first = {reach, i};
    }
    return first;
  }

  void move(const Vector& direction, Stop stop) {
    for (Index i = 0; i < size(); ++i)
      code_[i] = signs_[i] * std::max(0.0, signs_[i] * (code_[i] + stop.length * direction[i]));
    if (stop.leaving < 0) return;
    // Closing the gap leaves one entry below the diagonal in each later column, which a rotation removes.
    for (Index i = stop.leaving; i + 1 < size(); ++i) {
      code_[i] = code_[i + 1];
      r_.col(i).swap(r_.col(i + 1));
      Eigen::JacobiRotation<double> rotation;
      rotation.makeGivens(r_(i, i), r_(i + 1, i));
      r_.middleCols(i, size() - i).applyOnTheLeft(i, i + 1, rotation.adjoint());
      q_.applyOnTheRight(i, i + 1, rotation);
    }
    support_.erase(support_.begin() + stop.leaving);
    signs_.erase(signs_.begin() + stop.leaving);
    code_.conservativeResize(size() - 1);
  }

  const Tile<double>& tile_;
  const Signal<double>& signal_;
  Job& job_;
  Index n_features_;
  Penalties<double> penalties_;
  std::vector<Index> support_;
  std::vector<double> signs_;
  Vector code_;
  Eigen::MatrixXd q_;
  Eigen::MatrixXd r_;
};

}  // namespace

void solve_lasso_safely(const Tile<double>& tile, const LassoParameters& parameters, Solutions& solutions,
                        Job& job) {
  for (Index row = 0; row < tile.size; ++row) {
    SafeLasso lasso(tile, row, parameters, job);
    solutions.count[row] = Solutions::kUnsolved;
    if (lasso.solve()) lasso.record(row, solutions);
  }
}

}  // namespace fewatoms::detail
