#include "networks/bidirectional/inference.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "input/samples.hpp"
#include "networks/bidirectional/contrastive_rule.hpp"
#include "networks/bidirectional/grid.hpp"
#include "networks/bidirectional/paper_rule.hpp"
#include "runtime/check.hpp"
#include "runtime/lazy.hpp"
#include "runtime/machine.hpp"

namespace fewatoms::detail::bidirectional {
namespace {

template <class T>
Matrix<T> result_matrix(Index rows, Index cols) {
  require_memory(static_cast<double>(rows) * static_cast<double>(cols) * sizeof(T), "the result for X");
  return {rows, cols};
}

// One thread's way up through the layers.
template <class T>
struct Ascent {
  Ascent(const Network<T>& network, const ByteCells<T>* first_bytes, Job& job) : network(network) {
    for (const Layer<T>& layer : network.layers) {
      searches.emplace_back(layer.bottom_up, job, searches.empty() ? first_bytes : nullptr);
    }
  }

  void load(const Samples& X, Index first, Index count) {
    const Index stride = padded<T>(network.input_width());
    const MatrixView<T> inputs(memory.reserve(count * stride), count, network.input_width(), stride);
    read_rows(X, first, inputs.middle_cols(0, X.cols), "X");
    lengths.resize(count);
    network.input_map.to_unit(inputs, lengths.data());
    searches[0].load(inputs, Lookahead(X, first + count, count));
  }

  /// Call it for the loaded rows in order.
  const Matches<T>& find(Index row, Index count, Index depth) {
    if (count == 1 && depth == 0) {
      if (row == 0) searches[0].find_winners(winners);
      matches.resize(1);
      matches[0] = winners[row];
      return matches;
    }
    searches[0].select(row);
    for (Index below = 0; below < depth; ++below) {
      searches[below].find(network.contrastive() ? kVoters : 1, matches);
      if (network.contrastive()) {
        make_message(network.layers[below], matches);
      } else {
        matches[0].response = 1;
      }
      searches[below + 1].load_sparse(matches);
    }
    searches[depth].find(count, matches);
    return matches;
  }

  const Network<T>& network;
  std::vector<WinnerSearch<T>> searches;
  Buffer<T> memory;
  std::vector<double> lengths;
  Matches<T> matches, winners;
};

// Negative evidence counts as none, and no evidence at all gives equal shares.
template <class T>
void to_shares(T* values, Index count) {
  double total = 0;
  for (Index i = 0; i < count; ++i) total += values[i] = std::max<T>(values[i], 0);
  for (Index i = 0; i < count; ++i) {
    values[i] = static_cast<T>(total > 0 ? values[i] / total : 1 / static_cast<double>(count));
  }
}

// Under the paper's rule a cell speaks through its top-down weights or, without them, by what it has won.
template <class T>
void add_evidence(const Layer<T>& layer, Cell cell, T weight, T* evidence) {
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

template <class T>
void add_votes(const Network<T>& network, const Matches<T>& voters, T* votes) {
  const Layer<T>& layer = network.layers.back();
  const double sharpness = sharpness_of(layer);
  double vote = 0;
  for (const Match<T>& voter : voters) {
    vote = std::exp(sharpness * (voter.cosine - voters[0].cosine));
    votes[layer.owners[voter.cell]] += static_cast<T>(vote);
  }
  // Cells that were not heard would have had less to say than the last voter, but not nothing.
  constexpr double kUnheard = 0.25;
  const double unheard = std::max(kUnheard * vote, 1e-9) / static_cast<double>(network.n_classes());
  const auto power = static_cast<T>(network.calibration.power);
  const T silent = std::pow(static_cast<T>(unheard), power);
  for (Index label = 0; label < network.n_classes(); ++label) {
    votes[label] = votes[label] > 0 ? std::pow(votes[label] + static_cast<T>(unheard), power) : silent;
  }
}

}  // namespace

template <class T>
Inference<T>::Inference(const Network<T>& network, const Samples& X, Job& job)
    : network_(network), X_(X), job_(job) {
  require_width(X, network.n_features, "X");
  require(network.layers[0].bottom_up.used() > 0, "the network has not learned from any nonzero sample yet");
}

template <class T>
template <class Visit>
void Inference<T>::for_each_match(Index count, Index depth, const Visit& visit) const {
  std::vector<std::optional<Ascent<T>>> ascents(job_.threads());
  const CellWeights<T>& weights = network_.layers[0].bottom_up;
  const double flops = static_cast<double>(X_.rows) * static_cast<double>(weights.used() + 64) *
                       static_cast<double>(weights.width() + 16);
  std::optional<ByteCells<T>> bytes;
  if (!weights.has_screen() && ByteCells<T>::pays(weights.rows(), X_.rows))
    bytes.emplace(weights.rows(), job_);
  job_.begin("matching", X_.rows);
  // Bytes need fewer inputs at a time, which leaves more of the cache to the cells.
  job_.parallel_blocks(X_.rows, bytes ? kInt16Inputs / 2 : kInt16Inputs, flops,
                       [&](Index first, Index size, int worker) {
                         if (!ascents[worker])
                           ascents[worker].emplace(network_, bytes ? &*bytes : nullptr, job_);
                         Ascent<T>& ascent = *ascents[worker];
                         ascent.load(X_, first, size);
                         for (Index i = 0; i < size; ++i)
                           visit(first + i, ascent.find(i, count, depth), ascent.lengths[i]);
                         job_.advance(size);
                       });
}

template <class T>
template <class Visit>
void Inference<T>::for_each_distribution(const Visit& visit) const {
  const Index n_classes = network_.n_classes();
  require(n_classes > 0, "the network has learned without labels, so it cannot classify");
  const Layer<T>& top = network_.layers.back();
  if (network_.options.n_nonzero > 1) {
    const SparseCodes<T> active = codes();
    for (Index row = 0; row < X_.rows; ++row) {
      visit(row, [&](T* shares) {
        for (Index at = active.starts[row]; at < active.starts[row + 1]; ++at) {
          add_evidence(top, active.atoms[at], active.values[at], shares);
        }
        to_shares(shares, n_classes);
      });
    }
    return;
  }
  for_each_match(network_.contrastive() ? kVoters : 1, network_.n_layers() - 1,
                 [&](Index row, const Matches<T>& matches, double /*length*/) {
                   visit(row, [&](T* shares) {
                     if (network_.contrastive()) {
                       add_votes(network_, matches, shares);
                     } else {
                       add_evidence<T>(top, matches[0].cell, 1, shares);
                     }
                     to_shares(shares, n_classes);
                   });
                 });
}

template <class T>
Matrix<T> Inference<T>::probabilities() const {
  Matrix<T> result = result_matrix<T>(X_.rows, network_.n_classes());
  for_each_distribution([&](Index row, const auto& fill) { fill(result.row(row)); });
  return result;
}

template <class T>
std::vector<std::int32_t> Inference<T>::labels() const {
  Matrix<std::int32_t> result = result_matrix<std::int32_t>(X_.rows, 1);
  for_each_distribution([&](Index row, const auto& fill) {
    std::vector<T> shares(network_.n_classes());
    fill(shares.data());
    result(row, 0) =
        static_cast<std::int32_t>(std::max_element(shares.begin(), shares.end()) - shares.begin());
  });
  return std::move(result.values);
}

template <class T>
Winners<T> Inference<T>::winners(Index count, Index depth) const {
  const Layer<T>& layer = network_.layers[depth];
  require(count >= 1 && count <= layer.grid.cells(), "count must be from 1 to ", layer.grid.cells(), ", got ",
          count);
  Winners<T> result{result_matrix<Cell>(X_.rows, count), result_matrix<T>(X_.rows, count)};
  for_each_match(count, depth, [&](Index row, const Matches<T>& matches, double /*length*/) {
    std::fill_n(result.cells.row(row), count, -1);
    for (std::size_t k = 0; k < matches.size(); ++k) {
      result.cells(row, k) = layer.sites[matches[k].cell];
      result.cosines(row, k) = matches[k].cosine;
    }
  });
  return result;
}

template <class T>
SparseCodes<T> Inference<T>::codes() const {
  require(!network_.contrastive(), "codes need rule=\"paper\"; use winners instead");
  const CellWeights<T>& weights = network_.layers[0].bottom_up;
  SparseCodes<T> codes;
  if (network_.options.n_nonzero > 1) {
    // Preparing the weights takes as long as coding this many rows.
    constexpr Index kFewRows = 48;
    const bool few = X_.rows <= kFewRows;
    const auto prepare = [&] {
      return Encoder<T>(weights.rows(), coder_of(network_), static_cast<double>(few ? kFewRows : X_.rows),
                        job_);
    };
    codes = (few ? get_or_make(network_.resting_encoder, prepare) : prepare()).encode(X_, std::nullopt, job_);
  } else {
    codes.starts.resize(X_.rows + 1);
    codes.atoms.resize(X_.rows);
    codes.values.resize(X_.rows);
    for_each_match(1, 0, [&](Index row, const Matches<T>& matches, double length) {
      const double value = length * matches[0].cosine;
      require(std::abs(value) <= std::numeric_limits<T>::max(), "the code of row ", row, " of X overflows");
      codes.atoms[row] = matches[0].cell;
      codes.values[row] = static_cast<T>(value);
    });
    Index kept = 0;
    for (Index row = 0; row < X_.rows; ++row) {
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
MapErrors Inference<T>::errors() const {
  const Layer<T>& layer = network_.layers[0];
  std::vector<std::optional<MapErrors>> per_row(X_.rows);
  for_each_match(2, 0, [&](Index row, const Matches<T>& matches, double length) {
    if (length == 0) return;
    const Index steps =
        steps_between(layer.grid, layer.sites[matches[0].cell], layer.sites[matches.back().cell]);
    per_row[row] = {std::sqrt(std::max(0.0, 2 - 2.0 * matches[0].cosine)), steps > 1 ? 1.0 : 0.0};
  });
  MapErrors sum;
  double count = 0;
  for (const std::optional<MapErrors>& errors : per_row) {
    if (!errors) continue;
    sum = {sum.quantization + errors->quantization, sum.topographic + errors->topographic};
    ++count;
  }
  require(count > 0, "X has no nonzero row");
  return {sum.quantization / count, sum.topographic / count};
}

template struct Inference<float>;
template struct Inference<double>;

}  // namespace fewatoms::detail::bidirectional
