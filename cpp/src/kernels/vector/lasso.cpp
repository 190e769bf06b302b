#include "kernels/coding.hpp"
#include "kernels/vector/lars.hpp"
#include "kernels/vector/safe_lasso.hpp"

namespace fewatoms::detail {
namespace {

template <class T>
class TileLasso {
 public:
  // Each signal in turn, with its correlations made of Gram rows.
  void solve_with_gram(const Tile<T>& tile, const LassoRule& rule, Solutions& solutions, Job& job) {
    const Index n_atoms = tile.atoms.padded_count;
    Lars<T>& solver = solvers_[0];
    T* correlations = correlations_.reserve(n_atoms);
    correlator_.clear(tile.atoms);
    correlator_.run(tile.values, job);
    for (Index row = 0; row < tile.size; ++row) {
      solver.start(tile, row, rule);
      do {
        subtract_rows(correlator_.products(row), tile.atoms.gram, solver.support(), solver.code(),
                      solver.size(), n_atoms, correlations);
        if (solver.size() * n_atoms > (1 << 17)) job.checkpoint();
      } while (advance(solver, correlations, solutions, job));
    }
  }

  // All signals in step, so that each round's correlations are one matrix product.
  void solve_in_lockstep(const Tile<T>& tile, const LassoRule& rule, Solutions& solutions, Job& job) {
    Lars<T>* running[kTileSignals];
    for (Index row = 0; row < tile.size; ++row) {
      running[row] = &solvers_[row];
      running[row]->start(tile, row, rule);
    }
    for (Index count = tile.size; count > 0;) {
      correlator_.clear(tile.atoms);
      for (Index i = 0; i < count; ++i) {
        Lars<T>& solver = *running[i];
        solver.problem().residual(solver.support(), solver.code(), solver.size(), correlator_.add());
      }
      correlator_.run(job);
      count = 0;
      for (Index i = 0; i < correlator_.count(); ++i, job.checkpoint()) {
        running[i]->problem().finish_correlations(correlator_.products(i));
        if (advance(*running[i], correlator_.products(i), solutions, job)) running[count++] = running[i];
      }
    }
  }

  SafeLasso& safe() { return safe_; }

 private:
  static bool advance(Lars<T>& solver, T* correlations, Solutions& solutions, Job& job) {
    const Outcome outcome = solver.advance(correlations, job);
    if (outcome == Outcome::kSolved)
      solver.problem().record(solver.support(), solver.code(), solver.size(), solutions);
    if (outcome == Outcome::kStuck) solver.problem().give_up(solutions);
    return outcome == Outcome::kRunning;
  }

  Lars<T> solvers_[kTileSignals];
  SafeLasso safe_;
  Correlator<T> correlator_;
  Buffer<T> correlations_;
};

}  // namespace

template <class Level, class T>
void LassoKernels<Level, T>::solve(const Tile<T>& tile, const LassoRule& rule, Scratch& scratch,
                                   Solutions& solutions, Job& job) {
  auto& lasso = scratch.get<TileLasso<T>>();
  if constexpr (std::is_same_v<T, double>) {
    if (tile.last_resort) {
      for (Index row = 0; row < tile.size; ++row) lasso.safe().solve(tile, row, rule, solutions, job);
      return;
    }
  }
  if (tile.atoms.gram.data != nullptr) {
    lasso.solve_with_gram(tile, rule, solutions, job);
  } else {
    lasso.solve_in_lockstep(tile, rule, solutions, job);
  }
}

template <class Level>
void LassoPathKernels<Level>::trace(const Tile<double>& tile, const LassoRule& rule, KnotListener listener,
                                    Job& job) {
  Correlator<double> correlator;
  correlator.clear(tile.atoms);
  correlator.run(tile.values, job);
  Lars<double> solver;
  Solutions code;
  solver.trace(tile, rule, correlator.products(0), job, [&](double lambda) {
    code.used = 0;
    solver.problem().record(solver.support(), solver.code(), solver.size(), code);
    const bool last = lambda <= solver.problem().alpha();
    listener.knot(listener.context, last ? rule.alpha : lambda * tile.signals[0].scale * tile.atoms.longest,
                  code);
    job.checkpoint();
  });
}

template <class Level>
double LassoPathKernels<Level>::violation(const Tile<double>& tile, const LassoRule& rule,
                                          const double* code) {
  const Atoms<double>& atoms = tile.atoms;
  LassoProblem<double> problem;
  problem.set(tile, 0, rule);
  Buffer<std::int32_t> support(atoms.padded_count);
  Buffer<double> values(atoms.padded_count);
  Index count = 0;
  for (std::int32_t j = 0; j < atoms.count; ++j) {
    if (code[j] == 0) continue;
    if (!(absolute(code[j]) < kInfinity<double>) || (rule.positive && code[j] < 0)) return kInfinity<double>;
    support[count] = j;
    values[count++] = code[j] / problem.inverse_length(j) / problem.signal().scale;
  }
  Buffer<double> residual(problem.width());
  Buffer<double> correlations(atoms.padded_count);
  problem.residual(support.data(), values.data(), count, residual.data());
  multiply<double>(MatrixView<double>(residual.data(), 1, atoms.n_features), *atoms.transposed,
                   {correlations.data(), 1, atoms.padded_count});
  problem.finish_correlations(correlations.data());
  double worst = 0;
  for (Index i = 0; i < count; ++i) {
    const double sign = values[i] > 0 ? 1 : -1;
    const double imbalance =
        problem.imbalance(support[i], correlations[support[i]], values[i], sign, problem.alpha());
    worst = maximum(worst, absolute(imbalance));
    correlations[support[i]] = 0;
  }
  for (Index j = 0; j < atoms.count; ++j) worst = maximum(worst, problem.excess(j, correlations[j]));
  return worst == 0 ? 0 : worst * kRoundingAllowance / problem.tolerance(absolute_sum(values.data(), count));
}

template struct LassoKernels<ThisLevel, float>;
template struct LassoKernels<ThisLevel, double>;
template struct LassoPathKernels<ThisLevel>;

}  // namespace fewatoms::detail
