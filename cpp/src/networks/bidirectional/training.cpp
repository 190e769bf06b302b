#include "networks/bidirectional/training.hpp"

#include <algorithm>
#include <optional>

#include "input/samples.hpp"
#include "networks/bidirectional/contrastive_rule.hpp"
#include "networks/bidirectional/paper_rule.hpp"
#include "networks/bidirectional/sizing.hpp"
#include "runtime/check.hpp"
#include "runtime/random.hpp"

namespace fewatoms::detail::bidirectional {
namespace {

// The input map is fitted to this many samples, a power of two.
constexpr Index kSettlingSamples = 256;
// Every block size divides this, and it divides kFrozenSamples.
constexpr Index kRehearsalPeriod = 48;

// A sample whose loss slope is below this has little to teach, and sits out the next kRestPasses passes.
constexpr double kEasySlope = 0.25;
constexpr std::uint8_t kRestPasses = 2;
constexpr std::uint8_t kMastered = 255;

// Below this slope a sample is not shown again. Among many samples, others keep the boundaries away from it;
// among few, it must come back to do so itself.
double mastered_slope(Index n_samples) {
  constexpr double kLargest = 0.2;
  constexpr Index kFew = 2000;
  constexpr double kHalfway = 18000;
  const auto surplus = static_cast<double>(std::max<Index>(n_samples - kFew, 0));
  return kLargest * surplus / (surplus + kHalfway);
}

// A stream has no end toward which its steps could shrink. They halve once the cells have seen
// kStreamHalfway samples each, and then level off.
constexpr double kStreamHalfway = 15;
constexpr double kLeastStreamRate = 0.35;

template <class T>
Pace stream_pace(const Network<T>& network) {
  const std::int64_t position = network.n_seen - network.n_seen % kRehearsalPeriod;
  const double progress =
      static_cast<double>(position) / (kStreamHalfway * static_cast<double>(network.layers[0].grid.cells()));
  return {std::max(1 / (1 + progress * progress), kLeastStreamRate), true};
}

// One pass over some rows of a data set.
struct Epoch {
  const Index* order = nullptr;  ///< The rows; if null, the next `count` of a stream.
  Index count = 0;
  bool shuffled = false;
  bool fresh = true;
  double first_rate = 1;  ///< The rate runs from this to last_rate, but never exceeds 1.
  double last_rate = 1;
  std::uint8_t* rests = nullptr;  ///< Per row of the data set: the passes that it sits out, or kMastered.

  Index row(Index i) const { return order != nullptr ? order[i] : i; }
  Pace pace(Index i) const {
    const double done = static_cast<double>(i) / static_cast<double>(count);
    return {std::min(1.0, first_rate + (last_rate - first_rate) * done), fresh};
  }
};

// Rows in random order come from main memory, which is slow to start on each.
void prefetch_row(const Samples& X, Index row) {
  constexpr Index kMostBytes = 4096;
  const auto* start = static_cast<const char*>(X.middle_rows(row, 1).data);
  const Index bytes = X.col_bytes < kCacheLine ? std::min(X.cols * X.col_bytes, kMostBytes) : 0;
  for (Index at = 0; at < bytes; at += kCacheLine) __builtin_prefetch(start + at);
}

// Takes samples in blocks that end at fixed places of the stream, where all scheduled events happen.
template <class T>
class Trainer {
 public:
  Trainer(Network<T>& network, Job& job) : network_(network), job_(job) {
    if (network.contrastive()) {
      contrastive_.emplace(network, job);
    } else {
      paper_.emplace(network, job);
    }
  }

  void learn(const Samples& X, const std::int32_t* y, const Epoch& pass) {
    for (Index first = 0; first < pass.count;) {
      const Index count = std::min(pass.count - first, next_block_rows());
      const MatrixView<T> inputs = read_block(X, y, pass, first, count);
      maintain_screen();
      if (contrastive_) {
        contrastive_->learn(inputs, labels_.data(),
                            pass.order != nullptr ? pass.pace(first) : stream_pace(network_));
        for (Index i = 0; pass.rests != nullptr && i < count; ++i) {
          const double slope = contrastive_->loss_slopes()[i];
          if (slope < kEasySlope)
            pass.rests[pass.row(first + i)] = slope < mastered_slope(X.rows) ? kMastered : kRestPasses;
        }
        if (!pass.shuffled && network_.n_seen % kRehearsalPeriod == 0) contrastive_->rehearse();
      } else {
        paper_->learn(inputs, labels_.data(), lengths_.data());
        grow_if_due();
      }
      first += count;
      job_.advance(count);
      job_.checkpoint();
    }
  }

  void stream(const Samples& X, const std::int32_t* y) { learn(X, y, {nullptr, X.rows}); }

 private:
  Index next_block_rows() const {
    const Index block = network_.options.n_nonzero > 1
                            ? kFrozenSamples
                            : WinnerSearch<T>::block_rows(network_.layers[0].bottom_up);
    const Index rows = block - network_.n_seen % block;
    if (!network_.pretraining) return rows;
    return std::clamp<Index>(network_.options.pretrain_samples - network_.n_seen, 1, rows);
  }

  MatrixView<T> read_block(const Samples& X, const std::int32_t* y, const Epoch& pass, Index first,
                           Index count) {
    const Index stride = padded<T>(network_.input_width());
    const MatrixView<T> inputs(memory_.reserve(count * stride), count, network_.input_width(), stride);
    labels_.resize(count);
    lengths_.resize(count);
    for_each_row(count, X.cols, job_, [&](Index i) {
      const Index row = pass.row(first + i);
      if (first + i + 2 < pass.count) prefetch_row(X, pass.row(first + i + 2));
      read_rows(X, row, inputs.middle_rows(i, 1).middle_cols(0, X.cols), "X");
      network_.input_map.to_unit(inputs.middle_rows(i, 1), &lengths_[i]);
      labels_[i] = y != nullptr ? y[row] : kNoLabel;
    });
    return inputs;
  }

  // The weights change fast at first and slowly later, so the screen is refitted ever more rarely.
  void maintain_screen() {
    constexpr std::int64_t kFirstFit = 512;
    constexpr std::int64_t kLongestWait = 100000;
    CellWeights<T>& weights = network_.layers[0].bottom_up;
    const bool searching = contrastive_ || (weights.full() && network_.options.n_nonzero == 1);
    if (!searching || network_.n_seen < std::max(network_.next_screen_fit, kFirstFit)) return;
    weights.fit_screen(job_);
    (contrastive_ ? contrastive_->first_search() : paper_->first_search()).retry_screen();
    network_.next_screen_fit = network_.n_seen + std::min(2 * network_.n_seen, kLongestWait);
  }

  void grow_if_due() {
    const auto is_full = [](const Layer<T>& layer) { return layer.bottom_up.full(); };
    if (!network_.pretraining || network_.n_seen < network_.options.pretrain_samples ||
        !std::all_of(network_.layers.begin(), network_.layers.end(), is_full)) {
      return;
    }
    grow(network_, job_);
    network_.next_screen_fit = 0;
    paper_.emplace(network_, job_);
  }

  Network<T>& network_;
  Job& job_;
  std::optional<PaperRule<T>> paper_;
  std::optional<ContrastiveRule<T>> contrastive_;
  Buffer<T> memory_;
  std::vector<std::int32_t> labels_;
  std::vector<double> lengths_;
};

void require_labels_for(const Samples& X, const Labels& y, const BidirectionalOptions& options) {
  if (y.values == nullptr) {
    const auto is_zero = [](double alpha) { return alpha == 0; };
    require(options.rule == LearningRule::kPaper &&
                std::all_of(options.top_down.begin(), options.top_down.end(), is_zero),
            "y is missing: only the paper's rule with top_down = 0 learns without labels");
    return;
  }
  require(y.size == X.rows, "y has ", y.size, " labels, but X has ", X.rows, " rows");
  require_valid_labels(y);
}

void require_not_all_zero(const Samples& X, Job& job) {
  Matrix<double> row(1, X.cols);
  for (Index i = 0; i < X.rows; ++i) {
    read_rows(X, i, row.view(), "X");
    if (std::any_of(row.values.begin(), row.values.end(), [](double value) { return value != 0; })) return;
    job.checkpoint();
  }
  refuse("X is all zeros: there is nothing to learn");
}

Index epochs_for(Index n_samples, LearningRule rule) {
  return rule == LearningRule::kPaper ? std::clamp<Index>(20000 / n_samples, 1, 10) : 7;
}

template <class T>
void learn_passes(Network<T>& network, const Samples& X, const std::int32_t* y, Index n_epochs, Job& job) {
  // Full steps for the first half of a single pass, or for the first of several; then down to nothing.
  const double falling = std::max(static_cast<double>(n_epochs - 1), 0.5);
  const bool shuffle = network.options.shuffle;
  Random random{network.options.seed};
  Trainer<T> trainer(network, job);
  std::vector<std::uint8_t> rests(X.rows);
  std::vector<Index> order;
  job.begin("learning", n_epochs * X.rows);
  for (Index epoch = 0; epoch < n_epochs; ++epoch) {
    order.clear();
    for (Index row = 0; row < X.rows; ++row) {
      if (rests[row] > 0) {
        if (rests[row] != kMastered) --rests[row];
        continue;
      }
      order.push_back(row);
      if (shuffle) std::swap(order.back(), order[random.below(order.size())]);
    }
    const auto count = static_cast<Index>(order.size());
    const auto left = static_cast<double>(n_epochs - epoch);
    job.advance(X.rows - count);
    trainer.learn(
        X, y, {order.data(), count, shuffle, epoch == 0, left / falling, (left - 1) / falling, rests.data()});
  }
  // Only the first pass could calibrate, and later ones leave the network better than it was then.
  constexpr double kGainInConfidence = 1.3;
  if (network.contrastive() && n_epochs > 1) network.calibration.power *= kGainInConfidence;
}

// Until a stream has shown enough samples to settle the input map, they are kept. Each time their number
// doubles, the map is refitted and the network learns them afresh. Returns the rows of X that it took.
template <class T>
Index settle(Network<T>& network, const Samples& X, const Labels& y, Job& job) {
  Matrix<T>& kept = network.first_samples;
  const Index before = kept.rows;
  if (!network.contrastive() || network.n_seen != before || before >= kSettlingSamples) return 0;
  const Index taken = std::min(X.rows, kSettlingSamples - before);
  kept.rows += taken;
  kept.values.resize(kept.rows * kept.cols);
  read_rows(X, 0, kept.view().middle_rows(before, taken), "X");
  network.first_labels.insert(network.first_labels.end(), y.values, y.values + taken);

  Index fitted = 1;
  while (2 * fitted <= kept.rows) fitted *= 2;
  if (fitted > before) {
    network.input_map = InputMap<T>::fitted_to(kept.view().middle_rows(0, fitted));
    network.reset_layers(network.options.grids, job);
    network.class_counts.assign(network.n_classes(), 0);
    network.last_seen = network.class_counts;
    network.n_seen = network.next_rehearsed = 0;
    network.calibration = {};
  }
  const Index first = network.n_seen;
  Trainer<T>(network, job)
      .stream(Samples(kept).middle_rows(first, kept.rows - first), &network.first_labels[first]);
  if (kept.rows == kSettlingSamples) {
    kept = Matrix<T>(0, kept.cols);
    network.first_labels.clear();
  }
  return taken;
}

template <class T>
void learn_batch(Network<T>& network, const Samples& X, const Labels& y,
                 const std::vector<Enlargement>& enlargements, Job& job) {
  network.resting_encoder.reset();
  network.extend_classes(y.n_classes);
  Index done = settle(network, X, y, job);
  const auto learn_until = [&](Index end) {
    if (end <= done) return;
    Trainer<T>(network, job).stream(X.middle_rows(done, end - done), y.values + done);
    done = end;
  };
  for (const Enlargement& enlargement : enlargements) {
    learn_until(enlargement.row);
    enlarge(network, enlargement.grid, job);
  }
  learn_until(X.rows);
}

}  // namespace

void require_valid_labels(const Labels& y) {
  require(y.size >= 0 && (y.values != nullptr || y.size == 0), "y is a null pointer");
  for (Index i = 0; i < y.size; ++i) {
    require(y.values[i] >= 0 && y.values[i] < y.n_classes, "y has the label ", y.values[i], " in row ", i,
            ", but n_classes is ", y.n_classes);
  }
}

template <class T>
Network<T> fit_network(const Samples& X, const Labels& y, BidirectionalOptions options, Job& job) {
  options.validate();
  require_rows(X, "X");
  require_labels_for(X, y, options);
  require(y.n_classes >= 0 && y.n_classes <= INT32_MAX, "y has too many classes: ", y.n_classes);
  const Index n_epochs = options.n_epochs > 0 ? options.n_epochs : epochs_for(X.rows, options.rule);
  const std::int64_t total = n_epochs * X.rows;
  options.pretrain_samples = std::min(options.pretrain_samples, ceil_div(total, 2));
  Network<T> network(X.cols, options, grid_for(X.rows, y.n_classes));
  network.require_room(network.options.grids, y.n_classes);
  require_finite<T>(X, "X", job);
  require_not_all_zero(X, job);
  network.reset_layers(network.pretraining ? options.pretrain_grids : network.options.grids, job);
  network.extend_classes(y.n_classes);

  if (network.contrastive()) {
    constexpr Index kMostValues = Index{1} << 23;
    Matrix<T> some(std::min(X.rows, std::clamp<Index>(kMostValues / X.cols, 16, 4 * kSettlingSamples)),
                   X.cols);
    gather_rows(X, Random{~options.seed}.permutation(X.rows).data(), some.view(), "X");
    network.input_map = InputMap<T>::fitted_to(some.view());
  }
  learn_passes(network, X, y.values, n_epochs, job);
  network.layers[0].bottom_up.fit_screen(job);
  return network;
}

template <class T>
void continue_stream(Network<T>& network, const Samples& X, const Labels& y, const Execution& execution) {
  require_width(X, network.n_features, "X");
  require_rows(X, "X");
  require_labels_for(X, y, network.options);
  if (y.n_classes > network.n_classes()) network.require_room(network.options.grids, y.n_classes);
  const std::vector<Enlargement> enlargements = plan_enlargements(network, y);
  if (!enlargements.empty())
    network.require_room({enlargements.back().grid}, std::max(y.n_classes, network.n_classes()));
  Job job(execution);
  require_finite<T>(X, "X", job);

  // A short call runs to its end. A long one can be cancelled, so it works on a copy.
  constexpr double kShortCall = 1e10;
  constexpr double kCellOverhead = 64;
  double work = 0;
  auto width = static_cast<double>(network.n_features);
  for (const Grid grid : network.options.grids) {
    const auto cells = static_cast<double>(grid.cells());
    work += (cells + kCellOverhead) * (width + kCellOverhead) * static_cast<double>(X.rows);
    width = cells;
  }
  if (enlargements.empty() && work * static_cast<double>(network.options.n_nonzero) < kShortCall) {
    const Execution unwatched{execution.n_threads, nullptr};
    Job short_job(unwatched);
    learn_batch(network, X, y, enlargements, short_job);
  } else {
    Network<T> copy = network;
    job.begin("learning", X.rows);
    learn_batch(copy, X, y, enlargements, job);
    network = std::move(copy);
  }
}

#define FEWATOMS_INSTANTIATE(T)                                                               \
  template Network<T> fit_network(const Samples&, const Labels&, BidirectionalOptions, Job&); \
  template void continue_stream(Network<T>&, const Samples&, const Labels&, const Execution&);
FEWATOMS_INSTANTIATE(float)
FEWATOMS_INSTANTIATE(double)
#undef FEWATOMS_INSTANTIATE

}  // namespace fewatoms::detail::bidirectional
