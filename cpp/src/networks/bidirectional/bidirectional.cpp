// The public class, which checks its arguments and asks the network of the chosen rule.
#include "fewatoms/bidirectional.hpp"

#include <algorithm>
#include <cmath>

#include "networks/bidirectional/ascent.hpp"
#include "networks/bidirectional/contrastive/network.hpp"
#include "networks/bidirectional/contrastive/sizing.hpp"
#include "networks/bidirectional/inspection.hpp"
#include "networks/bidirectional/paper/network.hpp"

namespace fewatoms {

using detail::Cell;
using detail::Job;
using detail::require;
namespace parts = detail::bidirectional;

namespace {

template <class T>
std::unique_ptr<parts::Network<T>> make_network(Index n_features, const BidirectionalOptions& options,
                                                Grid default_grid = parts::kStreamGrid) {
  options.validate();
  require(n_features > 0 && n_features < INT32_MAX, "n_features must be from 1 to 2^31 - 2, got ",
          n_features);
  if (options.rule == LearningRule::kPaper)
    return std::make_unique<parts::PaperNetwork<T>>(n_features, options, default_grid);
  return std::make_unique<parts::ContrastiveNetwork<T>>(n_features, options, default_grid);
}

void require_labels_for(const Samples& X, const Labels& y, const BidirectionalOptions& options) {
  if (y.values == nullptr) {
    const auto is_zero = [](double alpha) { return alpha == 0; };
    require(options.rule == LearningRule::kPaper &&
                std::all_of(options.top_down.begin(), options.top_down.end(), is_zero),
            "y is missing: only the paper's rule with top_down = 0 learns without labels");
    return;
  }
  require(y.size == X.rows, "y has ", y.size, " labels, but X has ", X.rows, " rows");
  y.validate();
}

void require_not_all_zero(const Samples& X, Job& job) {
  Matrix<double> row(1, X.cols);
  for (Index i = 0; i < X.rows; ++i) {
    detail::read_rows(X, i, row.view(), "X");
    if (std::any_of(row.values.begin(), row.values.end(), [](double value) { return value != 0; })) return;
    job.checkpoint();
  }
  detail::refuse("X is all zeros: there is nothing to learn");
}

template <class T>
Matrix<T> result_matrix(Index rows, Index cols) {
  detail::require_memory(static_cast<double>(rows) * static_cast<double>(cols) * sizeof(T),
                         "the result for X");
  return {rows, cols};
}

template <class T>
void require_ready(const parts::Network<T>& network, const Samples& X) {
  detail::require_width(X, network.n_features, "X");
  require(network.layer(0).bottom_up.used() > 0, "the network has not learned from any nonzero sample yet");
}

// Negative evidence counts as none, and no evidence at all gives equal shares.
template <class T>
void to_shares(T* values, Index count) {
  double total = 0;
  for (Index i = 0; i < count; ++i) total += values[i] = std::max<T>(values[i], 0);
  for (Index i = 0; i < count; ++i) {
    values[i] = static_cast<T>(total > 0 ? values[i] / total : 1 / static_cast<double>(count));
  }
}

template <class T, class Visit>
void for_each_distribution(const parts::Network<T>& network, const Samples& X, const Execution& execution,
                           const Visit& visit) {
  require(network.n_classes() > 0, "the network has learned without labels, so it cannot classify");
  Job job(execution);
  const std::vector<double> factors = network.weighting.class_factors(network.options.balanced);
  network.weigh_classes(X, job, [&](Index row, T* evidence) {
    for (std::size_t label = 0; label < factors.size(); ++label)
      evidence[label] *= static_cast<T>(factors[label]);
    to_shares(evidence, network.n_classes());
    visit(row, evidence);
  });
}

}  // namespace

void Labels::validate() const {
  require(size >= 0 && (values != nullptr || size == 0), "y is a null pointer");
  for (Index i = 0; i < size; ++i) {
    require(values[i] >= 0 && values[i] < n_classes, "y has the label ", values[i], " in row ", i,
            ", but n_classes is ", n_classes);
    require(weights == nullptr || (weights[i] >= 0 && std::isfinite(weights[i])),
            "sample_weight must be finite and not negative, but row ", i, " has ",
            weights != nullptr ? weights[i] : 0);
  }
}

template <class T>
BidirectionalNetwork<T>::BidirectionalNetwork(std::unique_ptr<Network> network)
    : network_(std::move(network)) {}

template <class T>
BidirectionalNetwork<T>::BidirectionalNetwork(Index n_features, const BidirectionalOptions& options)
    : network_(make_network<T>(n_features, options)) {
  const Execution one_thread{1, nullptr};
  Job job(one_thread);
  network_->reset_layers(job);
}

template <class T>
BidirectionalNetwork<T>::BidirectionalNetwork(const BidirectionalNetwork& other)
    : network_(other.network_->clone()) {}
template <class T>
BidirectionalNetwork<T>::BidirectionalNetwork(BidirectionalNetwork&&) noexcept = default;
template <class T>
BidirectionalNetwork<T>& BidirectionalNetwork<T>::operator=(BidirectionalNetwork&&) noexcept = default;
template <class T>
BidirectionalNetwork<T>::~BidirectionalNetwork() = default;

template <class T>
BidirectionalNetwork<T> BidirectionalNetwork<T>::fit(const Samples& X, const Labels& y,
                                                     const BidirectionalOptions& options,
                                                     const Execution& execution) {
  Job job(execution);
  options.validate();
  detail::require_rows(X, "X");
  require_labels_for(X, y, options);
  require(y.n_classes >= 0 && y.n_classes <= INT32_MAX, "y has too many classes: ", y.n_classes);
  detail::require_finite<T>(X, "X", job);
  parts::Counted counted(X.rows, y);
  require(!counted.rows.empty(), "sample_weight is all zeros: at least one weight must be above zero");
  require_not_all_zero(X, job);
  if (options.rule == LearningRule::kContrastive && options.shuffle) counted.merge_copies<T>(X, y);
  std::unique_ptr<Network> network =
      make_network<T>(X.cols, options, parts::grid_for(static_cast<Index>(counted.rows.size()), y.n_classes));
  network->require_room(y.n_classes);
  network->reset_layers(job);
  network->extend_classes(y.n_classes);
  network->weighting.extend(y.n_classes);
  network->fit(X, y, network->weighting.draw_rows(std::move(counted), y, false), job);
  return BidirectionalNetwork(std::move(network));
}

template <class T>
void BidirectionalNetwork<T>::partial_fit(const Samples& X, const Labels& y, const Execution& execution) {
  detail::require_width(X, n_features(), "X");
  detail::require_rows(X, "X");
  require_labels_for(X, y, options());
  if (y.n_classes > n_classes()) network_->require_room(y.n_classes);
  const bool grows = network_->grows_for(y);
  Job job(execution);
  detail::require_finite<T>(X, "X", job);

  // A short call runs to its end. A long one can be cancelled, so it works on a copy.
  constexpr double kShortCall = 1e10;
  constexpr double kCellOverhead = 64;
  double work = 0;
  auto width = static_cast<double>(n_features());
  for (const Grid grid : options().grids) {
    const auto cells = static_cast<double>(grid.cells());
    work += (cells + kCellOverhead) * (width + kCellOverhead) * static_cast<double>(X.rows);
    width = cells;
  }
  const auto learn = [&](Network& network, Job& its_job) {
    if (y.n_classes > network.n_classes()) network.extend_classes(y.n_classes);
    network.weighting.extend(network.n_classes());
    its_job.begin("learning", X.rows);
    constexpr Index kPiece = Index{1} << 18;  // So that a call of any length takes bounded memory.
    for (Index first = 0; first < X.rows; first += kPiece) {
      const Index size = std::min(kPiece, X.rows - first);
      const Labels labels = parts::middle_labels(y, first, size);
      const std::vector<Index> rows = network.weighting.draw_rows({size, labels}, labels, true);
      its_job.advance(size - static_cast<Index>(rows.size()));
      network.stream(X.middle_rows(first, size), labels, rows, its_job);
    }
  };
  if (!grows && work * static_cast<double>(options().n_nonzero) < kShortCall) {
    const Execution unwatched{execution.n_threads, nullptr};
    Job short_job(unwatched);
    learn(*network_, short_job);
  } else {
    std::unique_ptr<Network> copy = network_->clone();
    learn(*copy, job);
    network_ = std::move(copy);
  }
}

template <class T>
void BidirectionalNetwork<T>::forget_samples(const Execution& execution) {
  Job job(execution);
  std::unique_ptr<Network> copy = network_->clone();
  copy->forget_samples(job);
  network_ = std::move(copy);
}

template <class T>
Matrix<T> BidirectionalNetwork<T>::predict_proba(const Samples& X, const Execution& execution) const {
  require_ready(*network_, X);
  Matrix<T> result = result_matrix<T>(X.rows, n_classes());
  for_each_distribution(*network_, X, execution, [&](Index row, const T* shares) {
    std::copy_n(shares, result.cols, result.row(row));
  });
  return result;
}

template <class T>
std::vector<std::int32_t> BidirectionalNetwork<T>::predict(const Samples& X, const Execution& execution,
                                                           const std::vector<std::int32_t>& ranks) const {
  require_ready(*network_, X);
  require(ranks.empty() || static_cast<Index>(ranks.size()) == n_classes(),
          "ranks needs one value per class");
  Matrix<Cell> result = result_matrix<Cell>(X.rows, 1);
  for_each_distribution(*network_, X, execution, [&, count = n_classes()](Index row, const T* shares) {
    Cell best = 0;
    for (Cell label = 1; label < count; ++label) {
      const bool precedes = shares[label] == shares[best] && !ranks.empty() && ranks[label] < ranks[best];
      if (shares[label] > shares[best] || precedes) best = label;
    }
    result(row, 0) = best;
  });
  return std::move(result.values);
}

template <class T>
Winners<T> BidirectionalNetwork<T>::winners(const Samples& X, Index count, Index layer,
                                            const Execution& execution) const {
  const parts::Layer<T>& cells = parts::layer_of(*network_, layer);
  require_ready(*network_, X);
  Job job(execution);
  require(count >= 1 && count <= cells.grid.cells(), "count must be from 1 to ", cells.grid.cells(), ", got ",
          count);
  Winners<T> result{result_matrix<Cell>(X.rows, count), result_matrix<T>(X.rows, count)};
  parts::for_each_match(*network_, X, count, layer, job,
                        [&](Index row, const detail::Matches<T>& matches, parts::Input<T> /*input*/) {
                          std::fill_n(result.cells.row(row), count, -1);
                          for (std::size_t k = 0; k < matches.size(); ++k) {
                            result.cells(row, k) = cells.sites[matches[k].cell];
                            result.cosines(row, k) = matches[k].cosine;
                          }
                        });
  return result;
}

template <class T>
SparseCodes<T> BidirectionalNetwork<T>::encode(const Samples& X, const Execution& execution) const {
  require_ready(*network_, X);
  Job job(execution);
  return network_->encode(X, job);
}

template <class T>
MapErrors BidirectionalNetwork<T>::errors(const Samples& X, const Execution& execution) const {
  require_ready(*network_, X);
  Job job(execution);
  return parts::errors_of(*network_, X, job);
}

template <class T>
Matrix<T> BidirectionalNetwork<T>::imagine(const Labels& y, std::uint64_t seed,
                                           const Execution& execution) const {
  Job job(execution);
  return parts::imagined(*network_, y, {seed}, job);
}

template <class T>
Matrix<T> BidirectionalNetwork<T>::weights(Index layer) const {
  return parts::weights_of(*network_, layer);
}

template <class T>
Matrix<T> BidirectionalNetwork<T>::top_down_weights(Index layer) const {
  parts::layer_of(*network_, layer);
  return network_->top_down_weights(layer);
}

template <class T>
CellSummary BidirectionalNetwork<T>::summary(Index layer) const {
  return parts::summary_of(*network_, layer);
}

template <class T>
const BidirectionalOptions& BidirectionalNetwork<T>::options() const {
  return network_->options;
}

template <class T>
std::vector<Grid> BidirectionalNetwork<T>::grids() const {
  return network_->grids();
}

template <class T>
Index BidirectionalNetwork<T>::n_features() const {
  return network_->n_features;
}

template <class T>
Index BidirectionalNetwork<T>::n_classes() const {
  return network_->n_classes();
}

template <class T>
std::int64_t BidirectionalNetwork<T>::n_samples_seen() const {
  return network_->n_seen;
}

template <class T>
State BidirectionalNetwork<T>::state() const {
  return network_->state();
}

template <class T>
BidirectionalNetwork<T> BidirectionalNetwork<T>::from_state(const State& state) {
  const Execution one_thread{1, nullptr};
  Job job(one_thread);
  require(state.text("model") == parts::kModelName, "the state is not that of a ", parts::kModelName);
  const auto options = BidirectionalOptions::from_state(state.part("options"));
  std::unique_ptr<Network> network = make_network<T>(state.scalar<std::int64_t>("n_features"), options);
  network->restore(state, job);
  return BidirectionalNetwork(std::move(network));
}

template class BidirectionalNetwork<float>;
template class BidirectionalNetwork<double>;

}  // namespace fewatoms
