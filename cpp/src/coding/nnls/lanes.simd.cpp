// The simplex with one signal in each lane. lift.hpp has the method.
#include "coding/lasso/lane_tile.simd.hpp"
#include "coding/nnls/kernels.hpp"
#include "coding/nnls/lift.hpp"

namespace fewatoms::detail {

template <class Level, class T>
void SimplexLaneKernels<Level, T>::solve(const Tile<T>& tile, Solutions& solutions) {
  constexpr Index kWidth = kLanes<double>;
  const Index count = tile.atoms.count;
  double lengths[kMaxLaneAtoms];
  for (Index j = 0; j < count; ++j) lengths[j] = length_from(tile.atoms.inverse_lengths[j]);
  LaneTile<T> lanes(tile);
  LaneProblem problem;
  problem.count = count;
  problem.positive = true;
  problem.norm = broadcast(1.0);
  for (Index first = 0; first < tile.size; first += kWidth) {
    lanes.load_signals(first, problem.correlations);
    for (Index j = 0; j < count; ++j) problem.limits[j] = Lanes{};
    for (int lane = 0; lane < kWidth; ++lane) {
      const Signal<T>& signal = lanes.signal(lane);
      for (Index i = 0; i < signal.n_excluded; ++i)
        problem.limits[signal.excluded[i]][lane] = kInfinity<double>;
    }
    Lanes shortest = broadcast(kInfinity<double>);
    for (Index j = 0; j < count; ++j) shortest = minimum(shortest, lengths[j] + problem.limits[j]);
    // The last resort refuses a signal that may use no atom.
    if (lane_bits(shortest == kInfinity<double>) != 0) return;
    const Lanes height = generate<double>(
        [&](int lane) { return lift_height(tile.atoms, lanes.signal(lane), shortest[lane]); });
    const Lanes scale = generate<double>([&](int lane) { return lanes.signal(lane).scale; }) / height;
    const Lanes norm = scale * generate<double>([&](int lane) { return lanes.signal(lane).norm; });

    LiftedAtom<Lanes> atoms[kMaxLaneAtoms];
    for (Index i = 0; i < count; ++i) {
      atoms[i] = LiftedAtom<Lanes>::of(lengths[i] / height, scale * problem.correlations[i]);
      for (Index j = 0; j <= i; ++j)
        problem.gram[triangle_place(i, j)] = atoms[i].dot(atoms[j], lanes.gram(i, j), norm * norm + 1);
      problem.correlations[i] = atoms[i].shrink;
      problem.weights[i] = problem.gram[triangle_place(i, i)] / atoms[i].shrink;  // The nearest enters first.
    }
    lanes.solve(problem, solutions, [&](Lanes* code) {
      Lanes sum = {};
      for (Index j = 0; j < count; ++j) sum += (code[j] *= atoms[j].shrink);
      for (Index j = 0; j < count; ++j) code[j] /= sum;
    });
  }
}

template struct SimplexLaneKernels<ThisLevel, float>;
template struct SimplexLaneKernels<ThisLevel, double>;

}  // namespace fewatoms::detail
