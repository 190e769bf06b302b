#include "coding/lasso/active_set.hpp"

#include <Eigen/Core>
#include <Eigen/Jacobi>
#include <algorithm>

#include "coding/ratio_test.hpp"

namespace fewatoms::detail {
namespace {

using Vector = Eigen::VectorXd;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

}  // namespace

void LeastSquares::copy_atom(Index atom, double* target) const {
  auto values = Vector::Map(target, n_features());
  values = Vector::Map(tile_.atoms.unit.row(atom), n_features());
  if (signal_.mask != nullptr)
    values.array() *= signal_.stretch[atom] * Vector::Map(signal_.mask, n_features()).array();
}

void LeastSquares::correlate(const double* residual, double* products) const {
  const Index count = tile_.atoms.count;
  multiply<double>(MatrixView<const double>(residual, 1, n_features()), *tile_.atoms.transposed,
                   {products, 1, count});
  if (signal_.mask != nullptr)
    Vector::Map(products, count).array() *= Vector::Map(signal_.stretch, count).array();
}

void LeastSquares::record(std::vector<std::pair<Index, double>> code, Solutions& solutions) const {
  std::sort(code.begin(), code.end());
  Index place = solutions.add(row_, static_cast<Index>(code.size()));
  for (const auto& [atom, value] : code) {
    solutions.atoms[place] = static_cast<std::int32_t>(atom);
    solutions.values[place++] = value;
  }
}

class ActiveSet::Descent {
 public:
  Descent(const LeastSquares& problem, bool positive, Job& job)
      : problem_(problem), positive_(positive), job_(job) {
    std::vector<double> signal;
    problem.describe(signal, weights_);
    signal_ = Vector::Map(signal.data(), static_cast<Index>(signal.size()));
    q_.resize(signal_.size(), 0);
    atoms_.resize(signal_.size(), 0);
    products_.resize(problem.tile().atoms.count);
  }

  bool solve(double alpha, double budget) {
    budget_ = budget;
    exhausted_ = false;
    const double unit = kRoundingAllowance * problem_.tile().epsilon;
    const double norm = signal_.norm();
    const Index patience = 64 + 4 * std::min(products_.size(), q_.rows());
    for (Index step = 0; step < 16 * patience; ++step) {
      // The check has rounding errors of its own, so a solve that keeps missing narrowly gets more room.
      const auto slack = static_cast<double>(std::min<Index>(4, 1 + step / patience));
      if (!improve(alpha, slack * unit * (norm + code_.lpNorm<1>())) || exhausted_) return true;
    }
    return false;
  }

  std::vector<std::pair<Index, double>> code() const {
    std::vector<std::pair<Index, double>> pairs;
    for (Index i = 0; i < size(); ++i) {
      if (code_[i] != 0) pairs.emplace_back(support_[i], code_[i]);
    }
    return pairs;
  }

  std::vector<double> residual() const {
    return {residual_.data(), residual_.data() + problem_.n_features()};
  }

 private:
  Index size() const { return code_.size(); }
  auto factor() const { return r_.topLeftCorner(size(), size()); }
  auto triangle() const { return factor().triangularView<Eigen::Upper>(); }

  // Takes one step, unless the code is optimal.
  bool improve(double alpha, double tolerance) {
    residual_ = signal_;
    residual_.noalias() -= atoms_.leftCols(size()) * code_;
    problem_.correlate(residual_.data(), products_.data());
    job_.checkpoint();
    Vector imbalances(size());
    for (Index i = 0; i < size(); ++i)
      imbalances[i] = std::exchange(products_[support_[i]], 0) - signs_[i] * alpha * weights_[support_[i]];
    const bool balanced = (imbalances.array().abs() <= tolerance).all();
    Index worst = -1;
    double most = tolerance;
    for (Index j = 0; j < products_.size(); ++j) {
      // Not a number for a barred atom without a penalty, which loses the comparison just the same.
      const double excess = (positive_ ? products_[j] : std::abs(products_[j])) - alpha * weights_[j];
      if (excess > most) std::tie(worst, most) = std::pair(j, excess);
    }
    if (balanced && worst < 0) return false;
    if (balanced && enter(worst, products_[worst] > 0 ? 1 : -1, most)) return true;
    // A Newton step on the active coefficients, which undoes their drift.
    const Vector direction =
        triangle().solve(factor().transpose().triangularView<Eigen::Lower>().solve(imbalances));
    move(direction, first_zero(direction, 1));
    return true;
  }

  // Raises the atom's coefficient, with the others making up for it, until its correlation is down to its
  // bound. Returns false, with nothing changed, if only the active atoms' drift made it seem to exceed that.
  bool enter(Index atom, double sign, double excess) {
    Vector values = Vector::Zero(q_.rows());
    problem_.copy_atom(atom, values.data());
    for (double coefficient = 0;; job_.checkpoint()) {
      const auto [remainder, projections] = orthogonalize(values);
      const Vector direction = -sign * triangle().solve(projections);
      const double squared_pivot = remainder.squaredNorm();
      const double noise =
          kRoundingAllowance * std::numeric_limits<double>::epsilon() * (1 + direction.lpNorm<1>());
      Stop<double> stop =
          first_zero(direction, squared_pivot > noise * noise ? excess / squared_pivot : kInfinity);
      if (stop.length == kInfinity) return coefficient > 0;
      const double rate = weights_[atom] + weighted_sum(direction);
      const double room = budget_ - weights_[atom] * coefficient - weighted_sum(code_);
      exhausted_ = rate > 0 && rate * stop.length > room;
      if (exhausted_) stop = {std::max(0.0, room / rate)};
      coefficient += stop.length;
      excess = std::max(0.0, excess - stop.length * squared_pivot);
      move(direction, stop);
      if (stop.leaving >= 0) continue;
      const Index last = size();
      if (last == q_.cols()) {
        q_.conservativeResize(Eigen::NoChange, 2 * last + 8);
        atoms_.conservativeResize(q_.rows(), q_.cols());
        r_.conservativeResizeLike(Eigen::MatrixXd::Zero(q_.cols(), q_.cols()));
      }
      r_.col(last).head(last + 1) << projections, std::sqrt(squared_pivot);
      q_.col(last) = remainder / r_(last, last);
      atoms_.col(last) = values;
      support_.push_back(atom);
      signs_.push_back(sign);
      code_.conservativeResize(last + 1);
      code_[last] = sign * coefficient;
      return true;
    }
  }

  // The vector less its projections on the active atoms' directions, and those projections.
  std::pair<Vector, Vector> orthogonalize(Vector remainder) const {
    Vector projections = Vector::Zero(size());
    for (int pass = 0; pass < 2; ++pass) {  // The second removes what rounding left of the first.
      const Vector found = q_.leftCols(size()).transpose() * remainder;
      remainder.noalias() -= q_.leftCols(size()) * found;
      projections += found;
    }
    return {std::move(remainder), std::move(projections)};
  }

  // The weighted L1 norm of a code with the present signs, or its rate of change along a direction.
  double weighted_sum(const Vector& values) const {
    double sum = 0;
    for (Index i = 0; i < size(); ++i) sum += weights_[support_[i]] * signs_[i] * values[i];
    return sum;
  }

  Stop<double> first_zero(const Vector& direction, double limit) const {
    return detail::first_zero(
        size(), limit, 0.0, [&](Index i) { return code_[i] * signs_[i]; },
        [&](Index i) { return -direction[i] * signs_[i]; });
  }

  void move(const Vector& direction, Stop<double> stop) {
    for (Index i = 0; i < size(); ++i)
      code_[i] = signs_[i] * std::max(0.0, signs_[i] * (code_[i] + stop.length * direction[i]));
    if (stop.leaving < 0) return;
    // Closing the gap leaves one entry below the diagonal in each later column, which a rotation removes.
    for (Index i = stop.leaving; i + 1 < size(); ++i) {
      code_[i] = code_[i + 1];
      atoms_.col(i) = atoms_.col(i + 1);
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

  const LeastSquares& problem_;
  bool positive_;
  Job& job_;
  double budget_ = kInfinity;
  bool exhausted_ = false;
  std::vector<double> weights_;
  Vector signal_;
  Vector residual_;
  Vector products_;

  // Per active atom.
  std::vector<Index> support_;
  std::vector<double> signs_;
  Vector code_;
  Eigen::MatrixXd atoms_;
  Eigen::MatrixXd q_;
  Eigen::MatrixXd r_;
};

ActiveSet::ActiveSet(const LeastSquares& problem, bool positive, Job& job)
    : descent_(std::make_unique<Descent>(problem, positive, job)) {}
ActiveSet::ActiveSet(const ActiveSet& other) : descent_(std::make_unique<Descent>(*other.descent_)) {}
ActiveSet& ActiveSet::operator=(const ActiveSet& other) {
  if (this != &other) descent_ = std::make_unique<Descent>(*other.descent_);
  return *this;
}
ActiveSet::~ActiveSet() = default;
bool ActiveSet::solve(double alpha, double budget) { return descent_->solve(alpha, budget); }
std::vector<std::pair<Index, double>> ActiveSet::code() const { return descent_->code(); }
std::vector<double> ActiveSet::residual() const { return descent_->residual(); }

}  // namespace fewatoms::detail
