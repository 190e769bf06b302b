// The lasso with one signal in each lane.
#include "coding/lasso/lane_tile.simd.hpp"

namespace fewatoms::detail {

template <class Level, class T>
void LassoLaneKernels<Level, T>::solve(const Tile<T>& tile, const LassoParameters& parameters,
                                       Solutions& solutions) {
  constexpr Index kWidth = kLanes<double>;
  const Index count = tile.atoms.count;
  LaneTile<T> lanes(tile);
  Penalties<T> penalties[kWidth];
  penalties[0].set(tile, 0, parameters);
  LaneProblem problem;
  problem.count = count;
  problem.positive = parameters.positive;
  for (Index i = 0; i < count; ++i) {
    for (Index j = 0; j <= i; ++j) problem.gram[triangle_place(i, j)] = broadcast(lanes.gram(i, j));
    problem.gram[triangle_place(i, i)] += static_cast<double>(penalties[0].ridge(i));
  }
  for (Index first = 0; first < tile.size; first += kWidth) {
    lanes.load_signals(first, problem.correlations);
    for (int lane = 0; lane < kWidth; ++lane) penalties[lane].set(tile, lanes.row(lane), parameters);
    problem.norm = generate<double>([&](int lane) { return lanes.signal(lane).norm; });
    const Lanes alpha = generate<double>([&](int lane) { return penalties[lane].alpha(); });
    for (Index j = 0; j < count; ++j) {
      const Lanes lengths =
          generate<double>([&](int lane) { return lanes.signal(lane).relative_lengths[j]; });
      const Lanes weights = lengths > 0 ? 1 / lengths : Lanes{};
      problem.limits[j] = lengths > 0 ? alpha * weights : broadcast(kInfinity<double>);
      problem.weights[j] = maximum(weights, broadcast(1.0));
    }
    const Lanes scale = generate<double>([&](int lane) { return lanes.signal(lane).scale; });
    lanes.solve(problem, solutions, [&](Lanes* code) {
      for (Index j = 0; j < count; ++j) code[j] = code[j] * scale * tile.atoms.inverse_lengths[j];
    });
  }
}

template struct LassoLaneKernels<ThisLevel, float>;
template struct LassoLaneKernels<ThisLevel, double>;

}  // namespace fewatoms::detail
