#include <algorithm>
#include <numeric>
#include <utility>

#include "fewatoms/local_network.hpp"
#include "input/samples.hpp"
#include "networks/bidirectional/state_reader.hpp"
#include "networks/bidirectional/weighting.hpp"
#include "networks/local/layer.hpp"
#include "networks/local/trial.hpp"
#include "runtime/check.hpp"

namespace fewatoms {
namespace {

using detail::Job;
using detail::require;
using detail::bidirectional::Counted;
using detail::bidirectional::middle_labels;
using detail::local::Layer;

constexpr const char* kModelName = "LocalNetwork";

Index power_of_two_up_to(Index count) {
  Index power = 1;
  while (2 * power <= count) power *= 2;
  return power;
}

// How many images a stream's layer settles on: fewer if they are so large that keeping them would hurt.
Index settling_images(const MapShape& image) {
  constexpr Index kMostValues = Index{1} << 26;
  return power_of_two_up_to(std::clamp<Index>(kMostValues / image.size(), 64, 2048));
}

// When a layer that has learned from `count` images is next learned afresh, or 0 for never.
Index relearning_after(Index count, const MapShape& image) {
  const Index next = 2 * power_of_two_up_to(2 * count - 1);
  return next <= settling_images(image) ? next : 0;
}

template <class T>
std::shared_ptr<const Layer> layer_for(const Samples& X, const std::vector<Index>& rows,
                                       const std::int32_t* labels, const LocalOptions& local,
                                       std::uint64_t seed, const Execution& execution) {
  const Layer::Learned learned = Layer::learn(local, X, rows, seed, execution);
  const bool wanted =
      learned.layer != nullptr &&
      (local.always || detail::local::layer_helps<T>(learned, X, rows, labels, seed, execution));
  return wanted ? learned.layer : nullptr;
}

void require_labeled_images(const Samples& X, const Labels& y, const MapShape& image) {
  detail::require_width(X, image.size(), "X");
  detail::require_rows(X, "X");
  require(y.values != nullptr, "y is missing");
  require(y.size == X.rows, "y has ", y.size, " labels, but X has ", X.rows, " rows");
  y.validate();
}

bool counts(const Labels& y, Index row) { return y.weights == nullptr || y.weights[row] > 0; }

// Returns work(what the grids take for X).
template <class Work>
auto on_inputs(const Layer* layer, const Samples& X, const Execution& execution, const Work& work) {
  if (layer == nullptr) return work(X);
  Job job(execution);
  return work(Samples(layer->features(X, 0, X.rows, job)));
}

// Calls work(what the grids take) for one part of X after another, so that all features never exist at once.
template <class Work>
void in_parts(const Layer* layer, const Samples& X, const Execution& execution, const Work& work) {
  constexpr Index kPart = 16384;
  if (layer == nullptr || X.rows <= kPart) return on_inputs(layer, X, execution, work);
  Job job(execution);
  for (Index first = 0; first < X.rows; first += kPart) {
    work(layer->features(X, first, std::min(kPart, X.rows - first), job));
  }
}

template <class V>
void append_rows(Matrix<V>& rows, Matrix<V> more) {
  if (rows.rows == 0) return std::swap(rows, more);
  rows.values.insert(rows.values.end(), more.values.begin(), more.values.end());
  rows.rows += more.rows;
}

const Layer& required(const std::shared_ptr<const Layer>& layer) {
  require(layer != nullptr, "the network has no local layer: it takes whole inputs");
  return *layer;
}

}  // namespace

template <class T>
LocalNetwork<T>::LocalNetwork(const LocalOptions& local, BidirectionalOptions options, LayerPointer layer,
                              BidirectionalNetwork<T> network)
    : local_(local), options_(std::move(options)), layer_(std::move(layer)), network_(std::move(network)) {}

template <class T>
LocalNetwork<T>::LocalNetwork(const LocalOptions& local, const BidirectionalOptions& options)
    : LocalNetwork(local, options, nullptr, {(local.validate(), local.image.size()), options}) {
  if (local.allows_layer()) next_relearning_ = relearning_after(1, local.image);
}

template <class T>
LocalNetwork<T> LocalNetwork<T>::fit(const Samples& X, const Labels& y, const LocalOptions& local,
                                     const BidirectionalOptions& options, const Execution& execution) {
  local.validate();
  options.validate();
  require_labeled_images(X, y, local.image);
  Job job(execution);
  detail::require_finite<T>(X, "X", job);
  Counted counted(X.rows, y);
  counted.merge_copies<T>(X, y);
  std::vector<Index> rows = detail::Random{options.seed}.permutation(counted.rows.size());
  rows.resize(
      std::min<Index>(rows.size(), (local.image.channels == 1 ? 2 : 4) * settling_images(local.image)));
  for (Index& row : rows) row = counted.rows[row];
  const LayerPointer layer =
      local.allows_layer() ? layer_for<T>(X, rows, y.values, local, options.seed, execution) : nullptr;
  LocalNetwork result(local, options, layer, on_inputs(layer.get(), X, execution, [&](const Samples& inputs) {
                        return BidirectionalNetwork<T>::fit(inputs, y, options, execution);
                      }));

  std::vector<std::int32_t> classes;
  classes.reserve(counted.rows.size());
  for (const Index row : counted.rows) classes.push_back(y.values[row]);
  if (local.allows_layer()) result.count_unkept(classes);
  return result;
}

// A layer from a few images would hold back a long stream, which may replace them once it is twice as long.
template <class T>
void LocalNetwork<T>::count_unkept(const std::vector<std::int32_t>& classes) {
  unkept_.resize(n_classes());
  for (const std::int32_t label : classes) ++unkept_[label];
  const Index count = std::accumulate(unkept_.begin(), unkept_.end(), Index{0});
  next_relearning_ = relearning_after(std::max<Index>(count, 1), local_.image);
  if (next_relearning_ == 0) unkept_.clear();
}

template <class T>
void LocalNetwork<T>::forget_samples(const Execution& execution) {
  network_.forget_samples(execution);
  if (kept_.images.rows > 0) count_unkept(std::exchange(kept_, {}).classes);
}

template <class T>
void LocalNetwork<T>::Kept::add(const Samples& X, const Labels& y, Index row) {
  append_rows(images, detail::read_all<T>(X.middle_rows(row, 1), "X"));
  classes.push_back(y.values[row]);
  weights.push_back(y.weights != nullptr ? y.weights[row] : 1);
}

template <class T>
void LocalNetwork<T>::learn(const Samples& X, const Labels& y, const Execution& execution) {
  on_inputs(layer_.get(), X, execution,
            [&](const Samples& inputs) { network_.partial_fit(inputs, y, execution); });
}

template <class T>
bool LocalNetwork<T>::relearns_within(Index n_images) const {
  return next_relearning_ > 0 && kept_.images.rows + n_images >= next_relearning_;
}

template <class T>
void LocalNetwork<T>::partial_fit(const Samples& X, const Labels& y, const Execution& execution) {
  require_labeled_images(X, y, local_.image);
  if (next_relearning_ == 0) return learn(X, y, execution);
  Job job(execution);
  detail::require_finite<T>(X, "X", job);
  const std::vector<Index> counted = Counted(X.rows, y).rows;
  if (relearns_within(counted.size())) {
    *this = relearned(X, y, execution);
  } else {
    learn(detail::read_all<T>(X, "X"), y, execution);  // Rounded, as they would be if they were relearned.
    for (const Index row : counted) kept_.add(X, y, row);
  }
}

template <class T>
bool LocalNetwork<T>::outnumber_unkept(const Kept& kept, Index count) const {
  std::vector<std::int64_t> missing = unkept_;
  for (Index i = 0; i < count; ++i) {
    if (kept.classes[i] < static_cast<Index>(missing.size())) --missing[kept.classes[i]];
  }
  return std::all_of(missing.begin(), missing.end(), [](std::int64_t number) { return number <= 0; });
}

template <class T>
LocalNetwork<T> LocalNetwork<T>::relearned(const Samples& X, const Labels& y,
                                           const Execution& execution) const {
  Kept kept = kept_;
  Index taken = 0;
  for (; taken < X.rows && kept.images.rows < settling_images(local_.image); ++taken) {
    if (counts(y, taken)) kept.add(X, y, taken);
  }
  const Index count = power_of_two_up_to(kept.images.rows);
  LocalNetwork result = *this;
  if (outnumber_unkept(kept, count)) {
    const std::vector<Index> rows = detail::Random{options_.seed}.permutation(count);
    result.layer_ = layer_for<T>(kept.images, rows, kept.classes.data(), local_, options_.seed, execution);
    result.network_ = {result.layer_ ? result.layer_->n_features() : n_features(), options_};
    result.n_forgotten_ = std::accumulate(unkept_.begin(), unkept_.end(), n_forgotten_);
    result.unkept_.clear();
    result.learn(kept.images, kept.labels(std::max(y.n_classes, n_classes())), execution);
  } else {
    result.learn(detail::read_all<T>(X.middle_rows(0, taken), "X"), middle_labels(y, 0, taken), execution);
  }
  if (const Index rest = X.rows - taken; rest > 0)
    result.learn(X.middle_rows(taken, rest), middle_labels(y, taken, rest), execution);
  result.next_relearning_ = relearning_after(count, local_.image);
  result.kept_ = result.next_relearning_ > 0 ? std::move(kept) : Kept{};
  return result;
}

template <class T>
Matrix<T> LocalNetwork<T>::predict_proba(const Samples& X, const Execution& execution) const {
  Matrix<T> all;
  in_parts(layer_.get(), X, execution,
           [&](const Samples& inputs) { append_rows(all, network_.predict_proba(inputs, execution)); });
  return all;
}

template <class T>
std::vector<std::int32_t> LocalNetwork<T>::predict(const Samples& X, const Execution& execution,
                                                   const std::vector<std::int32_t>& ranks) const {
  std::vector<std::int32_t> all;
  in_parts(layer_.get(), X, execution, [&](const Samples& inputs) {
    const std::vector<std::int32_t> some = network_.predict(inputs, execution, ranks);
    all.insert(all.end(), some.begin(), some.end());
  });
  return all;
}

template <class T>
Winners<T> LocalNetwork<T>::winners(const Samples& X, Index count, Index layer,
                                    const Execution& execution) const {
  Winners<T> all;
  in_parts(layer_.get(), X, execution, [&](const Samples& inputs) {
    Winners<T> some = network_.winners(inputs, count, layer, execution);
    append_rows(all.cells, std::move(some.cells));
    append_rows(all.cosines, std::move(some.cosines));
  });
  return all;
}

template <class T>
MapErrors LocalNetwork<T>::errors(const Samples& X, const Execution& execution) const {
  return on_inputs(layer_.get(), X, execution,
                   [&](const Samples& inputs) { return network_.errors(inputs, execution); });
}

template <class T>
Matrix<T> LocalNetwork<T>::imagine(const Labels& y, std::uint64_t seed, const Execution& execution) const {
  Matrix<T> inputs = network_.imagine(y, seed, execution);
  if (layer_ == nullptr) return inputs;
  return layer_->images(inputs);
}

template <class T>
Matrix<T> LocalNetwork<T>::weights(Index layer) const {
  Matrix<T> weights = network_.weights(layer);
  if (layer_ == nullptr || layer > 0) return weights;
  return layer_->images(weights);
}

template <class T>
LocalFilters LocalNetwork<T>::filters() const {
  return required(layer_).filters().filters();
}

template <class T>
Matrix<float> LocalNetwork<T>::features(const Samples& X, const Execution& execution) const {
  Job job(execution);
  return required(layer_).features(X, 0, X.rows, job);
}

template <class T>
State LocalNetwork<T>::state() const {
  if (layer_ == nullptr && next_relearning_ == 0 && n_forgotten_ == 0) return network_.state();
  State state;
  state.texts["model"] = kModelName;
  state.put_part("local", local_.state());
  state.put_part("options", options_.state());
  state.put_part("network", network_.state());
  state.put_scalar("is_local", is_local());
  if (layer_ != nullptr) state.put_part("layer", layer_->state());
  state.put_scalar<std::int64_t>("next_relearning", next_relearning_);
  state.put("kept", kept_.images.values.data(), {kept_.images.rows, n_features()});
  state.put_vector("kept_classes", kept_.classes);
  state.put_vector("kept_weights", kept_.weights);
  state.put_vector("unkept", unkept_);
  state.put_scalar("n_forgotten", n_forgotten_);
  return state;
}

template <class T>
LocalNetwork<T> LocalNetwork<T>::from_state(const State& state) {
  if (state.text("model") != kModelName) {
    BidirectionalNetwork<T> network = BidirectionalNetwork<T>::from_state(state);
    const LocalOptions rows{{1, network.n_features(), 1}};
    return {rows, {}, nullptr, std::move(network)};
  }
  const LocalOptions local = LocalOptions::from_state(state.part("local"));
  const LayerPointer layer =
      state.scalar<bool>("is_local") ? std::make_shared<const Layer>(local, state.part("layer")) : nullptr;
  LocalNetwork result(local, BidirectionalOptions::from_state(state.part("options")), layer,
                      BidirectionalNetwork<T>::from_state(state.part("network")));
  require(result.network_.n_features() == (layer ? layer->n_features() : local.image.size()),
          "the saved model's 'network' does not fit its input");
  const Index next = result.next_relearning_ = state.scalar<std::int64_t>("next_relearning");
  Kept& kept = result.kept_;
  kept.images = state.matrix<T>("kept", State::kAny, local.image.size());
  kept.classes = state.vector<std::int32_t>("kept_classes", kept.images.rows);
  kept.weights = state.vector<double>("kept_weights", kept.images.rows);
  kept.labels(result.n_classes()).validate();
  const detail::bidirectional::StateReader read{state};
  result.unkept_ =
      read.vector<std::int64_t>("unkept", State::kAny, 0, static_cast<double>(settling_images(local.image)));
  result.n_forgotten_ = read.scalar<std::int64_t>("n_forgotten");
  require(
      next == 0 || (local.allows_layer() && kept.images.rows < next && next <= settling_images(local.image)),
      "the saved model's 'next_relearning' is out of range");
  return result;
}

template class LocalNetwork<float>;
template class LocalNetwork<double>;

}  // namespace fewatoms
