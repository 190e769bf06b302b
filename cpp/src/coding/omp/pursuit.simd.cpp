// OMP's greedy loop: when to stop, when to hand a signal to the repair, and how to keep coefficients
// positive.
#include "coding/correlator.simd.hpp"
#include "coding/omp/direct.simd.hpp"
#include "coding/omp/kernels.hpp"
#include "coding/omp/screened.simd.hpp"
#include "coding/omp/table.simd.hpp"

namespace fewatoms::detail {
namespace {

// A `Space` holds the chosen atoms and the fit on them. It finds the best() atom, can examine() any atom and
// then accept() it, and can truncate() the support. fit() updates its code(), and solve() does so to full
// accuracy.
template <class T, class Space>
class Pursuit {
 public:
  /// Returns whether the signal needs any step.
  template <class... SpaceArguments>
  bool start(const Tile<T>& tile, Index row, const OmpParameters& parameters, Solutions& solutions,
             SpaceArguments... more) {
    problem_.set(tile, row);
    const Signal<T>& signal = problem_.signal();
    parameters_ = parameters;
    parameters_.max_atoms =
        minimum(own_or(signal.limits.n_nonzero, parameters.max_atoms), tile.atoms.n_features);
    parameters_.max_squared_error = own_or(signal.limits.max_squared_error, parameters.max_squared_error);
    solutions_ = &solutions;
    space_.start(problem_, parameters_, more...);
    target_ = static_cast<T>(minimum<double>(parameters_.max_squared_error / signal.scale / signal.scale,
                                             2 * signal.norm * signal.norm));
    steps_ = 0;
    amplification_ = 0;
    return !(signal.norm == 0 || meets_target()) || finish();
  }

  /// Adds one atom. Returns false once the signal has been recorded or given up.
  bool step() {
    Index atom = space_.best();
    Candidate<T> candidate = examine(atom);
    // Far above the noise of any well-conditioned fit, which saves solving for the coefficients at each step.
    const T clear = 64 * problem_.tolerance(0);
    if (!(size_of(candidate.correlation) > clear && is_independent(candidate))) {
      const T tolerance = problem_.tolerance(space_.solve());
      for (;;) {
        atom = space_.best();
        if (largest(space_.correlations()) <= tolerance) return finish(count_near(tolerance) > size());
        candidate = examine(atom);
        if (size_of(candidate.correlation) > tolerance && is_independent(candidate)) break;
        if constexpr (Space::kResolvesAnyAngle) {
          if (space_.pass_over(atom)) continue;
          return finish();
        }
        return give_up();
      }
    }
    if (parameters_.positive) previous_.grow(parameters_.max_atoms);
    space_.accept(atom, candidate);
    if constexpr (kProvisional<T>) amplification_ += 1 / candidate.squared_pivot;
    if constexpr (Space::kResolvesAnyAngle) {
      if (fits_noise(candidate)) {
        // The residual rule takes a near copy of a chosen atom as readily as any other. The correlation rule
        // takes one only when no other helps, so it starts over, and may stop there.
        if (std::exchange(parameters_.by_residual, false)) {
          space_.start(problem_, parameters_);
          return true;
        }
        space_.truncate(size() - 1);
        return finish();
      }
    }
    if (parameters_.positive && !keep_positive()) return give_up();
    // Atoms that leave make room for others, but each exchange lowers the error, so few are ever needed.
    if (++steps_ > 64 * parameters_.max_atoms) return give_up();
    return (space_.size() < parameters_.max_atoms && !meets_target()) || finish();
  }

  Space& space() { return space_; }
  Index size() const { return space_.size(); }

 private:
  // Coefficients this many times the signal cancel a quarter of float64's digits.
  static constexpr T kMostCancellation = 8192;

  template <class U>
  U largest(const U* correlations) const {
    return Sides<U>(parameters_.positive).largest(correlations, problem_.atoms().padded_count);
  }

  // The atoms, chosen ones included, whose correlation could be above zero but for rounding.
  Index count_near(T tolerance) const {
    Index count = 0;
    for (Index j = 0; kProvisional<T> && j < problem_.atoms().count; ++j) {
      count += size_of(space_.correlations()[j]) > -2 * tolerance && problem_.may_use(j);
    }
    return count;
  }

  // An error target below the noise is met, if at all, by nearly dependent atoms with huge coefficients.
  bool cancels_toward_target(T mass) const {
    return parameters_.max_squared_error >= 0 && !parameters_.positive &&
           mass > kMostCancellation * problem_.signal().norm;
  }

  // Of the atom just accepted. One that removes most of the error has found a part of the signal.
  bool fits_noise(Candidate<T> added) {
    return parameters_.max_squared_error >= 0 && cancels_toward_target(space_.solve()) &&
           added.correlation * added.correlation < added.squared_pivot * space_.squared_error();
  }

  T size_of(T correlation) const { return parameters_.positive ? correlation : absolute(correlation); }

  // Below √eps, half the digits of a pivot are rounding error.
  bool is_independent(Candidate<T> candidate) const {
    return candidate.squared_pivot > (Space::kResolvesAnyAngle ? 0 : square_root(kEpsilon<T>));
  }

  Candidate<T> examine(Index atom) {
    return problem_.may_use(atom) ? space_.examine(atom) : Candidate<T>{0, 0};
  }

  bool meets_target() {
    if (parameters_.max_squared_error < 0) return false;
    const T norm = problem_.signal().norm;
    const T estimate = space_.squared_error();
    if (estimate > target_ + 64 * problem_.tolerance(0) * norm) return false;
    const T mass = space_.solve();
    if (estimate < target_ - problem_.tolerance(mass) * (norm + mass)) return true;
    return problem_.squared_error(space_.atoms(), space_.code(), size()) <= target_;
  }

  // Lawson and Hanson's inner loop: go from the last positive code toward the new fit, drop the first atom
  // whose coefficient reaches zero, and fit again.
  bool keep_positive() {
    previous_[space_.size() - 1] = 0;
    for (;;) {
      space_.fit();
      const Index size = space_.size();
      const T* fit = space_.code();
      // A coefficient that the fit leaves at zero or below must go, even if it has nowhere to fall.
      const Stop<T> first = first_zero(
          size, kInfinity<T>, T{-1}, [&](Index i) { return previous_[i]; },
          [&](Index i) { return fit[i] > 0 ? -1 : previous_[i] - fit[i]; });
      if (first.leaving < 0) {
        std::memcpy(previous_.data(), fit, size * sizeof(T));
        return true;
      }
      for (Index i = 0; i < size; ++i) previous_[i] += first.length * (fit[i] - previous_[i]);
      space_.truncate(first.leaving);
      for (Index i = first.leaving + 1; i < size; ++i) {
        previous_[i - 1] = previous_[i];
        const Index atom = space_.atoms()[i];
        const Candidate<T> candidate = space_.examine(atom);
        if (!is_independent(candidate)) return false;
        space_.accept(atom, candidate);
      }
    }
  }

  // Noise in the correlations moves the fit by that noise over each pivot. If it may also have `hidden` an
  // atom, only an error at the floor shows that nothing was lost.
  bool loses_nothing(T mass, bool hidden) {
    const auto is_negligible = [&](T noise, T error) {
      return !hidden && noise * noise * amplification_ <= kNegligibleLoss * error;
    };
    const T tolerance = problem_.tolerance(mass);
    const T norm = problem_.signal().norm;
    if (is_negligible(tolerance, space_.squared_error() - tolerance * (norm + mass))) return true;
    const T error = problem_.squared_error(space_.atoms(), space_.code(), size());
    return is_negligible(problem_.noise(space_.code(), size()), minimum(error, norm * norm)) ||
           problem_.is_exact(error, mass, space_.atoms(), size());
  }

  bool finish(bool hidden = false) {
    const T mass = space_.solve();
    if (!Space::kResolvesAnyAngle && cancels_toward_target(mass)) return give_up();
    if (kProvisional<T> && !loses_nothing(mass, hidden)) return give_up();
    // The last correction can take a coefficient of rounding size below zero.
    for (Index i = 0; parameters_.positive && i < size(); ++i)
      space_.code()[i] = maximum<T>(space_.code()[i], 0);
    problem_.record(space_.atoms(), space_.code(), space_.size(), *solutions_);
    return false;
  }

  bool give_up() {
    problem_.give_up(*solutions_);
    return false;
  }

  Problem<T> problem_;
  Space space_;
  OmpParameters parameters_;
  Solutions* solutions_ = nullptr;
  T target_ = 0;
  Index steps_ = 0;
  T amplification_ = 0;  // The sum of the inverse squared pivots.
  Buffer<T> previous_;
};

template <class T>
class TileOmp {
 public:
  void solve(const Tile<T>& tile, const OmpParameters& parameters, Solutions& solutions, Job& job) {
    if (tile.atoms.gram.data == nullptr) {
      solve_in_lockstep(tile, parameters, solutions, job);
    } else if (tile.atoms.int16_gram.data == nullptr || (parameters.by_residual && parameters.positive)) {
      solve_in_turn(tables_, tile, parameters, solutions, job);
    } else {
      solve_in_turn(screened_, tile, parameters, solutions, job);
    }
  }

 private:
  using Direct = Pursuit<T, DirectSpace<T>>;

  template <template <class, bool> class Space>
  struct BySelection {
    Pursuit<T, Space<T, false>> correlation;
    Pursuit<T, Space<T, true>> residual;
  };

  template <class Solvers>
  [[gnu::noinline]] void solve_in_turn(Solvers& solvers, const Tile<T>& tile, const OmpParameters& parameters,
                                       Solutions& solutions, Job& job) {
    correlator_.clear(tile.atoms);
    correlator_.run(tile.values, job);
    const auto solve_all = [&](auto& solver) {
      for (Index row = 0; row < tile.size; ++row) {
        if (!solver.start(tile, row, parameters, solutions, correlator_.products(row))) continue;
        while (solver.step()) {
          if (solver.size() * tile.atoms.padded_count > (1 << 17)) job.checkpoint();
        }
      }
    };
    parameters.by_residual ? solve_all(solvers.residual) : solve_all(solvers.correlation);
  }

  // All signals in step, so that each step's correlations are one matrix product.
  void solve_in_lockstep(const Tile<T>& tile, const OmpParameters& parameters, Solutions& solutions,
                         Job& job) {
    Direct* running[kTileSignals];
    Index count = 0;
    for (Index row = 0; row < tile.size; ++row) {
      if (direct_[row].start(tile, row, parameters, solutions)) running[count++] = &direct_[row];
    }
    while (count > 0) {
      correlator_.clear(tile.atoms);
      for (Index i = 0; i < count; ++i) running[i]->space().request(correlator_);
      correlator_.run(job);
      for (Index i = 0, before = std::exchange(count, 0); i < before; ++i) {
        running[i]->space().receive(correlator_);
        if (running[i]->step()) running[count++] = running[i];
        if (running[i]->size() * tile.atoms.n_features > (1 << 15)) job.checkpoint();
      }
    }
  }

  BySelection<TableSpace> tables_;
  BySelection<ScreenedSpace> screened_;
  Direct direct_[kTileSignals];
  Correlator<T> correlator_;
};

}  // namespace

template <class Level, class T>
void OmpKernels<Level, T>::solve(const Tile<T>& tile, const OmpParameters& parameters, Scratch& scratch,
                                 Solutions& solutions, Job& job) {
  scratch.get<TileOmp<T>>().solve(tile, parameters, solutions, job);
}

template struct OmpKernels<ThisLevel, float>;
template struct OmpKernels<ThisLevel, double>;

}  // namespace fewatoms::detail
