// Learning atoms of unit length in which the rows of X have good sparse codes.
// T, float or double, is the precision of the arithmetic; X may have any type, and is read a batch at a time.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <type_traits>
#include <vector>

#include "fewatoms/coding.hpp"

namespace fewatoms {

enum class LearningMethod : std::uint8_t {
  kOnline,  ///< Block coordinate descent on running sufficient statistics (Mairal et al.).
  kKsvd,    ///< Refits each atom together with its coefficients (Aharon et al.), by one power iteration.
};

struct LearnerOptions {
  /// By default, as many as the initial dictionary has, or else as many as there are features.
  std::optional<Index> n_atoms;
  Coder coder = OmpOptions{};
  LearningMethod method = LearningMethod::kOnline;
  /// Rows per update. The default grows with n_atoms, and is far larger for K-SVD.
  std::optional<Index> batch_size;
  /// fit ends after n_epochs passes, after max_batches updates, or when the objective levels off.
  Index n_epochs = 100;
  std::optional<Index> max_batches;
  /// The relative gain below which the objective counts as level. 0 never stops early.
  double tol = 2e-3;
  /// The online method weighs the t-th row by t^forgetting. In a stream, t counts each atom's own uses.
  double forgetting = 8;
  bool positive_atoms = false;
  /// Replaces dead and duplicate atoms by what the dictionary explains worst.
  bool replace_atoms = true;
  /// Whether fit takes the rows in random order.
  bool shuffle = true;
  std::uint64_t seed = 0;

  State state() const;
  static LearnerOptions from_state(const State& state);
};

/// Rows to learn from or to judge by. Plain samples convert to this; pass {X, known, weights} for more.
struct TrainingRows {
  template <class Rows, class = std::enable_if_t<std::is_convertible_v<const Rows&, Samples>>>
  TrainingRows(const Rows& X, const Known& known = {}, const double* weights = nullptr)
      : X(X), known(known), weights(weights) {}
  template <class T>
  TrainingRows(const T* data, Index rows, Index cols) : X(data, rows, cols) {}

  Samples X;
  Known known;                      ///< Only observed values count in the objective.
  const double* weights = nullptr;  ///< Null, or a factor of each row's objective. Zero leaves it out.
};

/// One entry per stretch of training: means over its rows, each coded before it was learned from.
struct LearningHistory {
  std::vector<std::int64_t> rows_seen;  ///< At the end of the stretch.
  std::vector<double> objective;        ///< ½‖x − yD‖², plus the lasso's penalties.
  std::vector<double> nonzeros;
};

/// What an online update needs to know about a block of rows. Blocks may be measured apart and then added.
template <class T>
struct BlockStatistics {
  std::int64_t count = 0;
  double objective = 0;            ///< Summed over the rows.
  std::vector<std::int64_t> uses;  ///< Of each atom.
  Matrix<T> code_products;         ///< YᵀY, (n_atoms, n_atoms)
  Matrix<T> data_products;         ///< YᵀX, (n_atoms, n_features)
  Matrix<T> candidates;            ///< For new atoms; the longer, the worse its row was coded.

  void add(const BlockStatistics& other);

  State state() const;
  static BlockStatistics from_state(const State& state);
};

/// Rows that have nothing to teach, which fit and partial_fit leave out. A row's detail is its squared
/// distance from its own mean, or from zero if it has under four values. Of the rows without any, and of
/// a background's copies, a few stay if they are strong enough to need an atom.
template <class T>
struct BlankRows {
  double floor = 0;  ///< A power of two, if a crowd of rows with less detail stands apart from the others.
  double faint_detail = 0;  ///< Of the median row in that crowd.
  Matrix<T> backgrounds;    ///< Rows whose copies outnumber all the other rows.

  /// A crowd or a background is blank only if at least `least_rows` other rows remain.
  static BlankRows find(const Samples& X, Index least_rows, const Execution& execution = {});
  /// The indices of the rows of X that are not blank.
  std::vector<std::int64_t> other_rows(const Samples& X, const Execution& execution = {}) const;
};

/// What the stopping rule remembers from one check to the next.
struct StoppingRecord {
  double next_check = 0;  ///< In rows seen.
  double best_objective = std::numeric_limits<double>::max();
  double best_nonzeros = std::numeric_limits<double>::max();
  int n_level = 0;  ///< Checks in a row that gained less than `tol`.
};

/// For each atom, the rows with the largest coefficients in magnitude, largest first.
template <class T>
struct TopSamples {
  Matrix<std::int64_t> rows;  ///< −1 where too few rows use the atom.
  Matrix<T> coefficients;
};

/// A call that throws, cancellation included, leaves the learner as it was. Copies are cheap.
template <class T>
class DictionaryLearner {
 public:
  /// Starts from samples of the first X.
  explicit DictionaryLearner(const LearnerOptions& options = {});
  /// Starts from the rows of `initial`, scaled to unit length.
  DictionaryLearner(const LearnerOptions& options, const Samples& initial);

  /// Starts afresh and trains until one of the options' limits.
  void fit(const TrainingRows& rows, const Execution& execution = {});
  /// Continues with one pass over the rows, in order. Blank rows alone do not start a learner.
  void partial_fit(const TrainingRows& rows, const Execution& execution = {});

  /// The online method in three steps, for rows that are spread over machines: start afresh with atoms drawn
  /// from X, measure blocks anywhere, and update from the sum of their statistics. `epoch_rows`, the size of
  /// the whole data set if it will be passed over again, keeps statistics from outliving a pass.
  /// These steps take every row that they are given: BlankRows says which to leave out.
  void start(const Samples& X, const Execution& execution = {});
  BlockStatistics<T> statistics(const Samples& X, const Execution& execution = {}) const;
  void update(const BlockStatistics<T>& statistics, std::optional<Index> epoch_rows = {},
              const Execution& execution = {});
  /// The stopping rule of fit, to be called after each update with the same few thousand rows as `probe` and
  /// the same record. It codes them when a check is due, and returns converged().
  bool check_convergence(const Samples& probe, Index epoch_rows, StoppingRecord& record,
                         const Execution& execution = {});
  /// Whether most atoms serve rows far stronger than this faint_detail. If they do not, the faint rows were
  /// not blank: they were the signal, beside a few kinds of outlier.
  bool outweighs(double faint_detail) const;

  /// Codes X with the coder of the training.
  SparseCodes<T> encode(const Samples& X, const Known& known = {}, const Execution& execution = {}) const;
  /// The weighted mean over the rows.
  double objective(const TrainingRows& rows, const Execution& execution = {}) const;
  TopSamples<T> top_samples(const Samples& X, Index count, const Execution& execution = {}) const;

  const LearnerOptions& options() const { return options_; }
  bool is_started() const { return trained_ != nullptr; }
  /// (n_atoms, n_features). Valid until the learner next changes.
  const Matrix<T>& dictionary() const;
  LearningHistory history() const;
  /// For each atom, the fraction of recent training rows that used it.
  std::vector<double> usage() const;
  std::int64_t n_rows_seen() const;
  std::int64_t n_batches() const;
  std::int64_t n_replaced() const;
  /// Whether fit ended because the objective had levelled off.
  bool converged() const;

  State state() const;
  static DictionaryLearner from_state(const State& state);

 private:
  struct Trained;
  const Trained& trained() const;

  LearnerOptions options_;
  Matrix<T> initial_;
  std::shared_ptr<const Trained> trained_;
};

}  // namespace fewatoms
