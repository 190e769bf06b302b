#include "coding/correlator.simd.hpp"
#include "coding/lasso/kernels.hpp"
#include "coding/lasso/lars.simd.hpp"

namespace fewatoms::detail {
namespace {

template <class T>
class TileLasso {
 public:
  // Each signal in turn, with its correlations made of Gram rows.
  void solve_with_gram(const Tile<T>& tile, const LassoParameters& parameters, Solutions& solutions,
                       Job& job) {
    const Index n_atoms = tile.atoms.padded_count;
    Lars<T>& solver = solvers_[0];
    T* correlations = correlations_.reserve(n_atoms);
    correlator_.clear(tile.atoms);
    correlator_.run(tile.values, job);
    for (Index row = 0; row < tile.size; ++row) {
      if (solutions.count[row] != Solutions::kUnsolved) continue;
      solver.start(tile, row, parameters);
      do {
        solver.problem().correlations(correlator_.products(row), solver.support(), solver.code(),
                                      solver.size(), correlations);
        if (solver.size() * n_atoms > (1 << 17)) job.checkpoint();
      } while (advance(solver, correlations, solutions, job));
    }
  }

  // All signals in step, so that each round's correlations are one matrix product.
  void solve_in_lockstep(const Tile<T>& tile, const LassoParameters& parameters, Solutions& solutions,
                         Job& job) {
    Lars<T>* running[kTileSignals];
    Index count = 0;
    for (Index row = 0; row < tile.size; ++row) {
      if (solutions.count[row] != Solutions::kUnsolved) continue;
      running[count] = &solvers_[count];
      running[count++]->start(tile, row, parameters);
    }
    while (count > 0) {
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

 private:
  static bool advance(Lars<T>& solver, T* correlations, Solutions& solutions, Job& job) {
    const Outcome outcome = solver.advance(correlations, job);
    if (outcome == Outcome::kSolved)
      solver.problem().record(solver.support(), solver.code(), solver.size(), solutions);
    return outcome == Outcome::kRunning;
  }

  Lars<T> solvers_[kTileSignals];
  Correlator<T> correlator_;
  Buffer<T> correlations_;
};

}  // namespace

template <class Level, class T>
void LassoKernels<Level, T>::solve(const Tile<T>& tile, const LassoParameters& parameters, Scratch& scratch,
                                   Solutions& solutions, Job& job) {
  auto& lasso = scratch.get<TileLasso<T>>();
  if (tile.atoms.gram.data != nullptr) {
    lasso.solve_with_gram(tile, parameters, solutions, job);
  } else {
    lasso.solve_in_lockstep(tile, parameters, solutions, job);
  }
}

template struct LassoKernels<ThisLevel, float>;
template struct LassoKernels<ThisLevel, double>;

}  // namespace fewatoms::detail
