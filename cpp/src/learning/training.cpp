#include "learning/training.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "input/samples.hpp"
#include "learning/atom_steps.hpp"
#include "runtime/check.hpp"
#include "runtime/machine.hpp"
#include "runtime/shuffle.hpp"

namespace fewatoms::detail {
namespace {

template <class T>
void require_signal(const KeptRows& X, Job& job) {
  // Squares of smaller values underflow.
  const T smallest = 16 * std::sqrt(std::numeric_limits<T>::min());
  Matrix<T> row(1, X.samples().cols);
  bool is_zero = true;
  for (Index i = 0; i < X.size(); ++i) {
    read_filled(X.source(), X[i], row.view());
    for (const T value : row.values) {
      if (std::abs(value) > smallest) return;
      is_zero = is_zero && value == 0;
    }
    job.checkpoint();
  }
  refuse(is_zero ? "X is all zeros: there is nothing to learn from"
                 : "X has only values too small to square in this precision: rescale it");
}

void append(LearningHistory& history, const Stretch& stretch, std::int64_t rows_seen) {
  const auto count = static_cast<double>(stretch.count);
  history.rows_seen.push_back(rows_seen);
  history.objective.push_back(stretch.objective / count);
  history.nonzeros.push_back(std::accumulate(stretch.uses.begin(), stretch.uses.end(), 0.0) / count);
}

// Joins neighbouring entries of the older half, so that an endless stream needs bounded memory.
void shorten(LearningHistory& history) {
  const std::size_t size = history.rows_seen.size();
  LearningHistory shorter;
  for (std::size_t i = 0; i < size; ++i) {
    const std::size_t first = i;
    const auto start = static_cast<double>(i == 0 ? 0 : history.rows_seen[i - 1]);
    if (i < size / 2) ++i;
    const double share = (static_cast<double>(history.rows_seen[first]) - start) /
                         (static_cast<double>(history.rows_seen[i]) - start);
    shorter.rows_seen.push_back(history.rows_seen[i]);
    shorter.objective.push_back(share * history.objective[first] + (1 - share) * history.objective[i]);
    shorter.nonzeros.push_back(share * history.nonzeros[first] + (1 - share) * history.nonzeros[i]);
  }
  history = std::move(shorter);
}

template <class T>
void blend(const std::vector<T>& keep, const Matrix<T>& added, Matrix<T>& sums) {
  for (Index i = 0; i < sums.rows; ++i) {
    for (Index j = 0; j < sums.cols; ++j) sums(i, j) = keep[i] * sums(i, j) + added(i, j);
  }
}

}  // namespace

template <class T>
Index Training<T>::count_atoms(const LearnerOptions& options, const Matrix<T>& initial, const Samples& X) {
  require_rows(X, "X");
  require(initial.rows == 0 || initial.cols == X.cols, "X has ", X.cols, " features, but init has ",
          initial.cols);
  const Index n_atoms = initial.rows > 0 ? initial.rows : options.n_atoms.value_or(X.cols);
  const auto atoms = static_cast<double>(n_atoms);
  const bool online = options.method == LearningMethod::kOnline;
  require_memory(atoms * ((online ? 2 * atoms : 0) + 4 * static_cast<double>(X.cols)) * sizeof(T),
                 "a learner with so many atoms (n_atoms)");
  return n_atoms;
}

template <class T>
Training<T>::Training(const LearnerOptions& options, const Matrix<T>& initial, const KeptRows& rows, Job& job)
    : options_(options) {
  const Samples& X = rows.samples();
  const Index n_atoms = count_atoms(options, initial, X);
  require_signal<T>(rows, job);
  vacant_.resize(n_atoms);
  if (initial.rows > 0) {
    dictionary_ = initial;
  } else {
    dictionary_ = Matrix<T>(n_atoms, X.cols);
    Random random{options.seed};
    const Index drawn = draw_atoms(rows, options, random, dictionary_, job);
    std::fill(vacant_.begin() + drawn, vacant_.end(), options.replace_atoms);
  }
  if (is_online()) {
    code_products_ = Matrix<T>(n_atoms, n_atoms);
    data_products_ = Matrix<T>(n_atoms, X.cols);
  } else {
    energies_.resize(n_atoms);
  }
  current_.uses.resize(n_atoms);
  ages_ = total_uses_ = current_.uses;
  previous_ = current_;
}

// An online update costs as much as coding n_atoms rows or so. K-SVD has to see many uses of each atom.
template <class T>
Index Training<T>::batch_rows() const {
  return options_.batch_size.value_or(is_online() ? std::max<Index>(256, dictionary_.rows)
                                                  : std::max<Index>(32768, 16 * dictionary_.rows));
}

// An update costs the same for sparse rows, but coding them costs far less, so more of them share one. If
// they must be made dense, few are at a time.
template <class T>
Index Training<T>::batch_rows(const KeptRows& X) const {
  constexpr Index kFeaturesPerRow = 16;
  const TrainingRows& source = X.source();
  if (options_.batch_size || !source.X.is_sparse()) return batch_rows();
  if (stays_sparse(source, dictionary_.rows)) return std::max(batch_rows(), source.X.cols / kFeaturesPerRow);
  return std::min(batch_rows(), std::max(16 * dictionary_.rows, 8 * bounded_rows(source, dictionary_.rows)));
}

template <class T>
Index Training<T>::stretch_rows(std::optional<Index> epoch_rows) const {
  const Index usual = std::max<Index>(1024, 16 * dictionary_.rows);
  return std::min(usual, epoch_rows.value_or(usual));
}

// The weight that earlier rows keep when `count` more arrive.
template <class T>
double Training<T>::retention(Index count, std::optional<Index> epoch_rows) const {
  const auto rows = static_cast<double>(count);
  if (!is_online()) return epoch_rows ? 0 : std::max(0.0, 1 - rows / static_cast<double>(batch_rows()));
  // The head start makes the memory at least n_atoms rows long, however small the first batches are.
  const double past =
      static_cast<double>(rows_seen_) + options_.forgetting * static_cast<double>(dictionary_.rows);
  const double weight = std::pow(past / (past + rows), options_.forgetting);
  // Older codes of the same rows would only hold the atoms back.
  return epoch_rows ? std::clamp(1 - rows / static_cast<double>(*epoch_rows), 0.0, weight) : weight;
}

// The same for each atom's sums. A stream may be sorted, so there an atom's time passes only as it is used:
// it keeps what it has learned through the rows of other topics.
template <class T>
std::vector<T> Training<T>::retentions(const Stretch& rows, std::optional<Index> epoch_rows) const {
  std::vector<T> keep(dictionary_.rows, static_cast<T>(epoch_rows ? retention(rows.count, epoch_rows) : 1));
  if (epoch_rows) return keep;
  const double nonzeros = std::accumulate(rows.uses.begin(), rows.uses.end(), 0.0);
  const double head_start = options_.forgetting * nonzeros / static_cast<double>(rows.count);
  for (Index atom = 0; atom < dictionary_.rows; ++atom) {
    if (rows.uses[atom] == 0) continue;
    const double past = static_cast<double>(total_uses_[atom]) + head_start;
    const double share = past / (past + static_cast<double>(rows.uses[atom]));
    keep[atom] = static_cast<T>(std::pow(share, options_.forgetting));
  }
  return keep;
}

// Each atom's uses in this stretch or, if more, in an average one of its life.
template <class T>
std::vector<std::int64_t> Training<T>::lasting_uses() const {
  std::vector<std::int64_t> uses = current_.uses;
  for (Index atom = 0; atom < dictionary_.rows; ++atom) {
    const double rate = static_cast<double>(total_uses_[atom]) / static_cast<double>(ages_[atom]);
    uses[atom] = std::max(uses[atom], static_cast<std::int64_t>(rate * static_cast<double>(current_.count)));
  }
  return uses;
}

template <class T>
bool Training<T>::is_check_due(const StoppingRecord& stopping, Index probe_rows, Index epoch_rows) const {
  return options_.tol > 0 && rows_seen_ >= std::max(stretch_rows(epoch_rows), 4 * probe_rows) &&
         static_cast<double>(rows_seen_) >= stopping.next_check;
}

// Checks come whenever the work has grown by a fixed factor, or by five epochs. Training has converged at the
// second in a row at which neither measure has gained `tol` on its best.
template <class T>
void Training<T>::check(const KeptRows& probe, Index epoch_rows, StoppingRecord& stopping,
                        CodedBatch<T>& batch, Job& job) {
  const bool counts_nonzeros = method_of(options_.coder)->has_error_target();
  double objective = 0;
  double energy = 0;
  double nonzeros = 0;
  batch.prepare(probe.source(), static_cast<double>(probe.size()), dictionary_, options_.coder, job);
  for_each_batch(probe, bounded_rows(probe.source(), dictionary_.rows), batch, job,
                 [&](const auto& coded, Index) {
                   job.advance(-coded.size());
                   objective += coded.objective();
                   energy += coded.energy();
                   nonzeros += counts_nonzeros ? static_cast<double>(coded.n_nonzeros()) : 0;
                 });
  // Where most of the objective is beyond any atoms, as in word counts, every gain is small beside it.
  const double scale = std::min(stopping.best_objective, 2 * std::abs(energy - objective));
  const bool gained = objective < stopping.best_objective - options_.tol * scale ||
                      nonzeros < (1 - options_.tol) * stopping.best_nonzeros;
  const auto seen = static_cast<double>(rows_seen_);
  stopping = {std::min(std::sqrt(2.0) * seen, seen + 5 * static_cast<double>(epoch_rows)),
              std::min(stopping.best_objective, objective), std::min(stopping.best_nonzeros, nonzeros),
              gained ? 0 : stopping.n_level + 1};
  converged_ = stopping.n_level >= 2;
}

template <class T>
void Training<T>::run_epochs(const KeptRows& X, Job& job) {
  // Batches are of equal size, to within a row: a small last one would make a poor update.
  const Index per_epoch = ceil_div(X.size(), std::min(batch_rows(X), X.size()));
  const double planned = std::min({static_cast<double>(options_.n_epochs) * static_cast<double>(per_epoch),
                                   static_cast<double>(options_.max_batches.value_or(Index{1} << 50U)),
                                   0x1p60 / static_cast<double>(ceil_div(X.size(), per_epoch))});
  job.begin("learning atoms", static_cast<std::int64_t>(planned / static_cast<double>(per_epoch) *
                                                        static_cast<double>(X.size())));
  Random random{~options_.seed};
  const Index probe_rows = std::min<Index>(X.size(), 4096);
  std::vector<Index> places(probe_rows);
  Shuffle(X.size(), random).fill(0, probe_rows, places.data());
  KeptRows probe = KeptRows::none_of(X.source());
  for (const Index place : places) probe.keep(X[place], X.weight(place));
  StoppingRecord stopping;
  CodedBatch<T> batch;
  const auto goes_on = [&] { return static_cast<double>(n_batches_) < planned && !converged_; };
  while (goes_on()) {
    const Shuffle order(X.size(), random);
    for (Index i = 0, first = 0; i < per_epoch && goes_on(); ++i) {
      const Index count = X.size() / per_epoch + (i < X.size() % per_epoch ? 1 : 0);
      learn(X, {first, count, options_.shuffle && per_epoch > 1 ? &order : nullptr}, batch, X.size(), job);
      first += count;
      if (is_check_due(stopping, probe_rows, X.size())) {
        check(probe, X.size(), stopping, batch, job);
      }
    }
  }
}

template <class T>
void Training<T>::run_stream(const KeptRows& X, Job& job) {
  job.begin("learning atoms", X.size());
  CodedBatch<T> batch;
  for (Index first = 0; first < X.size(); first += batch.size()) {
    learn(X, {first, std::min(batch_rows(X), X.size() - first)}, batch, {}, job);
    converged_ = false;
  }
}

template <class T>
void Training<T>::learn(const KeptRows& X, const Places& places, CodedBatch<T>& batch,
                        std::optional<Index> epoch_rows, Job& job) {
  const Index count = places.count;
  batch.prepare(X.source(), static_cast<double>(count), dictionary_, options_.coder, job);
  batch.code(X, places, job);
  const double per_weight = batch.weight() > 0 ? static_cast<double>(count) / batch.weight() : 0;
  Stretch rows{count, per_weight * batch.objective(), std::vector<std::int64_t>(dictionary_.rows)};
  batch.add_uses(rows.uses);
  if (is_online()) {
    batch.add_products(retentions(rows, epoch_rows), code_products_, data_products_, job);
    descend_atoms(code_products_, data_products_, rows.uses, options_.positive_atoms, dictionary_, job);
  } else {
    for (double& energy : energies_) energy *= retention(count, epoch_rows);
    refit_atoms(batch, options_, energies_, dictionary_, job);
  }
  record(rows, epoch_rows, job);
  fill_vacancies(batch.candidates(std::count(vacant_.begin(), vacant_.end(), 1), options_.coder));
}

template <class T>
void Training<T>::update(const BlockStatistics<T>& statistics, std::optional<Index> epoch_rows, Job& job) {
  const Stretch rows{statistics.count, statistics.objective, statistics.uses};
  const std::vector<T> keep = retentions(rows, epoch_rows);
  blend(keep, statistics.code_products, code_products_);
  blend(keep, statistics.data_products, data_products_);
  descend_atoms(code_products_, data_products_, statistics.uses, options_.positive_atoms, dictionary_, job);
  record(rows, epoch_rows, job);
  fill_vacancies(statistics.candidates);
  converged_ = false;
}

template <class T>
void Training<T>::record(const Stretch& rows, std::optional<Index> epoch_rows, Job& job) {
  constexpr std::size_t kLongestHistory = 2048;
  weight_ = retention(rows.count, epoch_rows) * weight_ + static_cast<double>(rows.count);
  rows_seen_ += rows.count;
  ++n_batches_;
  current_.count += rows.count;
  current_.objective += rows.objective;
  for (Index atom = 0; atom < dictionary_.rows; ++atom) {
    current_.uses[atom] += rows.uses[atom];
    total_uses_[atom] += rows.uses[atom];
    ages_[atom] += rows.count;
  }
  if (current_.count < stretch_rows(epoch_rows)) return;
  append(history_, current_, rows_seen_);
  if (history_.rows_seen.size() > kLongestHistory) shorten(history_);
  if (options_.replace_atoms) {
    vacant_ =
        find_wasted_atoms(dictionary_, epoch_rows ? current_.uses : lasting_uses(), options_.coder, job);
  }
  previous_ = std::exchange(current_, {0, 0, std::vector<std::int64_t>(dictionary_.rows)});
}

template <class T>
void Training<T>::fill_vacancies(const Matrix<T>& candidates) {
  auto vacancy = std::find(vacant_.begin(), vacant_.end(), 1);
  for (Index i = 0; i < candidates.rows && vacancy != vacant_.end(); ++i) {
    std::vector<T> fresh(candidates.row(i), candidates.row(i) + candidates.cols);
    if (!make_atom(fresh.data(), candidates.cols, options_)) continue;
    const Index atom = vacancy - vacant_.begin();
    forget_atom(atom);
    std::copy(fresh.begin(), fresh.end(), dictionary_.row(atom));
    ++n_replaced_;
    *vacancy = 0;
    vacancy = std::find(vacancy, vacant_.end(), 1);
  }
}

// Earlier rows now count as what was left of them without this atom, so no other atom is pulled into its
// place.
template <class T>
void Training<T>::forget_atom(Index atom) {
  ages_[atom] = total_uses_[atom] = 0;
  if (!is_online()) {
    energies_[atom] = 0;
    return;
  }
  const T* old = dictionary_.row(atom);
  for (Index other = 0; other < dictionary_.rows; ++other) {
    const T shared = code_products_(other, atom);
    if (shared == 0) continue;
    T* products = data_products_.row(other);
    for (Index j = 0; j < dictionary_.cols; ++j) products[j] -= shared * old[j];
    code_products_(other, atom) = 0;
  }
  std::fill_n(code_products_.row(atom), dictionary_.rows, T{0});
  std::fill_n(data_products_.row(atom), dictionary_.cols, T{0});
}

template <class T>
bool Training<T>::outweighs(double faint_detail) const {
  constexpr double kMargin = 4;
  std::vector<double> energies = energies_;
  for (Index atom = 0; atom < code_products_.rows; ++atom) energies.push_back(code_products_(atom, atom));
  const auto median = energies.begin() + dictionary_.rows / 2;
  std::nth_element(energies.begin(), median, energies.end());
  // On the left is the energy that the rows would have if every atom were like the median one.
  return *median * static_cast<double>(dictionary_.rows) >= kMargin * faint_detail * weight_;
}

template <class T>
LearningHistory Training<T>::history() const {
  LearningHistory history = history_;
  if (current_.count > 0) append(history, current_, rows_seen_);
  return history;
}

template <class T>
std::vector<double> Training<T>::usage() const {
  const auto count = static_cast<double>(std::max<std::int64_t>(1, previous_.count + current_.count));
  std::vector<double> shares(dictionary_.rows);
  for (Index atom = 0; atom < dictionary_.rows; ++atom) {
    shares[atom] = static_cast<double>(previous_.uses[atom] + current_.uses[atom]) / count;
  }
  return shares;
}

template class Training<float>;
template class Training<double>;

}  // namespace fewatoms::detail
