#include "fewatoms/map.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "input/samples.hpp"
#include "io/fields.hpp"
#include "networks/map/training.hpp"
#include "runtime/check.hpp"
#include "runtime/machine.hpp"

namespace fewatoms {
namespace {

using detail::Job;
using detail::require;
namespace parts = detail::map;

constexpr const char* kModelName = "SelfOrganizingMap";
constexpr double kMaxRadius = 1e6;

template <class T>
Matrix<T> result_matrix(Index rows, Index cols) {
  detail::require_memory(static_cast<double>(rows) * static_cast<double>(cols) * sizeof(T),
                         "the result for X");
  return {rows, cols};
}

template <class T>
T cosine(const T* row, const parts::Cells<T>& cells, detail::Cell cell) {
  return detail::with_winner_kernels<T>(
      [&](auto kernels) { return kernels.dot(row, cells.weights().row(cell), cells.weights().cols); });
}

// Calls visit(row of X, its block, its row in the block).
template <class T, class Visit>
void for_each_match(const parts::Cells<T>& cells, const Samples& X, Metric metric, Index count,
                    const Execution& execution, const Visit& visit) {
  Job job(execution);
  job.begin("matching", X.rows);
  parts::Search<T>(cells, X.rows, job).run(X, metric, count, [&](const parts::Matched<T>& block) {
    for (Index i = 0; i < block.rows.rows; ++i) visit(block.first + i, block, i);
    job.advance(block.rows.rows);
  });
}

void list_fields(detail::Fields& field, MapOptions& options) {
  field.sizes("grid", options.grid.rows, options.grid.cols);
  field("metric", options.metric, {"cosine", "euclidean"});
  field("radius", options.radius);
  field("n_epochs", options.n_epochs);
  field("seed", options.seed);
}

std::int64_t read_count(const State& state, const char* name, std::int64_t most) {
  const auto count = state.scalar<std::int64_t>(name);
  require(count >= 0 && count <= most, "the state's ", name, " is out of range");
  return count;
}

template <class T>
Matrix<T> read_places(const State& state, const char* name, Index rows, Index cols) {
  constexpr T kLargest = sizeof(T) == 4 ? 1e33 : 1e273;  // A cell that never wins may lie beyond the samples.
  Matrix<T> places = state.matrix<T>(name, rows, cols);
  require(
      std::all_of(places.values.begin(), places.values.end(), [=](T x) { return std::abs(x) <= kLargest; }),
      "the state's ", name, " are out of range");
  return places;
}

}  // namespace

void MapOptions::validate() const {
  constexpr Index kMaxCells = Index{1} << 24;
  constexpr Index kMaxEpochs = 1000000;
  require(grid.rows > 0 && grid.cols > 0 && grid.rows <= kMaxCells / grid.cols,
          "grid must have positive sides, and at most ", kMaxCells, " cells, got ", grid.rows, " x ",
          grid.cols);
  if (radius) require(*radius >= 0 && *radius <= kMaxRadius, "radius must be from 0 to 1e6, got ", *radius);
  require(n_epochs >= 1 && n_epochs <= kMaxEpochs, "n_epochs must be from 1 to ", kMaxEpochs, ", got ",
          n_epochs);
}

State MapOptions::state() const { return detail::write_fields(*this, list_fields); }

MapOptions MapOptions::from_state(const State& state) {
  const MapOptions options = detail::read_fields(state, list_fields);
  options.validate();
  return options;
}

template <class T>
SelfOrganizingMap<T>::SelfOrganizingMap(Index n_features, const MapOptions& options) : options_(options) {
  options.validate();
  require(n_features > 0, "n_features must be positive, got ", n_features);
  // For each cell: sums in double, and the samples and copies of the weights that training holds.
  constexpr double kBytesPerWeight = 4 * sizeof(double) + 18 * sizeof(T);
  detail::require_memory(
      static_cast<double>(options.grid.cells()) * (static_cast<double>(n_features) + 8) * kBytesPerWeight,
      "a map with so many cells (grid)");
  waiting_.cols = n_features;
}

template <class T>
SelfOrganizingMap<T> SelfOrganizingMap<T>::fit(const Samples& X, const MapOptions& options,
                                               const Execution& execution) {
  detail::require_rows(X, "X");
  SelfOrganizingMap map(X.cols, options);
  Job job(execution);
  map.learned_ = parts::learn_all<T>(X, options, job);
  map.n_seen_ = X.rows;
  return map;
}

template <class T>
Index SelfOrganizingMap<T>::samples_until_update() const {
  return parts::block_size(learned_ ? learned_->n_learned : 0, options_.grid) - waiting_.rows;
}

template <class T>
void SelfOrganizingMap<T>::partial_fit(const Samples& X, const Execution& execution) {
  detail::require_width(X, n_features(), "X");
  Job job(execution);
  if (X.rows < samples_until_update()) {
    parts::append_rows(X, 0, nullptr, X.rows, options_.metric, waiting_, job);
    n_seen_ += X.rows;
    return;
  }
  job.begin("learning", X.rows);
  SelfOrganizingMap next = *this;
  for (Index first = 0; first < X.rows;) {
    job.checkpoint();
    const Index count = std::min(X.rows - first, next.samples_until_update());
    parts::append_rows(X, first, nullptr, count, options_.metric, next.waiting_, job);
    if (next.samples_until_update() == 0) {
      next.learned_ = parts::learn_block(next.learned_.get(), next.waiting_, options_, job);
      next.waiting_ = Matrix<T>(0, X.cols);
    }
    first += count;
    job.advance(count);
  }
  next.n_seen_ += X.rows;
  *this = std::move(next);
}

template <class T>
const parts::Learned<T>& SelfOrganizingMap<T>::learned_for(const Samples& X) const {
  detail::require_width(X, n_features(), "X");
  require(learned_ != nullptr, "the map has not learned from any ",
          options_.metric == Metric::kCosine ? "nonzero " : "", "sample yet");
  return *learned_;
}

template <class T>
std::vector<std::int32_t> SelfOrganizingMap<T>::predict(const Samples& X, const Execution& execution) const {
  const parts::Cells<T>& cells = learned_for(X).layout.cells;
  Matrix<std::int32_t> winners = result_matrix<std::int32_t>(X.rows, 1);
  for_each_match(
      cells, X, options_.metric, 1, execution,
      [&](Index row, const parts::Matched<T>& block, Index i) { winners(row, 0) = block.best(i, 0); });
  return std::move(winners.values);
}

template <class T>
BestCells<T> SelfOrganizingMap<T>::best_cells(const Samples& X, Index count,
                                              const Execution& execution) const {
  const parts::Cells<T>& cells = learned_for(X).layout.cells;
  require(count >= 1 && count <= options_.grid.cells(), "count must be from 1 to ", options_.grid.cells(),
          ", got ", count);
  BestCells<T> result{result_matrix<std::int32_t>(X.rows, count), result_matrix<T>(X.rows, count)};
  const bool by_cosine = options_.metric == Metric::kCosine;
  for_each_match(cells, X, options_.metric, count, execution,
                 [&](Index row, const parts::Matched<T>& block, Index i) {
                   std::vector<T> scratch(by_cosine ? 0 : X.cols);
                   for (Index k = 0; k < count; ++k) {
                     const detail::Cell cell = result.cells(row, k) = block.best(i, k);
                     result.scores(row, k) =
                         by_cosine ? cosine(block.rows.row(i), cells, cell)
                                   : static_cast<T>(distance(block.rows.row(i), cells, cell, scratch.data()));
                   }
                 });
  return result;
}

template <class T>
SparseCodes<T> SelfOrganizingMap<T>::encode(const Samples& X, const Execution& execution) const {
  const parts::Cells<T>& cells = learned_for(X).layout.cells;
  detail::require_memory(static_cast<double>(X.rows) * (12 + sizeof(T)), "the result for X");
  SparseCodes<T> codes;
  codes.n_atoms = options_.grid.cells();
  codes.starts.resize(X.rows + 1);
  codes.atoms.resize(X.rows);
  codes.values.resize(X.rows);
  for_each_match(
      cells, X, options_.metric, 1, execution, [&](Index row, const parts::Matched<T>& block, Index i) {
        const detail::Cell cell = codes.atoms[row] = block.best(i, 0);
        const double value = options_.metric == Metric::kCosine
                                 ? block.lengths[i] * cosine(block.rows.row(i), cells, cell)
                                 : 1;
        require(std::abs(value) <= std::numeric_limits<T>::max(), "the code of row ", row, " of X overflows");
        codes.values[row] = static_cast<T>(value);
      });
  Index kept = 0;
  for (Index row = 0; row < X.rows; ++row) {
    codes.atoms[kept] = codes.atoms[row];
    codes.values[kept] = codes.values[row];
    codes.starts[row + 1] = kept += codes.values[row] != 0 ? 1 : 0;
  }
  codes.atoms.resize(kept);
  codes.values.resize(kept);
  return codes;
}

template <class T>
MapErrors SelfOrganizingMap<T>::errors(const Samples& X, const Execution& execution) const {
  Job job(execution);
  return parts::errors_of(learned_for(X).layout.cells, X, options_.metric, job);
}

template <class T>
Matrix<T> SelfOrganizingMap<T>::weights() const {
  return learned_ ? learned_->layout.cells.weights() : Matrix<T>(options_.grid.cells(), n_features());
}

template <class T>
std::vector<std::int64_t> SelfOrganizingMap<T>::wins() const {
  return learned_ ? learned_->wins : std::vector<std::int64_t>(options_.grid.cells());
}

template <class T>
State SelfOrganizingMap<T>::state() const {
  State state;
  state.texts["model"] = kModelName;
  state.put_part("options", options_.state());
  state.put_matrix("waiting", waiting_);
  state.put_scalar("n_seen", n_seen_);
  if (!learned_) return state;
  state.put_matrix("weights", learned_->layout.cells.weights());
  state.put_vector<double>("radii", {learned_->layout.radii.down, learned_->layout.radii.across});
  state.put_vector("wins", learned_->wins);
  state.put_matrix("points", learned_->points);
  state.put_vector("masses", learned_->masses);
  state.put_scalar("n_recent", learned_->n_recent);
  state.put_scalar("n_learned", learned_->n_learned);
  state.put_scalar("n_ordered", learned_->n_ordered);
  return state;
}

template <class T>
SelfOrganizingMap<T> SelfOrganizingMap<T>::from_state(const State& state) {
  constexpr std::int64_t kMostSamples = std::int64_t{1} << 60;
  require(state.text("model") == kModelName, "the saved model is not a ", kModelName);
  Matrix<T> waiting = read_places<T>(state, "waiting", State::kAny, State::kAny);
  SelfOrganizingMap map(waiting.cols, MapOptions::from_state(state.part("options")));
  map.waiting_ = std::move(waiting);
  map.n_seen_ = read_count(state, "n_seen", kMostSamples);
  if (state.has("weights")) {
    const Grid grid = map.options_.grid;
    const auto radii = state.vector<double>("radii", 2);
    require(radii[0] >= 0 && radii[1] >= 0, "the state's radii are negative");
    const Execution one_thread{1, nullptr};
    Job job(one_thread);
    parts::Learned<T> learned{
        {{grid, read_places<T>(state, "weights", grid.cells(), map.n_features()), map.options_.metric, job},
         {radii[0], radii[1]}},
        state.vector<std::int64_t>("wins", grid.cells()),
        read_places<T>(state, "points", State::kAny, map.n_features()),
        state.vector<double>("masses")};
    learned.n_learned = read_count(state, "n_learned", map.n_seen_);
    learned.n_ordered = read_count(state, "n_ordered", learned.n_learned);
    learned.n_recent = read_count(state, "n_recent", learned.points.rows);
    const std::vector<double>& masses = learned.masses;
    require(static_cast<Index>(masses.size()) == learned.points.rows &&
                std::all_of(masses.begin(), masses.end(), [](double mass) { return mass >= 1; }) &&
                std::accumulate(masses.begin(), masses.end(), 0.0) <= static_cast<double>(kMostSamples),
            "the state's masses do not suit its points");
    map.learned_ = std::make_shared<const parts::Learned<T>>(std::move(learned));
  }
  require(map.samples_until_update() > 0, "the state has too many waiting samples");
  return map;
}

template class SelfOrganizingMap<float>;
template class SelfOrganizingMap<double>;

}  // namespace fewatoms
