#include "networks/bidirectional/paper/rule.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "networks/bidirectional/closest.hpp"
#include "networks/bidirectional/grid.hpp"

namespace fewatoms::detail::bidirectional {
namespace {

// With n_nonzero > 1, samples are coded with atoms that are frozen anew after this many, so that a block of
// them shares its matrix products.
constexpr Index kFrozenSamples = 96;

// Eqs. 11 and 12.
double amnesic_rate(std::int64_t age) {
  constexpr double kT1 = 20;
  constexpr double kT2 = 200;
  constexpr double kC = 2;
  constexpr double kR = 2000;
  const auto n = static_cast<double>(age);
  const double plasticity = n <= kT2 ? kC * std::max(n - kT1, 0.0) / (kT2 - kT1) : kC + (n - kT2) / kR;
  return std::min(1.0, (1 + plasticity) / n);
}

// Eqs. 9 and 10: w += rate · (x − y w) y, with the rate capped where it would overshoot x.
template <class T>
Move<T> hebbian_move(Cell cell, T rate, T response) {
  if (rate * response * response > 1) return {cell, 0, 1 / response};
  return {cell, 1 - rate * response * response, rate * response};
}

// Applies up to nine moves to columns of `weights`, a row at a time, since neighbours share cache lines.
// target(i) is entry i of the top-down input.
template <class T, class Target>
void move_columns(Matrix<T>& weights, const std::vector<Move<T>>& moves, const Target& target) {
  constexpr T kNegligible = sizeof(T) == 4 ? 1e-15 : 1e-100;  // Subnormal numbers are slow.
  std::array<T, 9> scales{};
  for (Index i = 0; i < weights.rows; ++i) {
    const T entry = target(i);
    T* row = weights.row(i);
    for (std::size_t k = 0; k < moves.size(); ++k) {
      const T moved = moves[k].keep * row[moves[k].cell] + moves[k].add * entry;
      const T weight = row[moves[k].cell] = std::abs(moved) < kNegligible ? 0 : moved;
      scales[k] += weight * weight;
    }
  }
  for (T& scale : scales) scale = scale > 0 ? 1 / std::sqrt(scale) : 0;
  for (Index i = 0; i < weights.rows; ++i) {
    for (std::size_t k = 0; k < moves.size(); ++k) weights(i, moves[k].cell) *= scales[k];
  }
}

template <class T>
void move_columns_toward(Matrix<T>& weights, const std::vector<Move<T>>& moves, Cell active) {
  move_columns(weights, moves, [&](Index i) { return i == active ? T{1} : T{0}; });
}

// For each cell of `large`, the cell of `small` that it copies.
std::vector<Index> parents_of(Grid small, Grid large) {
  std::vector<Index> parents(large.cells());
  for (Index i = 0; i < large.cells(); ++i) {
    parents[i] =
        i / large.cols * small.rows / large.rows * small.cols + i % large.cols * small.cols / large.cols;
  }
  return parents;
}

// target(i, j) = source(rows[i], cols[j]), where a null list changes nothing.
template <class V>
void copy_entries(MatrixView<const V> source, const Index* rows, const Index* cols, MatrixView<V> target,
                  Job& job) {
  for_each_row(target.rows, target.cols, job, [&](Index i) {
    const V* from = source.row(rows != nullptr ? rows[i] : i);
    for (Index j = 0; j < target.cols; ++j) target(i, j) = from[cols != nullptr ? cols[j] : j];
  });
}

// Copies each cell of the small grids to its neighbourhood on the full ones. The copies start young.
template <class T>
void grow(PaperNetwork<T>& network, Job& job) {
  const std::vector<PaperLayer<T>> small = std::move(network.layers);
  network.pretraining = false;
  network.reset_layers(job);
  std::vector<std::vector<Index>> parents(small.size());
  for (Index i = 0; i < network.n_layers(); ++i)
    parents[i] = parents_of(small[i].grid, network.layers[i].grid);

  for (Index i = 0; i < network.n_layers(); ++i) {
    PaperLayer<T>& layer = network.layers[i];
    const Index* own = parents[i].data();
    const Index* below = i > 0 ? parents[i - 1].data() : nullptr;
    const Index* above = i + 1 < network.n_layers() ? parents[i + 1].data() : nullptr;
    AlignedRows<T> rows = std::move(layer.bottom_up).release();
    copy_entries(small[i].bottom_up.rows(), own, below, rows.view(), job);
    copy_entries(small[i].top_down.view(), above, own, layer.top_down.view(), job);
    copy_entries(small[i].updates.view(), nullptr, own, layer.updates.view(), job);
    for (Cell cell = 0; cell < rows.rows(); ++cell) {
      if (below != nullptr) normalize(rows.row(cell), rows.cols());
      if (above != nullptr) move_columns_toward<T>(layer.top_down, {{cell, 1, 0}}, 0);
    }
    layer.bottom_up = CellWeights<T>(std::move(rows), layer.grid.cells());
  }
  network.frozen_atoms = {};
  network.next_screen_fit = 0;
}

}  // namespace

template <class T>
PaperRule<T>::PaperRule(PaperNetwork<T>& network, Job& job)
    : network_(network), job_(job), from_above_(network.n_layers()) {
  start_searches();
}

template <class T>
void PaperRule<T>::start_searches() {
  searches_.clear();
  for (const Layer<T>& layer : network_.layers) searches_.emplace_back(layer.bottom_up, job_);
}

template <class T>
Index PaperRule<T>::next_block_rows() const {
  const Index block = network_.options.n_nonzero > 1
                          ? kFrozenSamples
                          : WinnerSearch<T>::block_rows(network_.layers[0].bottom_up);
  const Index rows = block - network_.n_seen % block;
  if (!network_.pretraining) return rows;
  return std::clamp<Index>(network_.options.pretrain_samples - network_.n_seen, 1, rows);
}

template <class T>
void PaperRule<T>::learn(const Samples& X, const std::int32_t* y, RowOrder order) {
  const auto is_full = [](const Layer<T>& layer) { return layer.bottom_up.full(); };
  for (Index first = 0; first < order.count; first += block_.inputs.rows) {
    block_.read(network_, X, y, order, first, std::min(order.count - first, next_block_rows()), job_);
    if (is_full(network_.layers[0]) && network_.options.n_nonzero == 1)
      maintain_screen(network_, network_.layers[0].bottom_up, searches_[0], job_);
    learn_block(block_.inputs, block_.labels.data(), block_.lengths.data());
    if (network_.pretraining && network_.n_seen >= network_.options.pretrain_samples &&
        std::all_of(network_.layers.begin(), network_.layers.end(), is_full)) {
      grow(network_, job_);
      start_searches();
    }
    job_.advance(block_.inputs.rows);
    job_.checkpoint();
  }
}

template <class T>
void PaperRule<T>::learn_block(MatrixView<const T> inputs, const std::int32_t* labels,
                               const double* lengths) {
  const bool several_active = network_.options.n_nonzero > 1;
  if (network_.n_seen % kFrozenSamples == 0) {  // The next atoms reuse the memory.
    network_.frozen_atoms.rows = network_.frozen_atoms.cols = 0;
    network_.frozen_atoms.values.clear();
  }
  std::optional<SparseCodes<T>> codes;
  searches_[0].load(inputs);
  for (Index i = 0; i < inputs.rows; ++i) {
    ++network_.n_seen;
    if (labels[i] != kNoLabel) ++network_.class_counts[labels[i]];
    if (lengths[i] == 0) continue;
    if (several_active && network_.layers[0].bottom_up.full()) {
      if (!codes) codes = code(inputs, labels);
      const Index start = codes->starts[i];
      learn_code(inputs.row(i), labels[i], codes->atoms.data() + start, codes->values.data() + start,
                 codes->starts[i + 1] - start);
    } else {
      searches_[0].select(i);
      learn_selected(labels[i]);
    }
  }
}

// Both flows pass through the frozen network, each as one active cell per layer; then every layer learns. A
// layer that still has empty cells seeds the next one, which is its active cell in both directions.
template <class T>
void PaperRule<T>::learn_selected(std::int32_t label) {
  std::vector<PaperLayer<T>>& layers = network_.layers;
  const Index top = network_.n_layers() - 1;
  for (Index depth = 0; depth < top; ++depth) {
    const CellWeights<T>& weights = layers[depth].bottom_up;
    if (weights.full()) searches_[depth].find(1, matches_);
    const Cell active = weights.full() ? matches_[0].cell : static_cast<Cell>(weights.used());
    matches_.assign(1, {active, 1, 1});
    searches_[depth + 1].load_sparse(matches_);
  }
  from_above_[top] = label;
  for (Index depth = top; depth > 0; --depth) {
    const PaperLayer<T>& layer = layers[depth];
    Index active = layer.bottom_up.used();
    if (from_above_[depth] == kNoLabel) {
      active = kNoLabel;
    } else if (layer.bottom_up.full()) {
      const T* responses = layer.top_down.row(from_above_[depth]);
      active = std::max_element(responses, responses + layer.top_down.cols) - responses;
    }
    from_above_[depth - 1] = static_cast<Cell>(active);
  }
  for (Index depth = 0; depth <= top; ++depth) {
    if (layers[depth].bottom_up.full()) {
      compete(depth, from_above_[depth], label);
    } else {
      seed(depth, from_above_[depth], label);
    }
  }
}

template <class T>
void PaperRule<T>::seed(Index depth, Cell above, std::int32_t label) {
  PaperLayer<T>& layer = network_.layers[depth];
  const auto cell = static_cast<Cell>(layer.bottom_up.used());
  moves_.assign(1, {cell, 0, 1});
  searches_[depth].apply(moves_, searches_[depth].input(), layer.bottom_up);
  if (label == kNoLabel) return;
  layer.top_down(above, cell) = 1;
  layer.updates(label, cell) = 1;
}

template <class T>
T PaperRule<T>::visit(PaperLayer<T>& layer, Cell cell, Cell winner, std::int32_t label) {
  if (label != kNoLabel) {
    ++layer.updates(label, cell);
    if (cell == winner) layer.wins.add(label, cell);
  }
  const double rate = network_.options.learning_rate * amnesic_rate(++layer.ages[cell]);
  return static_cast<T>(cell == winner ? rate : rate * network_.options.lateral);
}

template <class T>
void PaperRule<T>::compete(Index depth, Cell above, std::int32_t label) {
  PaperLayer<T>& layer = network_.layers[depth];
  WinnerSearch<T>& search = searches_[depth];
  const T gain = 1 - layer.alpha;
  const bool driven = layer.alpha > 0;
  if (driven) {
    const T* responses = layer.top_down.row(above);
    bias_.resize(layer.top_down.cols);
    std::transform(responses, responses + bias_.size(), bias_.begin(),
                   [alpha = layer.alpha](T response) { return alpha * response; });
  }
  const Contest<T> contest{gain, driven ? bias_.data() : nullptr};  // Eqs. 7 and 8
  search.find(1, matches_, contest);
  if (is_nearly_one(matches_[0].cosine)) rank_by_distance(layer.bottom_up, search, contest, matches_);
  const Match<T> winner = matches_[0];

  moves_.clear();
  for_each_around(layer.grid, winner.cell, [&](Cell cell) {
    if (cell == winner.cell || network_.options.lateral > 0) moves_.push_back({cell, 1, 0});
  });
  search.apply(moves_, search.input(), layer.bottom_up, [&](Index i) {
    const Cell cell = moves_[i].cell;
    T response = winner.response;
    if (cell != winner.cell && !network_.options.shared_response) {
      response = gain * layer.bottom_up.cosine(cell, search.input().values) + (driven ? bias_[cell] : 0);
    }
    moves_[i] = hebbian_move(cell, visit(layer, cell, winner.cell, label), response);
  });
  if (label != kNoLabel) move_columns_toward(layer.top_down, moves_, above);
}

template <class T>
void PaperRule<T>::freeze_atoms() {
  const PaperLayer<T>& layer = network_.layers[0];
  // Classes that no cell has met are left out, so that announcing them early changes nothing.
  Index n_classes = layer.alpha > 0 ? layer.updates.rows : 0;
  const auto unmet = [&](Index label) {
    return *std::max_element(layer.updates.row(label), layer.updates.row(label + 1)) == 0;
  };
  while (n_classes > 0 && unmet(n_classes - 1)) --n_classes;

  const Index width = layer.bottom_up.width();
  const T below = std::sqrt(1 - layer.alpha);
  const T above = std::sqrt(layer.alpha);
  Matrix<T>& atoms = network_.frozen_atoms;
  atoms.rows = layer.grid.cells();
  atoms.cols = width + n_classes;
  atoms.values.resize(atoms.rows * atoms.cols);
  for (Index cell = 0; cell < atoms.rows; ++cell) {
    const T* weights = layer.bottom_up.row(cell);
    std::transform(weights, weights + width, atoms.row(cell), [below](T weight) { return below * weight; });
    for (Index label = 0; label < n_classes; ++label)
      atoms(cell, width + label) = above * layer.top_down(label, cell);
  }
  network_.frozen_encoder.reset();
}

// Eq. 1 is ordinary sparse coding of [√(1 − α) x, √α z].
template <class T>
SparseCodes<T> PaperRule<T>::code(MatrixView<const T> inputs, const std::int32_t* labels) {
  if (network_.frozen_atoms.rows == 0) freeze_atoms();
  if (!network_.frozen_encoder) {
    network_.frozen_encoder.emplace(network_.frozen_atoms, network_.coder(), kFrozenSamples, job_);
  }
  const T alpha = network_.layers[0].alpha;
  const T below = std::sqrt(1 - alpha);
  Matrix<T> joined(inputs.rows, network_.frozen_atoms.cols);
  for (Index i = 0; i < inputs.rows; ++i) {
    for (Index j = 0; j < inputs.cols; ++j) joined(i, j) = below * inputs(i, j);
    if (labels[i] != kNoLabel && inputs.cols + labels[i] < joined.cols) {
      joined(i, inputs.cols + labels[i]) = std::sqrt(alpha);
    }
  }
  return network_.frozen_encoder->encode(joined, std::nullopt, job_);
}

// Eqs. 9 and 10 in full: each active cell, with its neighbours, learns what the others leave unexplained.
template <class T>
void PaperRule<T>::learn_code(const T* input, std::int32_t label, const Cell* cells, const T* values,
                              Index count) {
  PaperLayer<T>& layer = network_.layers[0];
  layer.bottom_up.drop_screen();
  const Index width = layer.bottom_up.width();
  const Index joined = width + layer.top_down.rows;
  // Row 0 is the residual of input and label; row k + 1 is the part that cell k explains.
  target_.assign((count + 1) * joined, 0);
  const MatrixView<T> parts(target_.data(), count + 1, joined);
  T* residual = parts.row(0);
  std::copy_n(input, width, residual);
  if (label != kNoLabel) residual[width + label] = 1;
  for (Index k = 0; k < count; ++k) {
    T* part = parts.row(k + 1);
    const T value = values[k];
    const T* weights = layer.bottom_up.row(cells[k]);
    for (Index j = 0; j < width; ++j) part[j] = value * weights[j];
    for (Index j = width; j < joined; ++j) part[j] = value * layer.top_down(j - width, cells[k]);
    for (Index j = 0; j < joined; ++j) residual[j] -= part[j];
  }
  for (Index k = 0; k < count; ++k) {
    T* target = parts.row(k + 1);
    for (Index j = 0; j < joined; ++j) target[j] += residual[j];
    moves_.clear();
    for_each_around(layer.grid, cells[k], [&](Cell cell) {
      if (cell != cells[k] && network_.options.lateral == 0) return;
      moves_.push_back(hebbian_move(cell, visit(layer, cell, cells[k], label), values[k]));
      layer.bottom_up.move(moves_.back(), {target, nullptr});
    });
    move_columns(layer.top_down, moves_, [&](Index i) { return target[width + i]; });
  }
}

template class PaperRule<float>;
template class PaperRule<double>;

}  // namespace fewatoms::detail::bidirectional
