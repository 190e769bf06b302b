#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <tuple>

#include "fewatoms/dictionary_learning.hpp"
#include "input/samples.hpp"
#include "learning/atom_steps.hpp"
#include "learning/copies.hpp"
#include "learning/training.hpp"
#include "learning/training_state.hpp"
#include "runtime/check.hpp"
#include "runtime/lazy.hpp"
#include "runtime/machine.hpp"

namespace fewatoms {
namespace {

using detail::CodedBatch;
using detail::Encoder;
using detail::Job;
using detail::KeptRows;
using detail::require;
using detail::Training;

constexpr Index kKeptCandidates = 256;
constexpr Index kLeastRowsPerAtom = 2;  // Fewer cannot stand for the data beside a crowd of blank rows.
constexpr Index kMostIndexed = std::numeric_limits<std::int32_t>::max();

void require_count(std::optional<Index> count, const char* name,
                   Index most = std::numeric_limits<Index>::max()) {
  require(count.value_or(1) > 0, name, " must be at least 1, got ", count.value_or(1));
  require(count.value_or(1) <= most, name, " must be at most ", most, ", got ", count.value_or(1));
}

void require_online(const LearnerOptions& options) {
  require(options.method == LearningMethod::kOnline,
          "only the online method learns from the statistics of blocks");
}

template <class T>
void require_shapes(const BlockStatistics<T>& statistics, Index n_atoms, Index n_features) {
  require(statistics.count >= 0 && static_cast<Index>(statistics.uses.size()) == n_atoms &&
              statistics.code_products.rows == n_atoms && statistics.code_products.cols == n_atoms &&
              statistics.data_products.rows == n_atoms && statistics.data_products.cols == n_features &&
              statistics.candidates.cols == n_features,
          "statistics belong to a dictionary of another shape");
}

template <class T>
Matrix<T> longest_rows(const Matrix<T>& a, const Matrix<T>& b) {
  std::vector<std::tuple<double, std::size_t, const T*>> rows;
  for (const Matrix<T>* matrix : {&a, &b}) {
    for (Index i = 0; i < matrix->rows; ++i) {
      const T* row = matrix->row(i);
      rows.emplace_back(-std::inner_product(row, row + a.cols, row, 0.0), rows.size(), row);
    }
  }
  std::sort(rows.begin(), rows.end());
  Matrix<T> longest(std::min(kKeptCandidates, a.rows + b.rows), a.cols);
  for (Index i = 0; i < longest.rows; ++i) std::copy_n(std::get<2>(rows[i]), a.cols, longest.row(i));
  return longest;
}

template <class Values>
void add_values(Values& sums, const Values& added) {
  std::transform(sums.begin(), sums.end(), added.begin(), sums.begin(), std::plus<>());
}

template <class T>
detail::Survey<T> first_survey(const LearnerOptions& options, const Matrix<T>& initial,
                               const TrainingRows& rows, Job& job) {
  return detail::survey<T>(rows, kLeastRowsPerAtom * Training<T>::count_atoms(options, initial, rows.X), {},
                           job);
}

KeptRows rows_with_weight(const TrainingRows& source) {
  if (source.weights == nullptr) return source;
  KeptRows rows = KeptRows::none_of(source);
  for (Index row = 0; row < source.X.rows; ++row) {
    if (source.weights[row] > 0) rows.keep(row);
  }
  require(rows.size() > 0, "sample_weight is zero for every row");
  return rows;
}

template <class T>
Training<T> fit_on(KeptRows rows, const LearnerOptions& options, const Matrix<T>& initial, Job& job) {
  // A table that makes one small batch is learned alike in any order, and whether its rows are repeated or
  // weighted.
  constexpr Index kSmallTable = 256;
  std::vector<double> weights;
  if (rows.size() <= std::min(kSmallTable, options.batch_size.value_or(kSmallTable))) {
    rows = detail::merge_copies<T>(rows, weights, job);
  }
  const double unit = rows.mean_weight();
  rows = rows.weighed(unit, true);
  Training<T> training(options, initial, rows, job);
  training.set_weight_unit(unit);
  training.run_epochs(rows, job);
  return training;
}

// train(rows) without the blank rows, and again with the faint ones if they prove to be the signal.
template <class T, class Train>
Training<T> train_on(detail::Survey<T> found, Job& job, const Train& train) {
  Training<T> training = train(detail::thin_copies<T>(found.rows, job));
  if (found.blank.floor > 0 && !training.outweighs(found.blank.faint_detail)) {
    found.blank.floor = 0;
    training =
        train(detail::thin_copies<T>(detail::rows_without(found.blank, found.rows.source(), job), job));
  }
  training.set_octaves(std::move(found.octaves));
  return training;
}

}  // namespace

template <class T>
void BlockStatistics<T>::add(const BlockStatistics& other) {
  require_shapes(*this, data_products.rows, data_products.cols);
  require_shapes(other, data_products.rows, data_products.cols);
  candidates = longest_rows(candidates, other.candidates);
  count += other.count;
  objective += other.objective;
  add_values(uses, other.uses);
  add_values(code_products.values, other.code_products.values);
  add_values(data_products.values, other.data_products.values);
}

// Training always changes a copy, which takes this one's place when the call succeeds.
template <class T>
struct DictionaryLearner<T>::Trained {
  explicit Trained(Training<T> training) : training(std::move(training)) {}

  const Encoder<T>& encoder(const Coder& coder, Job& job) const {
    return detail::get_or_make(
        cache, [&] { return Encoder<T>(training.dictionary(), coder, detail::kUnknownSignals, job); });
  }

  template <class Visit>
  void visit(const KeptRows& X, const Coder& coder, Job& job, const Visit& visitor) const {
    const Matrix<T>& atoms = training.dictionary();
    detail::require_width(X.samples(), atoms.cols, "X");
    job.begin("coding", X.size());
    CodedBatch<T> batch;
    if (detail::stays_sparse(X.source(), atoms.rows)) {
      batch.prepare(X.source(), static_cast<double>(X.size()), atoms, coder, job);
    } else {
      batch.prepare(atoms, encoder(coder, job));
    }
    detail::for_each_batch(X, detail::bounded_rows(X.source(), atoms.rows), batch, job, visitor);
  }

  Training<T> training;
  mutable std::shared_ptr<const Encoder<T>> cache;
};

template <class T>
DictionaryLearner<T>::DictionaryLearner(const LearnerOptions& options) : options_(options) {
  validate(options.coder);
  require(options.method <= LearningMethod::kKsvd, "method is not a learning method");
  require_count(options.n_atoms, "n_atoms", kMostIndexed);
  require_count(options.batch_size, "batch_size", kMostIndexed);
  require_count(options.n_epochs, "n_epochs");
  require_count(options.max_batches, "max_batches");
  require(options.tol >= 0 && options.tol < 1, "tol must be at least 0 and below 1, got ", options.tol);
  require(options.forgetting >= 0 && options.forgetting <= 1e6, "forgetting must be from 0 to 1e6, got ",
          options.forgetting);
}

template <class T>
DictionaryLearner<T>::DictionaryLearner(const LearnerOptions& options, const Samples& initial)
    : DictionaryLearner(options) {
  detail::require_rows(initial, "init");
  require(options.n_atoms.value_or(initial.rows) == initial.rows, "init has ", initial.rows,
          " atoms, but n_atoms is ", options.n_atoms.value_or(0));
  initial_ = detail::read_all<T>(initial, "init");
  for (Index i = 0; i < initial_.rows; ++i) {
    require(detail::make_atom(initial_.row(i), initial_.cols, options), "init has no ",
            options.positive_atoms ? "positive" : "nonzero", " value in row ", i);
  }
}

template <class T>
void DictionaryLearner<T>::fit(const TrainingRows& rows, const Execution& execution) {
  detail::require_training_rows(rows);
  Job job(execution);
  auto found = first_survey(options_, initial_, rows, job);
  // Constant rows may be all there is to learn.
  if (found.rows.size() == 0) found.rows = rows_with_weight(rows);
  trained_ = std::make_shared<const Trained>(train_on(
      std::move(found), job, [&](const KeptRows& kept) { return fit_on(kept, options_, initial_, job); }));
}

template <class T>
void DictionaryLearner<T>::partial_fit(const TrainingRows& rows, const Execution& execution) {
  detail::require_training_rows(rows);
  if (is_started()) detail::require_width(rows.X, dictionary().cols, "X");
  Job job(execution);
  auto found = is_started() ? detail::survey<T>(rows, kLeastRowsPerAtom * dictionary().rows,
                                                trained_->training.octaves(), job)
                            : first_survey(options_, initial_, rows, job);
  if (found.rows.size() == 0 && !is_started()) return;
  trained_ = std::make_shared<const Trained>(train_on(std::move(found), job, [&](const KeptRows& kept) {
    Training<T> training = is_started() ? trained_->training : Training<T>(options_, initial_, kept, job);
    if (!is_started()) training.set_weight_unit(kept.mean_weight());
    training.run_stream(kept.weighed(training.weight_unit(), false), job);
    return training;
  }));
}

template <class T>
void DictionaryLearner<T>::start(const Samples& X, const Execution& execution) {
  require_online(options_);
  Job job(execution);
  trained_ = std::make_shared<const Trained>(Training<T>(options_, initial_, X, job));
}

template <class T>
BlockStatistics<T> DictionaryLearner<T>::statistics(const Samples& X, const Execution& execution) const {
  require_online(options_);
  const Index n_atoms = dictionary().rows;
  const Index n_features = dictionary().cols;
  BlockStatistics<T> sums{
      X.rows,         0, std::vector<std::int64_t>(n_atoms), {n_atoms, n_atoms}, {n_atoms, n_features},
      {0, n_features}};
  Job job(execution);
  trained().visit(X, options_.coder, job, [&](const CodedBatch<T>& batch, Index) {
    sums.objective += batch.objective();
    batch.add_uses(sums.uses);
    batch.add_products(std::vector<T>(n_atoms, 1), sums.code_products, sums.data_products, job);
    sums.candidates = longest_rows(sums.candidates, batch.candidates(kKeptCandidates, options_.coder));
  });
  return sums;
}

template <class T>
void DictionaryLearner<T>::update(const BlockStatistics<T>& statistics, std::optional<Index> epoch_rows,
                                  const Execution& execution) {
  require_online(options_);
  require_shapes(statistics, dictionary().rows, dictionary().cols);
  require_count(epoch_rows, "epoch_rows");
  if (statistics.count == 0) return;
  Job job(execution);
  Training<T> training = trained().training;
  training.update(statistics, epoch_rows, job);
  trained_ = std::make_shared<const Trained>(std::move(training));
}

template <class T>
bool DictionaryLearner<T>::check_convergence(const Samples& probe, Index epoch_rows, StoppingRecord& record,
                                             const Execution& execution) {
  detail::require_rows(probe, "probe");
  detail::require_width(probe, dictionary().cols, "probe");
  require_count(probe.rows, "the number of rows in probe", kMostIndexed);
  require_count(epoch_rows, "epoch_rows");
  if (trained().training.is_check_due(record, probe.rows, epoch_rows)) {
    Job job(execution);
    Training<T> training = trained().training;
    CodedBatch<T> batch;
    training.check(probe, epoch_rows, record, batch, job);
    trained_ = std::make_shared<const Trained>(std::move(training));
  }
  return converged();
}

template <class T>
bool DictionaryLearner<T>::outweighs(double faint_detail) const {
  return trained().training.outweighs(faint_detail);
}

template <class T>
SparseCodes<T> DictionaryLearner<T>::encode(const Samples& X, const Known& known,
                                            const Execution& execution) const {
  detail::require_width(X, dictionary().cols, "X");
  Job job(execution);
  return trained().encoder(options_.coder, job).encode(X, known, job);
}

template <class T>
double DictionaryLearner<T>::objective(const TrainingRows& rows, const Execution& execution) const {
  detail::require_training_rows(rows);
  const KeptRows kept = rows_with_weight(rows);
  Job job(execution);
  double sum = 0;
  trained().visit(kept.weighed(kept.mean_weight(), false), options_.coder, job,
                  [&](const CodedBatch<T>& batch, Index) { sum += batch.objective(); });
  return sum / static_cast<double>(kept.size());
}

template <class T>
TopSamples<T> DictionaryLearner<T>::top_samples(const Samples& X, Index count,
                                                const Execution& execution) const {
  require_count(count, "n_samples");
  const Index n_atoms = dictionary().rows;
  detail::require_memory(16 * static_cast<double>(n_atoms) * static_cast<double>(count),
                         "n_samples for every atom");
  TopSamples<T> top{{n_atoms, count}, {n_atoms, count}};
  using Entry = std::pair<std::int64_t, T>;
  const auto stronger = [](const Entry& a, const Entry& b) {
    return std::pair(-std::abs(a.second), a.first) < std::pair(-std::abs(b.second), b.first);
  };
  std::vector<std::vector<Entry>> heaps(n_atoms);  // Each has its weakest entry on top.
  Job job(execution);
  trained().visit(X, options_.coder, job, [&](const CodedBatch<T>& batch, Index first) {
    for (Index atom = 0; atom < n_atoms; ++atom) {
      std::vector<Entry>& heap = heaps[atom];
      const auto uses = batch.uses(atom);
      for (Index i = 0; i < uses.size; ++i) {
        const Entry entry(first + uses.indices[i], uses.values[i]);
        if (static_cast<Index>(heap.size()) == count) {
          if (!stronger(entry, heap.front())) continue;
          std::pop_heap(heap.begin(), heap.end(), stronger);
          heap.pop_back();
        }
        heap.push_back(entry);
        std::push_heap(heap.begin(), heap.end(), stronger);
      }
    }
  });
  for (Index atom = 0; atom < n_atoms; ++atom) {
    std::sort_heap(heaps[atom].begin(), heaps[atom].end(), stronger);
    heaps[atom].resize(count, {-1, 0});
    for (Index i = 0; i < count; ++i) std::tie(top.rows(atom, i), top.coefficients(atom, i)) = heaps[atom][i];
  }
  return top;
}

template <class T>
auto DictionaryLearner<T>::trained() const -> const Trained& {
  require(is_started(), "the learner has no dictionary yet: fit it first");
  return *trained_;
}

template <class T>
const Matrix<T>& DictionaryLearner<T>::dictionary() const {
  return trained().training.dictionary();
}

template <class T>
LearningHistory DictionaryLearner<T>::history() const {
  return trained().training.history();
}

template <class T>
std::vector<double> DictionaryLearner<T>::usage() const {
  return trained().training.usage();
}

template <class T>
std::int64_t DictionaryLearner<T>::n_rows_seen() const {
  return trained().training.rows_seen();
}

template <class T>
std::int64_t DictionaryLearner<T>::n_batches() const {
  return trained().training.n_batches();
}

template <class T>
std::int64_t DictionaryLearner<T>::n_replaced() const {
  return trained().training.n_replaced();
}

template <class T>
bool DictionaryLearner<T>::converged() const {
  return trained().training.converged();
}

template <class T>
State DictionaryLearner<T>::state() const {
  State state = is_started() ? trained_->training.state() : State{};
  state.texts["model"] = "DictionaryLearner";
  state.put_part("options", options_.state());
  if (initial_.rows > 0) state.put_matrix("initial", initial_);
  return state;
}

template <class T>
DictionaryLearner<T> DictionaryLearner<T>::from_state(const State& state) {
  DictionaryLearner learner(LearnerOptions::from_state(state.part("options")));
  if (state.has("initial"))
    learner.initial_ = detail::atoms_from_state<T>(state, "initial", learner.options_);
  if (state.has("dictionary") || state.has("rows_seen")) {
    learner.trained_ = std::make_shared<const Trained>(Training<T>::from_state(learner.options_, state));
  }
  return learner;
}

template void BlockStatistics<float>::add(const BlockStatistics&);
template void BlockStatistics<double>::add(const BlockStatistics&);
template class DictionaryLearner<float>;
template class DictionaryLearner<double>;

}  // namespace fewatoms
