#include "networks/local/filter_map.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "linalg/decompositions.hpp"
#include "networks/deep/pooling.hpp"
#include "networks/deep/windows.hpp"
#include "preprocessing/patch_cutting.hpp"
#include "runtime/check.hpp"
#include "search/winner.hpp"

namespace fewatoms::detail::local {
namespace {

deep::Geometry geometry_of(const Plan& plan, const MapShape& map) {
  LayerOptions options;
  options.window = {plan.window, plan.window};
  options.contrast_floor = 0.05;
  options.whitening = {WhiteningMethod::kZca, {}, 0.25};
  options.n_atoms = plan.side * plan.side;
  options.readout = {plan.pools, plan.pools};
  return {options, map, 0, true};
}

Plan plan_of(const State& state) {
  constexpr Index kLargest = 1024;
  const auto size = [&](const char* name) -> Index {
    const auto value = state.scalar<std::int64_t>(name);
    require(value >= 1 && value <= kLargest, "the saved model's '", name, "' is out of range");
    return value;
  };
  return {size("window"), size("side"), size("pools"), size("n_winners")};
}

bool is_flat(const float* window, Index size) { return std::equal(window + 1, window + size, window); }

Matrix<float> sample_windows(const Matrix<float>& maps, const deep::Geometry& geometry, Random& random) {
  constexpr Index kPerCell = 400;
  const Index count = std::min(kPerCell * geometry.options.n_atoms, maps.rows * geometry.n_positions());
  Matrix<float> windows(std::max(count, 4 * geometry.options.n_atoms), geometry.window_size());
  // Flat windows have nothing to teach, and in sparse images they would be nearly all.
  constexpr Index kMostDraws = 64;
  for (Index i = 0; i < windows.rows; ++i) {
    for (Index draw = 0; draw < kMostDraws && is_flat(windows.row(i), windows.cols); ++draw) {
      const float* map = maps.row(random.below(maps.rows));
      deep::cut_window(geometry, map, random.below(geometry.n_positions()), windows.row(i));
    }
  }
  return windows;
}

// Whether the windows differ by more than their brightness and contrast, and by more than rounding.
bool have_shapes(Matrix<float> windows) {
  constexpr float kRounding = 1e-3F;
  normalize_patches(windows.view(), 0);
  return !std::equal(windows.values.begin() + windows.cols, windows.values.end(), windows.values.begin(),
                     [](float a, float b) { return std::abs(a - b) < kRounding; });
}

// The published rule, twice. A grid that grows, with neighbors that learn as fast as the winner, orders
// itself, but its cells stay too much alike. They then seed a map in which only the winner learns.
Matrix<float> ordered_filters(const Samples& signals, Index side, const Execution& execution) {
  BidirectionalOptions options;
  options.rule = LearningRule::kPaper;
  options.top_down = {0};
  options.grids = {{side, side}};
  options.shared_response = true;

  BidirectionalOptions growing = options;
  growing.pretrain_grids = {{side / 2, side / 2}};
  growing.pretrain_samples = signals.rows / 8;
  BidirectionalNetwork<float> rough(signals.cols, growing);
  rough.partial_fit(signals.middle_rows(0, signals.rows / 2), {}, execution);

  options.lateral = 0;
  BidirectionalNetwork<float> fine(signals.cols, options);
  fine.partial_fit(rough.weights(0), {}, execution);
  fine.partial_fit(signals, {}, execution);
  return fine.weights(0);
}

// A single winner responds with its product. Several respond with their lead over the best cell that lost,
// which is zero at the moment when one of them changes place with it. It spoils `products`.
template <class Kernels>
void compete(float* products, Index n_cells, Index n_winners, Cell* winners, float* responses) {
  for (Index k = 0; k < n_winners; ++k) {
    winners[k] = Kernels::largest(products, n_cells);
    responses[k] = std::exchange(products[winners[k]], kExcluded<float>);
  }
  const float threshold = n_winners > 1 ? products[Kernels::largest(products, n_cells)] : 0;
  for (Index k = 0; k < n_winners; ++k) responses[k] = std::max(responses[k] - threshold, 0.0F);
}

}  // namespace

Plan Plan::for_map(const MapShape& map) {
  Plan plan = map.channels == 1 ? Plan{5, 8, 5, 1} : Plan{4, 16, 4, 6};
  const Index narrowest = std::min(map.height, map.width);
  plan.window = std::min(plan.window, narrowest / 2 + 1);
  plan.pools = std::min(plan.pools, narrowest - plan.window + 1);
  return plan;
}

FilterMap::FilterMap(const Plan& plan, const MapShape& shape, double epsilon, Matrix<float> weights,
                     Matrix<float> kernels)
    : plan_(plan),
      windows_(geometry_of(plan, shape).all_windows()),
      epsilon_(epsilon),
      weights_(std::move(weights)),
      kernels_(std::move(kernels)),
      packed_kernels_(kernels_.view()) {}

FilterMap::FilterMap(const MapShape& shape, const State& state)
    : FilterMap(plan_of(state), shape, state.scalar<double>("epsilon"), state.matrix<float>("weights"),
                state.matrix<float>("kernels")) {
  constexpr float kLargest = 1e12F;
  require(weights_.rows == plan_.side * plan_.side && weights_.cols == windows_.patch_size() &&
              kernels_.rows == weights_.cols && kernels_.cols == weights_.rows,
          "the saved model's 'weights' or 'kernels' have the wrong shape");
  require(epsilon_ >= 0 && plan_.n_winners < weights_.rows &&
              std::all_of(
                  kernels_.values.begin(), kernels_.values.end(),
                  [](float value) { return std::abs(value) < kLargest; }),
          "the saved model's 'epsilon', 'n_winners' or 'kernels' are out of range");
}

std::optional<FilterMap> FilterMap::learn(const Matrix<float>& maps, const MapShape& shape, Random random,
                                          const Execution& execution) {
  const Plan plan = Plan::for_map(shape);
  const deep::Geometry geometry = geometry_of(plan, shape);
  Matrix<float> sample = sample_windows(maps, geometry, random);
  if (!have_shapes(sample)) return {};
  const Preprocessing<float> steps = deep::Windows<float>(geometry, sample, execution).preprocessing();
  Matrix<float> weights = ordered_filters(sample, plan.side, execution);
  // The windows' mean, which is near zero, is left in, so that a flat window gets no response.
  Job job(execution);
  Matrix<float> kernels = product<float>(steps.whitening->matrix().view(), transposed(weights.view()), job);
  for (float& value : kernels.values) value *= steps.scale;
  return FilterMap(plan, shape, steps.epsilon, std::move(weights), std::move(kernels));
}

double FilterMap::flops() const {
  return 2 * static_cast<double>(windows_.n_patches()) * static_cast<double>(kernels_.values.size());
}

LocalFilters FilterMap::filters() const {
  return {{plan_.side, plan_.side}, {plan_.window, plan_.window, windows_.channels}, weights_};
}

MatrixView<float> FilterMap::match(const float* map, Index first, Index count, Scratch& scratch) const {
  MatrixView<float> windows = deep::view_in(scratch.windows, count, kernels_.rows);
  copy_patches(map, windows_, first, windows);
  scratch.varying.clear();
  for (Index i = 0; i < count; ++i) {
    if (is_flat(windows.row(i), windows.cols)) continue;
    const auto place = static_cast<Index>(scratch.varying.size());
    if (place < i) std::copy_n(windows.row(i), windows.cols, windows.row(place));
    scratch.varying.push_back(first + i);
  }
  windows.rows = static_cast<Index>(scratch.varying.size());
  normalize_patches(windows, epsilon_);
  const MatrixView<float> products = deep::view_in(scratch.products, windows.rows, kernels_.cols);
  if (windows.rows > 0) multiply<float>(windows, packed_kernels_, products);
  return products;
}

void FilterMap::respond(const float* map, float* pooled, Scratch& scratch) const {
  constexpr Index kTile = 48;
  const Index total = windows_.n_patches();
  SparseCodes<float>& codes = scratch.codes;
  codes.starts.resize(total + 1);
  codes.atoms.resize(total * plan_.n_winners);
  codes.values.resize(total * plan_.n_winners);
  Index position = 0;
  Index end = 0;
  for (Index first = 0; first < total; first += kTile) {
    const MatrixView<float> products = match(map, first, std::min(kTile, total - first), scratch);
    with_winner_kernels<float>([&](auto kernels) {
      for (Index i = 0; i < products.rows; ++i, end += plan_.n_winners) {
        while (position <= scratch.varying[i]) codes.starts[position++] = end;
        compete<decltype(kernels)>(products.row(i), products.cols, plan_.n_winners, &codes.atoms[end],
                                   &codes.values[end]);
      }
    });
  }
  while (position <= total) codes.starts[position++] = end;
  const Extent positions{windows_.down.count(), windows_.across.count()};
  Pool<float>(Pooling::kBilinear, true, positions, {plan_.pools, plan_.pools}, weights_.rows)
      .apply(codes, pooled);
}

State FilterMap::state() const {
  State state;
  state.put_scalar<std::int64_t>("window", plan_.window);
  state.put_scalar<std::int64_t>("side", plan_.side);
  state.put_scalar<std::int64_t>("pools", plan_.pools);
  state.put_scalar<std::int64_t>("n_winners", plan_.n_winners);
  state.put_scalar("epsilon", epsilon_);
  state.put_matrix("weights", weights_);
  state.put_matrix("kernels", kernels_);
  return state;
}

}  // namespace fewatoms::detail::local
