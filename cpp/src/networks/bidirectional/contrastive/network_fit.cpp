// Learning a whole data set under the default rule, and calibrating on parts of it that are held out.
#include <algorithm>

#include "networks/bidirectional/ascent.hpp"
#include "networks/bidirectional/contrastive/trainer.hpp"

namespace fewatoms::detail::bidirectional {
namespace {

constexpr Index kEpochs = 7;
constexpr Index kFolds = 5;
constexpr Index kLeastTrials = 500;  // Enough to fit two numbers.
constexpr Index kMostTrials = 1500;
// From this many samples on, so few are held out that the network which they try goes on to learn them.
constexpr Index kManySamples = 10 * kLeastTrials;

struct Split {
  std::vector<Index> learned, held_out;
};

template <class T>
class Fitting {
 public:
  Fitting(ContrastiveNetwork<T>& network, const Samples& X, const Cell* y, Job& job)
      : network_(network),
        X_(X),
        y_(y),
        job_(job),
        random_{network.options.seed},
        n_epochs_(network.options.n_epochs > 0 ? network.options.n_epochs : kEpochs) {}

  void run(const std::vector<Index>& rows) {
    const auto n_rows = static_cast<Index>(rows.size());
    const std::vector<Index> spare = spare_rows(rows);
    const auto n_spare = static_cast<Index>(spare.size());
    const bool goes_on = n_rows >= kManySamples && n_epochs_ > 1;
    const Index most_trials =
        std::max<Index>(100, (Index{1} << 21) / network_.n_classes());  // Bounds their memory.
    const Index size = std::min(
        {n_spare, ceil_div(n_rows, kFolds), std::clamp(n_rows / 40, kLeastTrials, kMostTrials), most_trials});
    const Index n_folds =
        size == 0 ? 0
        : goes_on ? 1
                  : std::min(ceil_div(std::min(kLeastTrials, most_trials), size), ceil_div(n_spare, size));
    job_.begin("learning", (goes_on ? 1 : n_folds + 1) * n_epochs_ * n_rows);

    const Index tried_after = goes_on ? ceil_div(n_epochs_, 2) : n_epochs_;
    Split parts{rows, {}};
    for (Index fold = 0; fold < std::max<Index>(n_folds, goes_on ? 1 : 0); ++fold) {
      parts = split(rows, {spare, fold * size, std::min((fold + 1) * size, n_spare)});
      start(parts.learned);
      learn_cells(parts.learned, 0, tried_after);
      try_on(parts.held_out);
      job_.advance(tried_after * static_cast<Index>(parts.held_out.size()));
    }
    if (goes_on) {
      Trainer<T>(network_, job_)
          .pass(X_, y_, parts.held_out, {rate_at(tried_after), rate_at(tried_after), Showing::kFirst},
                slopes_);
      job_.advance(-static_cast<Index>(parts.held_out.size()));
    } else {
      start(rows);
    }
    learn_cells(rows, goes_on ? tried_after : 0, n_epochs_);
    network_.calibration.fit(trials_);
  }

 private:
  // The rows that may be held out, in random order: all but one of each class.
  std::vector<Index> spare_rows(std::vector<Index> rows) {
    rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
    std::vector<bool> taken(network_.n_classes());
    std::vector<Index> spare;
    for (const Index i : random_.permutation(static_cast<Index>(rows.size()))) {
      if (taken[y_[rows[i]]]) spare.push_back(rows[i]);
      taken[y_[rows[i]]] = true;
    }
    std::reverse(spare.begin(), spare.end());  // Early on, rare classes are passed over.
    return spare;
  }

  Split split(const std::vector<Index>& rows, RowOrder held_out) const {
    std::vector<bool> is_held(X_.rows);
    for (Index i = 0; i < held_out.count; ++i) is_held[held_out[i]] = true;
    Split parts;
    for (const Index row : rows) (is_held[row] ? parts.held_out : parts.learned).push_back(row);
    return parts;
  }

  // Forgets everything, and learns the planes. Few samples need many passes.
  void start(const std::vector<Index>& rows) {
    constexpr Index kSteps = 20000;
    if (network_.n_seen > 0) network_.start_over(job_);
    slopes_.assign(X_.rows, 1);
    std::vector<Cell> met(rows.size());
    std::transform(rows.begin(), rows.end(), met.begin(), [&](Index row) { return y_[row]; });
    std::sort(met.begin(), met.end());
    met.erase(std::unique(met.begin(), met.end()), met.end());

    const auto n_rows = static_cast<Index>(rows.size());
    const Index n_passes = std::clamp<Index>(kSteps / n_rows, 2, 50);
    for (Index pass = 0; pass < n_passes; ++pass) {
      std::vector<Index> order;
      for (const Index row : rows) enlist(row, order, true, random_);
      teach_planes(order, met, pass * n_rows, n_passes * n_rows);
    }
  }

  // One thread learns a block, while another reads the next.
  void teach_planes(const std::vector<Index>& order, const std::vector<Cell>& met, Index steps_done,
                    Index n_steps) {
    const auto n_rows = static_cast<Index>(order.size());
    const Index size = std::clamp<Index>((Index{1} << 17) / X_.cols, 16, 2048);
    std::array<Block<T>, 2> blocks;
    std::vector<Cell> classes;
    const auto learn = [&](Index first, const Block<T>& block) {
      for (Index i = first; i < first + block.inputs.rows; ++i) {
        const double left = 1 - static_cast<double>(steps_done + i) / static_cast<double>(n_steps);
        choose_rivals(
            y_[order[i]], met, i * Planes<T>::kMostRivals, Planes<T>::kMostRivals,
            [](Cell /*other*/) { return true; }, classes);
        network_.planes.learn(block.inputs.row(i - first), classes, static_cast<double>(n_rows),
                              [&](Cell /*label*/) { return Planes<T>::kFirstRate * left; });
      }
    };
    for (Index next = 0, turn = 0; next < n_rows + size; next += size, turn = 1 - turn) {
      constexpr double kFlopsPerValue = 100;
      const bool has_both = next > 0 && next < n_rows;
      job_.parallel_for(2, has_both ? kFlopsPerValue * static_cast<double>(size * X_.cols) : 0,
                        [&](Index task, int /*worker*/) {
                          if (task == 0 && next > 0) learn(next - size, blocks[1 - turn]);
                          if (task == 1 && next < n_rows)
                            blocks[turn].read(network_, X_, y_, order, next, std::min(size, n_rows - next),
                                              job_);
                        });
    }
  }

  // Full steps for the first half of a single pass, or for the first of several; then down to nothing.
  double rate_at(Index epoch) const {
    return static_cast<double>(n_epochs_ - epoch) / std::max(static_cast<double>(n_epochs_ - 1), 0.5);
  }

  // The chance that a sample is shown is its last loss slope, but about kChecked easy ones are shown too.
  void learn_cells(const std::vector<Index>& rows, Index first_epoch, Index end_epoch) {
    constexpr double kChecked = 1000;
    const double least_chance = kChecked / static_cast<double>(rows.size());
    Trainer<T> trainer(network_, job_);
    for (Index epoch = first_epoch; epoch < end_epoch; ++epoch) {
      std::vector<Index> order;
      for (const Index row : rows) {
        if (random_.uniform() < std::max(double{slopes_[row]}, least_chance))
          enlist(row, order, network_.options.shuffle, random_);
      }
      job_.advance(static_cast<Index>(rows.size() - order.size()));
      trainer.pass(X_, y_, order,
                   {rate_at(epoch), rate_at(epoch + 1), epoch == 0 ? Showing::kFirst : Showing::kAgain},
                   slopes_);
    }
  }

  void try_on(const std::vector<Index>& rows) {
    const std::vector<Cell> met = network_.met_classes();
    const std::size_t before = trials_.size();
    trials_.resize(before + rows.size());
    Ascent<T> ascent(network_, nullptr, job_);
    for (std::size_t first = 0; first < rows.size(); first += kInt16Inputs) {
      Matrix<T> samples(std::min<Index>(kInt16Inputs, rows.size() - first), X_.cols);
      gather_rows(X_, &rows[first], samples.view(), "X");
      ascent.load(samples, 0, samples.rows);
      for (Index i = 0; i < samples.rows; ++i) {
        Trial& trial = trials_[before + first + i];
        trial.truth = std::lower_bound(met.begin(), met.end(), y_[rows[first + i]]) - met.begin();
        network_.gather_evidence(ascent.find(i, kVoters, network_.n_layers() - 1), ascent.inputs.row(i), met,
                                 true, trial.evidence);
      }
      job_.checkpoint();
    }
  }

  ContrastiveNetwork<T>& network_;
  const Samples& X_;
  const Cell* y_;
  Job& job_;
  Random random_;
  Index n_epochs_;
  std::vector<float> slopes_;  ///< Of each row's loss, when it was last shown.
  std::vector<Trial> trials_;
};

}  // namespace

template <class T>
void ContrastiveNetwork<T>::fit(const Samples& X, const Labels& y, const std::vector<Index>& rows, Job& job) {
  reservoir.n_offered = static_cast<std::int64_t>(rows.size());
  std::vector<Index> kept = Random{~options.seed}.permutation(reservoir.n_offered);
  reservoir.samples = Matrix<T>(std::min<Index>(reservoir.n_offered, reservoir.capacity()), n_features);
  for (Index i = 0; i < reservoir.samples.rows; ++i) {
    kept[i] = rows[kept[i]];
    reservoir.labels.push_back(y.values[kept[i]]);
    reservoir.arrivals.push_back(kept[i] + 1);
  }
  gather_rows(X, kept.data(), reservoir.samples.view(), "X");
  input_map = reservoir.fitted_map(job);
  settling = false;
  next_refit = 2 * reservoir.n_offered;
  Fitting<T>(*this, X, y.values, job).run(rows);
  forget_samples(job);
  layers[0].bottom_up.fit_screen(job);
}

template void ContrastiveNetwork<float>::fit(const Samples&, const Labels&, const std::vector<Index>&, Job&);
template void ContrastiveNetwork<double>::fit(const Samples&, const Labels&, const std::vector<Index>&, Job&);

}  // namespace fewatoms::detail::bidirectional
