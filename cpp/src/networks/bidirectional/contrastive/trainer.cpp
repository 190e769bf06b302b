#include "networks/bidirectional/contrastive/trainer.hpp"

#include <algorithm>

namespace fewatoms::detail::bidirectional {
namespace {

constexpr Index kRehearsalPeriod = 48;  // Every block size divides this.
constexpr Index kRehearsed = 24;        // Exemplars per absent class in one rehearsal...
constexpr Index kMostRehearsed = 48;    // ...and in all.

// A stream has no end toward which its steps could shrink. They halve once the cells have seen kHalfway
// samples each, and then level off.
template <class T>
double stream_rate(const ContrastiveNetwork<T>& network) {
  constexpr double kHalfway = 15;
  constexpr double kLeastRate = 0.35;
  const std::int64_t position = network.n_seen - network.n_seen % kRehearsalPeriod;
  const double progress =
      static_cast<double>(position) / (kHalfway * static_cast<double>(network.layers[0].grid.cells()));
  return std::max(1 / (1 + progress * progress), kLeastRate);
}

}  // namespace

template <class T>
Index Trainer<T>::load_block(const Samples& X, const Cell* y, RowOrder order) {
  CellWeights<T>& weights = network_.layers[0].bottom_up;
  const Index size = WinnerSearch<T>::block_rows(weights);
  block_.read(network_, X, y, order, 0, std::min(order.count, size - network_.n_seen % size), job_);
  maintain_screen(network_, weights, rule_.first_search(), job_);
  rule_.load(block_.inputs);
  return block_.inputs.rows;
}

template <class T>
void Trainer<T>::pass(const Samples& X, const Cell* y, RowOrder order, Epoch epoch,
                      std::vector<float>& slopes) {
  const bool shuffled = network_.options.shuffle;
  for (Index first = 0, count = 0; first < order.count; first += count) {
    const double done = static_cast<double>(first) / static_cast<double>(order.count);
    const Pace pace{std::min(1.0, epoch.first_rate + (epoch.last_rate - epoch.first_rate) * done),
                    epoch.showing};
    if (shuffled && !crowd_ && Crowd<T>::suits(network_)) crowd_.emplace(network_, rule_, job_);
    if (crowd_) {
      count = std::min(crowd_->size(), order.count - first);
      crowd_->learn(X, y, order.part(first, count), pace, slopes);
    } else {
      count = load_block(X, y, order.part(first));
      for (Index i = 0; i < count; ++i)
        slopes[order[first + i]] = static_cast<float>(rule_.learn(i, block_.labels[i], pace));
      if (!shuffled && network_.n_seen % kRehearsalPeriod == 0) rehearse();
    }
    job_.advance(count);
    job_.checkpoint();
  }
}

template <class T>
void Trainer<T>::stream(const Samples& X, const Cell* y, RowOrder order) {
  streaming_ = true;
  for (Index first = 0; first < order.count;) {
    const Index count = load_block(X, y, order.part(first));
    for (Index i = 0; i < count; ++i, ++first) {
      const Cell label = block_.labels[i];
      const T* input = block_.inputs.row(i);
      if (network_.class_counts[label] == 0)
        met_.insert(std::lower_bound(met_.begin(), met_.end(), label), label);
      const bool repeated = first > 0 && order[first - 1] == order[first];
      const bool tried = !repeated && is_fair_trial(label);
      rule_.learn(i, label, {stream_rate(network_)}, [&](const Matches<T>& voters) {
        if (tried) judge(voters, input, label);
      });
      teach_planes(input, label, false);
      if (!network_.settling) network_.reservoir.offer(X, order[first], label);
    }
    if (network_.n_seen % kRehearsalPeriod == 0) rehearse();
    job_.advance(count);
    job_.checkpoint();
  }
}

template <class T>
bool Trainer<T>::is_fair_trial(Cell label) const {
  constexpr std::int64_t kLeastMet = 3;  // With fewer samples, a run of a new class cannot be told yet.
  const double kRun = -std::log(0.01);   // In a run of one class, the next sample is easy to guess.
  const Index period =
      ceil_div(static_cast<Index>(met_.size()), Planes<T>::kMostRivals);  // A trial costs all classes.
  return network_.n_seen % period == 0 && network_.class_counts[label] >= kLeastMet &&
         network_.run_surprise <= kRun;
}

// A stream that shows only a few of the classes cannot tell what to trust about the rest.
template <class T>
void Trainer<T>::judge(const Matches<T>& voters, const T* input, Cell label) {
  const auto n_met = static_cast<Index>(met_.size());
  choose_rivals(label, met_, 0, n_met, [&](Cell other) { return !is_absent(network_, other); }, classes_);
  if (2 * classes_.size() <= met_.size()) return;
  network_.gather_evidence(voters, input, classes_, true, trial_.evidence);
  network_.calibration.update(trial_);
}

// An absent class has no new samples to answer with, so only recalled ones face it.
template <class T>
void Trainer<T>::teach_planes(const T* input, Cell label, bool against_absent) {
  Planes<T>& planes = network_.planes;
  const Index start = (network_.n_seen + network_.next_recalled) * Planes<T>::kMostRivals;
  choose_rivals(
      label, met_, start, Planes<T>::kMostRivals,
      [&](Cell other) { return against_absent || !is_absent(network_, other); }, classes_);
  if (classes_.size() > 1)
    planes.learn(input, classes_, static_cast<double>(network_.n_seen),
                 [&](Cell each) { return planes.stream_rate(each); });
}

template <class T>
void Trainer<T>::rehearse_rows(MatrixView<const T> inputs, const Cell* labels) {
  const Index size = WinnerSearch<T>::block_rows(network_.layers[0].bottom_up);
  constexpr double kRate = 0.5;
  for (Index row = 0; row < inputs.rows; ++row) {
    if (row % size == 0) rule_.load(inputs.middle_rows(row, std::min(size, inputs.rows - row)));
    rule_.learn(row % size, labels[row], {kRate, Showing::kRehearsal});
  }
}

// The classes that the stream has stopped showing defend themselves with their cells' exemplars.
template <class T>
void Trainer<T>::rehearse() {
  std::vector<bool> absent(network_.n_classes());
  for (Index label = 0; label < network_.n_classes(); ++label) absent[label] = is_absent(network_, label);
  const Index n_absent = std::count(absent.begin(), absent.end(), true);
  if (streaming_ && !network_.settling && (n_absent > 0 || network_.drifting)) recall_reservoir();
  if (n_absent == 0) return;
  const ContrastiveLayer<T>& layer = network_.layers[0];
  if (layer.alpha == 0) return;

  const Index used = layer.bottom_up.used();
  Matrix<T> inputs(std::min(kMostRehearsed, kRehearsed * n_absent), layer.exemplars.cols());
  std::vector<Cell> labels;
  for (Index tried = 0; tried < used && static_cast<Index>(labels.size()) < inputs.rows; ++tried) {
    const Index cell = network_.next_rehearsed % used;
    network_.next_rehearsed = cell + 1;
    if (!absent[layer.owners[cell]]) continue;
    std::copy_n(layer.exemplars.row(cell), inputs.cols, inputs.row(labels.size()));
    labels.push_back(layer.owners[cell]);
  }
  rehearse_rows(inputs.view().middle_rows(0, labels.size()), labels.data());
}

// The reservoir has the classes in their true proportions, which the planes need, and which few cells cannot
// keep. It also has the regions that a drifting stream has left.
template <class T>
void Trainer<T>::recall_reservoir() {
  const Reservoir<T>& reservoir = network_.reservoir;
  std::vector<Index> rows(std::min(kRehearsalPeriod, reservoir.samples.rows));
  const auto count = static_cast<Index>(rows.size());
  for (Index i = 0; i < count; ++i) rows[i] = (network_.next_recalled + i) % reservoir.samples.rows;
  recalled_.read(network_, reservoir.samples, reservoir.labels.data(), rows, 0, count, job_);
  for (Index i = 0; i < count; ++i) {
    teach_planes(recalled_.inputs.row(i), recalled_.labels[i], true);
    ++network_.next_recalled;
  }
  const ContrastiveLayer<T>& layer = network_.layers[0];
  if (layer.alpha > 0 && (network_.drifting || layer.grid.cells() < reservoir.samples.rows))
    rehearse_rows(recalled_.inputs, recalled_.labels.data());
}

template class Trainer<float>;
template class Trainer<double>;

}  // namespace fewatoms::detail::bidirectional
