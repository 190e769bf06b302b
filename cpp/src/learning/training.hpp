// All that a dictionary learner knows, and how one batch changes it.
#pragma once

#include <optional>
#include <vector>

#include "learning/blank_rows.hpp"
#include "learning/coded_batch.hpp"

namespace fewatoms::detail {

/// The rows between two reviews of the atoms, which make one entry of the history.
struct Stretch {
  std::int64_t count = 0;
  double objective = 0;
  std::vector<std::int64_t> uses;
};

template <class T>
class Training {
 public:
  /// Starts from `initial` if it has rows, or else from some of the rows.
  Training(const LearnerOptions& options, const Matrix<T>& initial, const KeptRows& rows, Job& job);
  /// Refuses a learner that does not fit X or the memory.
  static Index count_atoms(const LearnerOptions& options, const Matrix<T>& initial, const Samples& X);

  /// Trains on X until one of the options' limits.
  void run_epochs(const KeptRows& X, Job& job);
  /// Trains on each row of X once, in order.
  void run_stream(const KeptRows& X, Job& job);
  void update(const BlockStatistics<T>& statistics, std::optional<Index> epoch_rows, Job& job);

  /// The stopping rule codes the same few rows, its probe, again and again. Unlike the batches' own
  /// objectives, theirs differ only because the dictionary does.
  bool is_check_due(const StoppingRecord& stopping, Index probe_rows, Index epoch_rows) const;
  /// Codes the probe, and decides converged().
  void check(const KeptRows& probe, Index epoch_rows, StoppingRecord& stopping, CodedBatch<T>& batch,
             Job& job);

  bool outweighs(double faint_detail) const;
  LearningHistory history() const;
  std::vector<double> usage() const;

  State state() const;
  static Training from_state(const LearnerOptions& options, const State& state);

  const Octaves& octaves() const { return octaves_; }
  void set_octaves(Octaves octaves) { octaves_ = std::move(octaves); }
  /// The sample weight that counts as one in the sums: the mean of the first rows'.
  double weight_unit() const { return weight_unit_; }
  void set_weight_unit(double unit) { weight_unit_ = unit; }

  const Matrix<T>& dictionary() const { return dictionary_; }
  std::int64_t rows_seen() const { return rows_seen_; }
  std::int64_t n_batches() const { return n_batches_; }
  std::int64_t n_replaced() const { return n_replaced_; }
  bool converged() const { return converged_; }

 private:
  explicit Training(const LearnerOptions& options) : options_(options) {}

  bool is_online() const { return options_.method == LearningMethod::kOnline; }
  Index batch_rows() const;
  Index batch_rows(const KeptRows& X) const;
  Index stretch_rows(std::optional<Index> epoch_rows) const;
  double retention(Index count, std::optional<Index> epoch_rows) const;
  std::vector<T> retentions(const Stretch& rows, std::optional<Index> epoch_rows) const;
  std::vector<std::int64_t> lasting_uses() const;
  /// Codes the rows in these places, and updates the atoms.
  void learn(const KeptRows& X, const Places& places, CodedBatch<T>& batch, std::optional<Index> epoch_rows,
             Job& job);
  void record(const Stretch& rows, std::optional<Index> epoch_rows, Job& job);
  void fill_vacancies(const Matrix<T>& candidates);
  void forget_atom(Index atom);

  LearnerOptions options_;
  Matrix<T> dictionary_;
  Matrix<T> code_products_;           ///< Online: the weighted sum of yᵀy.
  Matrix<T> data_products_;           ///< Online: the weighted sum of yᵀx.
  std::vector<double> energies_;      ///< K-SVD: the weighted sum of each atom's squared coefficients.
  std::vector<std::uint8_t> vacant_;  ///< Atoms that wait for a replacement.
  double weight_ = 0;                 ///< Of all rows in those sums.
  double weight_unit_ = 1;
  Octaves octaves_;                       ///< Of the rows on offer so far, by which faint ones are known.
  std::vector<std::int64_t> ages_;        ///< The rows since each atom was made.
  std::vector<std::int64_t> total_uses_;  ///< Among those.
  Stretch current_;
  Stretch previous_;
  LearningHistory history_;
  std::int64_t rows_seen_ = 0;
  std::int64_t n_batches_ = 0;
  std::int64_t n_replaced_ = 0;
  bool converged_ = false;
};

}  // namespace fewatoms::detail
