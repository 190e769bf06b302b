#include "kernels/coding.hpp"
#include "kernels/vector/lars.hpp"

namespace fewatoms::detail {
namespace {

// `code` is dense, and normalised like the problem.
double violation(const LassoProblem<double>& problem, const double* code, const double* correlations) {
  const Index n_atoms = problem.atoms().count;
  const double mass = absolute_sum(code, n_atoms);
  if (!(mass < kInfinity<double>)) return kInfinity<double>;
  double worst = 0;
  for (Index j = 0; j < n_atoms; ++j) {
    if (code[j] == 0) {
      worst = maximum(worst, problem.excess(j, correlations[j]));
    } else {
      if (problem.positive() && code[j] < 0) return kInfinity<double>;
      const double sign = code[j] > 0 ? 1 : -1;
      worst = maximum(worst, absolute(problem.imbalance(j, correlations[j], code[j], sign, problem.alpha())));
    }
  }
  return worst == 0 ? 0 : worst * kRoundingAllowance / problem.tolerance(mass);
}

}  // namespace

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
    const double alpha =
        lambda <= solver.problem().alpha() ? rule.alpha : lambda * tile.signals[0].scale * tile.atoms.longest;
    listener.knot(listener.context, {alpha, code.used, code.atoms.data(), code.values.data()});
    job.checkpoint();
  });
}

template <class Level>
void LassoPathKernels<Level>::check(const Tile<double>& tile, const LassoRule& rule, Knot* knots, Index count,
                                    Job& job) {
  const Index width = tile.atoms.padded_count;
  LassoProblem<double> problem;
  problem.set(tile, 0, rule);
  Buffer<double> codes(count * width);
  Buffer<double> halfway(2 * width);
  Correlator<double> correlator;
  correlator.clear(tile.atoms);
  for (Index i = 0; i < count; ++i) {
    const Knot& knot = knots[i];
    for (Index p = 0; p < knot.count; ++p) {
      const double value = knot.values[p] / (problem.inverse_length(knot.atoms[p]) * problem.signal().scale);
      codes[i * width + knot.atoms[p]] = halfway[p] = value;
    }
    problem.residual(knot.atoms, halfway.data(), knot.count, correlator.add());
  }
  correlator.run(job);
  for (Index i = 0; i < count; ++i) {
    const double* code = &codes[i * width];
    problem.finish_correlations(correlator.products(i));
    problem.set(tile, 0, {knots[i].alpha, rule.l2, rule.positive});
    knots[i].violation = violation(problem, code, correlator.products(i));
    if (i == 0) continue;
    for (Index j = 0; j < width; j += kLanes<double>) {
      store(&halfway[j], (load(code + j) + load(code - width + j)) / 2);
      store(&halfway[width + j],
            (load(correlator.products(i) + j) + load(correlator.products(i - 1) + j)) / 2);
    }
    problem.set(tile, 0, {knots[i].alpha / 2 + knots[i - 1].alpha / 2, rule.l2, rule.positive});
    knots[i].violation_halfway = violation(problem, halfway.data(), &halfway[width]);
  }
}

template struct LassoPathKernels<ThisLevel>;

}  // namespace fewatoms::detail
