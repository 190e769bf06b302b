#include "networks/bidirectional/paper/network.hpp"

#include <cmath>
#include <limits>

#include "networks/bidirectional/ascent.hpp"
#include "networks/bidirectional/paper/rule.hpp"
#include "runtime/lazy.hpp"

namespace fewatoms::detail::bidirectional {
namespace {

template <class V>
void extend_rows(Matrix<V>& matrix, Index rows) {
  matrix.values.resize(rows * matrix.cols);
  matrix.rows = rows;
}

// A cell speaks through its top-down weights or, without them, by what it has won.
template <class T>
void add_evidence(const PaperLayer<T>& layer, Cell cell, T weight, T* evidence) {
  if (layer.alpha > 0 || layer.wins.of(cell).empty()) {
    for (Index label = 0; label < layer.top_down.rows; ++label)
      evidence[label] += weight * layer.top_down(label, cell);
    return;
  }
  std::int64_t n_wins = 0;
  for (const WinCounts::Entry& wins : layer.wins.of(cell)) n_wins += wins.count;
  for (const auto& [label, count] : layer.wins.of(cell)) {
    evidence[label] += weight * (static_cast<T>(count) / static_cast<T>(n_wins));
  }
}

}  // namespace

template <class T>
void PaperNetwork<T>::reset_layers(Job& job) {
  layers.clear();
  for (Index i = 0; i < n_layers(); ++i) {
    const Index cells = grids()[i].cells();
    layers.push_back({{grids()[i], i > 0 ? grids()[i - 1].cells() : this->input_width, this->alpha(i), job},
                      {n_classes(), cells},
                      {i + 1 < n_layers() ? grids()[i + 1].cells() : n_classes(), cells}});
  }
}

template <class T>
void PaperNetwork<T>::extend_classes(Index n_classes) {
  this->class_counts.resize(n_classes);
  for (PaperLayer<T>& layer : layers) extend_rows(layer.updates, n_classes);
  extend_rows(layers.back().top_down, n_classes);
}

template <class T>
void PaperNetwork<T>::fit(const Samples& X, const Labels& y, const std::vector<Index>& rows, Job& job) {
  const auto n_rows = static_cast<Index>(rows.size());
  const Index n_epochs = options.n_epochs > 0 ? options.n_epochs : std::clamp<Index>(20000 / n_rows, 1, 10);
  options.pretrain_samples = std::min(options.pretrain_samples, ceil_div(n_epochs * n_rows, 2));
  Random random{options.seed};
  PaperRule<T> rule(*this, job);
  job.begin("learning", n_epochs * n_rows);
  for (Index epoch = 0; epoch < n_epochs; ++epoch) {
    std::vector<Index> order;
    for (const Index row : rows) enlist(row, order, options.shuffle, random);
    rule.learn(X, y.values, order);
  }
  layers[0].bottom_up.fit_screen(job);
}

template <class T>
void PaperNetwork<T>::stream(const Samples& X, const Labels& y, const std::vector<Index>& rows, Job& job) {
  resting_encoder.reset();
  PaperRule<T>(*this, job).learn(X, y.values, rows);
}

template <class T>
void PaperNetwork<T>::weigh_classes(const Samples& X, Job& job, const EvidenceVisitor<T>& visit) const {
  const auto report = [&](Index row, const Cell* cells, const T* weights, Index count) {
    std::vector<T> evidence(n_classes());
    for (Index k = 0; k < count; ++k) add_evidence(layers.back(), cells[k], weights[k], evidence.data());
    visit(row, evidence.data());
  };
  if (options.n_nonzero == 1) {
    const T one = 1;
    for_each_match(
        *this, X, 1, n_layers() - 1, job,
        [&](Index row, const Matches<T>& best, Input<T> /*input*/) { report(row, &best[0].cell, &one, 1); });
    return;
  }
  const SparseCodes<T> active = encode(X, job);
  for (Index row = 0; row < X.rows; ++row) {
    const Index start = active.starts[row];
    report(row, active.atoms.data() + start, active.values.data() + start, active.starts[row + 1] - start);
  }
}

template <class T>
SparseCodes<T> PaperNetwork<T>::encode(const Samples& X, Job& job) const {
  const CellWeights<T>& weights = layers[0].bottom_up;
  SparseCodes<T> codes;
  if (options.n_nonzero > 1) {
    // Preparing the weights takes as long as coding this many rows.
    constexpr Index kFewRows = 48;
    const bool few = X.rows <= kFewRows;
    const auto prepare = [&] {
      return Encoder<T>(weights.rows(), coder(), static_cast<double>(few ? kFewRows : X.rows), job);
    };
    codes = (few ? get_or_make(resting_encoder, prepare) : prepare()).encode(X, std::nullopt, job);
  } else {
    codes.starts.resize(X.rows + 1);
    codes.atoms.resize(X.rows);
    codes.values.resize(X.rows);
    for_each_match(*this, X, 1, 0, job, [&](Index row, const Matches<T>& matches, Input<T> input) {
      const double value = input.length * matches[0].cosine;
      require(std::abs(value) <= std::numeric_limits<T>::max(), "the code of row ", row, " of X overflows");
      codes.atoms[row] = matches[0].cell;
      codes.values[row] = static_cast<T>(value);
    });
    Index kept = 0;
    for (Index row = 0; row < X.rows; ++row) {
      codes.atoms[kept] = codes.atoms[row];
      codes.values[kept] = codes.values[row];
      kept += codes.values[row] != 0 ? 1 : 0;
      codes.starts[row + 1] = kept;
    }
    codes.atoms.resize(kept);
    codes.values.resize(kept);
  }
  codes.n_atoms = weights.capacity();
  return codes;
}

template <class T>
State PaperNetwork<T>::state() const {
  State state = Network<T>::state();
  state.put_scalar("pretraining", pretraining);
  state.put_matrix("frozen_atoms", frozen_atoms);
  for (Index i = 0; i < n_layers(); ++i) {
    State part;
    layers[i].put(part);
    part.put_matrix("updates", layers[i].updates);
    part.put_matrix("top_down", layers[i].top_down);
    state.put_part(join("layer", i), std::move(part));
  }
  return state;
}

template <class T>
void PaperNetwork<T>::restore(const State& state, Job& job) {
  pretraining = pretraining && state.scalar<bool>("pretraining");
  const Index n_labels = state.tensor("class_counts", ElementType::kInt64, {State::kAny}).shape[0];
  for (Index i = 0; i < n_layers(); ++i)
    state.tensor(join("layer", i, ".updates"), ElementType::kInt64, {n_labels, grids()[i].cells()});
  Network<T>::restore(state, job);
  for (Index i = 0; i < n_layers(); ++i) {
    const State part = state.part(join("layer", i));
    const StateReader read{part};
    PaperLayer<T>& layer = layers[i];
    layer.restore(read, n_labels);
    layer.updates = read.matrix<std::int64_t>("updates", n_labels, layer.updates.cols);
    layer.top_down = read.unit_matrix<T>("top_down", layer.top_down.rows, layer.top_down.cols);
  }
  frozen_atoms = StateReader{state}.unit_matrix<T>("frozen_atoms", State::kAny, State::kAny);
  const Index extra = frozen_atoms.cols - this->n_features;
  require(
      frozen_atoms.rows == 0 || (frozen_atoms.rows == grids()[0].cells() && extra >= 0 && extra <= n_labels),
      "the state's frozen_atoms have the wrong shape");
  layers[0].bottom_up.fit_screen(job);
}

template struct PaperNetwork<float>;
template struct PaperNetwork<double>;

}  // namespace fewatoms::detail::bidirectional
