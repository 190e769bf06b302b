// Feeding samples to the default rule: passes over a data set, and streams.
#include <algorithm>

#include "networks/bidirectional/blocks.hpp"
#include "networks/bidirectional/contrastive/rule.hpp"
#include "networks/bidirectional/contrastive/sizing.hpp"

namespace fewatoms::detail::bidirectional {
namespace {

// The input map is fitted to this many samples, a power of two.
constexpr Index kSettlingSamples = 256;
// Every block size divides this.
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
Pace stream_pace(const ContrastiveNetwork<T>& network) {
  const std::int64_t position = network.n_seen - network.n_seen % kRehearsalPeriod;
  const double progress =
      static_cast<double>(position) / (kStreamHalfway * static_cast<double>(network.layers[0].grid.cells()));
  return {std::max(1 / (1 + progress * progress), kLeastStreamRate), true};
}

// One pass over some rows of a data set.
struct Epoch {
  RowOrder order;  ///< Without rows, the next ones of a stream.
  bool shuffled = false;
  bool fresh = true;
  double first_rate = 1;  ///< The rate runs from this to last_rate, but never exceeds 1.
  double last_rate = 1;
  std::uint8_t* rests = nullptr;  ///< Per row of the data set: the passes that it sits out, or kMastered.

  Pace pace(Index i) const {
    const double done = static_cast<double>(i) / static_cast<double>(order.count);
    return {std::min(1.0, first_rate + (last_rate - first_rate) * done), fresh};
  }
};

template <class T>
class Trainer {
 public:
  Trainer(ContrastiveNetwork<T>& network, Job& job) : network_(network), job_(job), rule_(network, job) {}

  void learn(const Samples& X, const std::int32_t* y, const Epoch& pass) {
    CellWeights<T>& weights = network_.layers[0].bottom_up;
    const Index size = WinnerSearch<T>::block_rows(weights);
    for (Index first = 0; first < pass.order.count; first += block_.inputs.rows) {
      const Index count = std::min(pass.order.count - first, size - network_.n_seen % size);
      block_.read(network_, X, y, pass.order, first, count, job_);
      maintain_screen(network_, weights, rule_.first_search(), job_);
      rule_.learn(block_.inputs, block_.labels.data(),
                  pass.order.rows != nullptr ? pass.pace(first) : stream_pace(network_));
      for (Index i = 0; pass.rests != nullptr && i < count; ++i) {
        const double slope = rule_.loss_slopes()[i];
        if (slope < kEasySlope)
          pass.rests[pass.order[first + i]] = slope < mastered_slope(X.rows) ? kMastered : kRestPasses;
      }
      if (!pass.shuffled && network_.n_seen % kRehearsalPeriod == 0) rule_.rehearse();
      job_.advance(count);
      job_.checkpoint();
    }
  }

  void stream(const Samples& X, const std::int32_t* y) { learn(X, y, {{nullptr, X.rows}}); }

 private:
  ContrastiveNetwork<T>& network_;
  Job& job_;
  ContrastiveRule<T> rule_;
  Block<T> block_;
};

template <class T>
void learn_passes(ContrastiveNetwork<T>& network, const Samples& X, const std::int32_t* y, Index n_epochs,
                  Job& job) {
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
      enlist(row, order, shuffle, random);
    }
    const auto count = static_cast<Index>(order.size());
    const auto left = static_cast<double>(n_epochs - epoch);
    job.advance(X.rows - count);
    trainer.learn(
        X, y,
        {{order.data(), count}, shuffle, epoch == 0, left / falling, (left - 1) / falling, rests.data()});
  }
  // Only the first pass could calibrate, and later ones leave the network better than it was then.
  constexpr double kGainInConfidence = 1.3;
  if (n_epochs > 1) network.calibration.power *= kGainInConfidence;
}

// Until a stream has shown enough samples to settle the input map, they are kept. Each time their number
// doubles, the map is refitted and the network learns them afresh. Returns the rows of X that it took.
template <class T>
Index settle(ContrastiveNetwork<T>& network, const Samples& X, const Labels& y, Job& job) {
  Matrix<T>& kept = network.first_samples;
  const Index before = kept.rows;
  if (network.n_seen != before || before >= kSettlingSamples) return 0;
  const Index taken = std::min(X.rows, kSettlingSamples - before);
  kept.rows += taken;
  kept.values.resize(kept.rows * kept.cols);
  read_rows(X, 0, kept.view().middle_rows(before, taken), "X");
  network.first_labels.insert(network.first_labels.end(), y.values, y.values + taken);

  Index fitted = 1;
  while (2 * fitted <= kept.rows) fitted *= 2;
  if (fitted > before) {
    network.input_map = InputMap<T>::fitted_to(kept.view().middle_rows(0, fitted));
    network.reset_layers(job);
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

}  // namespace

template <class T>
void ContrastiveNetwork<T>::fit(const Samples& X, const Labels& y, Job& job) {
  constexpr Index kMostValues = Index{1} << 23;
  Matrix<T> some(std::min(X.rows, std::clamp<Index>(kMostValues / X.cols, 16, 4 * kSettlingSamples)), X.cols);
  gather_rows(X, Random{~options.seed}.permutation(X.rows).data(), some.view(), "X");
  input_map = InputMap<T>::fitted_to(some.view());
  learn_passes(*this, X, y.values, options.n_epochs > 0 ? options.n_epochs : 7, job);
  layers[0].bottom_up.fit_screen(job);
}

template <class T>
bool ContrastiveNetwork<T>::grows_for(const Labels& y) const {
  const std::vector<Enlargement> plan = plan_enlargements(*this, y);
  if (!plan.empty()) require_memory_for({plan.back().grid}, this->input_width, sizeof(T));
  return !plan.empty();
}

template <class T>
void ContrastiveNetwork<T>::stream(const Samples& X, const Labels& y, Job& job) {
  const std::vector<Enlargement> enlargements = plan_enlargements(*this, y);
  Index done = settle(*this, X, y, job);
  const auto learn_until = [&](Index end) {
    if (end <= done) return;
    Trainer<T>(*this, job).stream(X.middle_rows(done, end - done), y.values + done);
    done = end;
  };
  for (const Enlargement& enlargement : enlargements) {
    learn_until(enlargement.row);
    enlarge(*this, enlargement.grid, job);
  }
  learn_until(X.rows);
}

#define FEWATOMS_INSTANTIATE(T)                                                  \
  template void ContrastiveNetwork<T>::fit(const Samples&, const Labels&, Job&); \
  template bool ContrastiveNetwork<T>::grows_for(const Labels&) const;           \
  template void ContrastiveNetwork<T>::stream(const Samples&, const Labels&, Job&);
FEWATOMS_INSTANTIATE(float)
FEWATOMS_INSTANTIATE(double)
#undef FEWATOMS_INSTANTIATE

}  // namespace fewatoms::detail::bidirectional
