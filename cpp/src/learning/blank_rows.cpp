#include "learning/blank_rows.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <set>

#include "input/samples.hpp"
#include "learning/atom_steps.hpp"
#include "learning/atom_updates.hpp"
#include "runtime/check.hpp"
#include "runtime/shuffle.hpp"
#include "simd/level.hpp"

namespace fewatoms::detail {
namespace {

// A row's label is the octave of its detail; or kEmpty, if it has only zeros or no weight; or kConstant plus
// the octave of its squared length; or kFirstRepeated plus the repeated row that it equals.
constexpr int kHighestOctave = std::numeric_limits<double>::max_exponent - 1;
constexpr int kEmpty = kHighestOctave + 1;
constexpr int kConstant = 2 * kEmpty;
constexpr int kFirstRepeated = 3 * kEmpty;

bool is_constant(int label) { return label > kEmpty && label < kFirstRepeated; }

template <class T>
int octave_of(T square) {
  return std::isfinite(square) ? std::ilogb(std::max(square, std::numeric_limits<T>::min())) : kHighestOctave;
}

template <class T>
void append_row(const T* row, Matrix<T>& rows) {
  rows.values.insert(rows.values.end(), row, row + rows.cols);
  ++rows.rows;
}

// Equal values in a point or a colour are a direction like any other.
bool has_level(Index size) { return size > 3; }

template <class T>
int label_of(const T* row, Index size, const Matrix<T>& repeated) {
  for (Index k = 0; k < repeated.rows; ++k) {
    if (std::equal(row, row + size, repeated.row(k))) return kFirstRepeated + static_cast<int>(k);
  }
  const T detail = dispatch([&](auto level) {
    using Kernels = AtomKernels<decltype(level), T>;
    return has_level(size) ? Kernels::squared_spread(row, size) : Kernels::inner_product(row, row, size);
  });
  // Training refuses a row that it cannot square, even a constant one.
  const T flat_square = row[0] * row[0] * static_cast<T>(size);
  if (!std::isfinite(detail + row[0] * row[0])) return kHighestOctave;
  const T level = has_level(size) ? row[0] : 0;
  if (detail > 0 || std::any_of(row, row + size, [&](T value) { return value != level; }))
    return octave_of(detail);
  return level == 0 ? kEmpty : kConstant + octave_of(flat_square);
}

// The rows where they lie, if they can be. Only those with missing values are checked.
template <class T>
MatrixView<const T> look_at(const TrainingRows& source, Index first, Index count, Buffer<T>& scratch) {
  if (!source.known) return unchecked_rows(source.X.middle_rows(first, count), scratch);
  const MatrixView<T> filled(scratch.reserve(count * source.X.cols), count, source.X.cols);
  read_filled(source, first, filled);
  return filled;
}

// From its nonzeros alone, unless it may be constant or repeated.
template <class T>
int label_of_sparse(const Samples& X, Index index, const Matrix<T>& repeated, SparseRow<T>& row,
                    Buffer<T>& scratch) {
  if (!row.convert(X, index)) return kHighestOctave;
  if (row.size() == 0) return kEmpty;
  bool is_plain = has_level(X.cols) && 2 * row.size() <= X.cols;
  for (Index k = 0; k < repeated.rows; ++k) {
    is_plain &= !std::equal(row.columns.begin(), row.columns.end(), row.values.begin(),
                            [&](Index column, T value) { return repeated(k, column) == value; });
  }
  if (!is_plain) return label_of(unchecked_rows(X.middle_rows(index, 1), scratch).data, X.cols, repeated);
  const T sum = std::accumulate(row.values.begin(), row.values.end(), T{0});
  return octave_of(dot_product(row.values.data(), row.values.data(), row.size()) -
                   sum / static_cast<T>(X.cols) * sum);
}

// The rows for which keeps(label) is true. It is asked once for each row, in order.
template <class T, class Keeps>
KeptRows select_rows(const TrainingRows& source, const Matrix<T>& repeated, Job& job, const Keeps& keeps) {
  constexpr Index kBlockValues = 16384;
  constexpr Index kSparseBlockRows = 256;
  constexpr Index kRoundRows = Index{1} << 18U;
  const Samples& X = source.X;
  const bool by_nonzeros = X.is_sparse() && !source.known;
  KeptRows kept = KeptRows::none_of(source);
  std::vector<Buffer<T>> scratch(job.threads());
  std::vector<int> labels;
  for (Index start = 0; start < X.rows; start += kRoundRows) {
    const Index n_rows = std::min(kRoundRows, X.rows - start);
    labels.resize(n_rows);
    job.parallel_blocks(n_rows, by_nonzeros ? kSparseBlockRows : ceil_div(kBlockValues, X.cols),
                        4 * static_cast<double>(n_rows * X.cols), [&](Index first, Index count, int worker) {
                          if (by_nonzeros) {
                            SparseRow<T> row;
                            for (Index i = first; i < first + count; ++i) {
                              labels[i] = label_of_sparse(X, start + i, repeated, row, scratch[worker]);
                            }
                            return;
                          }
                          const auto rows = look_at(source, start + first, count, scratch[worker]);
                          for (Index i = 0; i < count; ++i) {
                            labels[first + i] = label_of(rows.row(i), X.cols, repeated);
                          }
                        });
    for (Index i = 0; i < n_rows; ++i) {
      if (labels[i] == kHighestOctave && !source.known) require_finite_rows<T>(X, start + i, 1, "X");
      const bool counts = source.weights == nullptr || source.weights[start + i] > 0;
      if (keeps(counts ? labels[i] : kEmpty)) kept.keep(start + i);
    }
  }
  return kept;
}

// The rows that recur often in a sample of those that are not constant.
template <class T>
Matrix<T> find_repeated(const TrainingRows& source) {
  const Samples& X = source.X;
  constexpr Index kLeastCopies = 8;
  constexpr Index kFirstLook = 16;  // Ordinary data shows no repeat in so many, and is let off.
  constexpr Index kSampleRows = 256;
  constexpr Index kMostDraws = 4096;
  if (X.rows < kLeastCopies) return {0, X.cols};
  Random random;
  const Shuffle order(X.rows, random);
  Matrix<T> distinct(0, X.cols);
  Buffer<T> scratch;
  std::vector<Index> copies;
  Index n_sampled = 0;
  for (Index i = 0; i < std::min(X.rows, kMostDraws) && n_sampled < kSampleRows; ++i) {
    if (n_sampled == kFirstLook && distinct.rows == n_sampled) break;
    const T* row = look_at(source, order[i], 1, scratch).data;
    const int label = label_of(row, X.cols, distinct);
    if (label == kEmpty || is_constant(label)) continue;
    const Index same = label >= kFirstRepeated ? label - kFirstRepeated : distinct.rows;
    if (same == distinct.rows) {
      append_row(row, distinct);
      copies.push_back(0);
    }
    ++copies[same];
    ++n_sampled;
  }
  Matrix<T> repeated(0, X.cols);
  for (Index k = 0; k < distinct.rows; ++k) {
    if (copies[k] >= kLeastCopies) append_row(distinct.row(k), repeated);
  }
  return repeated;
}

// The most of the commonest repeated rows that each have more copies than there are rows besides them.
template <class T>
Matrix<T> choose_backgrounds(const Matrix<T>& repeated, const std::vector<std::int64_t>& copies,
                             std::int64_t others) {
  constexpr Index kMostBackgrounds = 8;  // More are categories, and so data.
  std::vector<std::pair<std::int64_t, Index>> ranking(repeated.rows);
  for (Index k = 0; k < repeated.rows; ++k) ranking[k] = {copies[k], k};
  std::sort(ranking.begin(), ranking.end(), std::greater<>());
  Index count = repeated.rows;
  while (count > kMostBackgrounds || (count > 0 && ranking[count - 1].first <= others))
    others += ranking[--count].first;
  Matrix<T> backgrounds(0, repeated.cols);
  for (Index k = 0; k < count; ++k) append_row(repeated.row(ranking[k].second), backgrounds);
  return backgrounds;
}

template <class T>
bool has_distinct_rows(const KeptRows& rows, Index count, Job& job) {
  Matrix<T> row(1, rows.samples().cols);
  std::set<std::vector<T>> distinct;
  for (Index i = 0; i < rows.size() && static_cast<Index>(distinct.size()) < count; ++i) {
    read_filled(rows.source(), rows[i], row.view());
    distinct.insert(row.values);
    job.checkpoint();
  }
  return static_cast<Index>(distinct.size()) >= count;
}

// Looks for the highest floor that parts a crowd of faint rows from the others. A distribution that is only
// wide, as that of natural patches is, has none.
template <class T>
void find_floor(const Octaves& octaves, Index least_rows, BlankRows<T>& blank) {
  const auto n = static_cast<Index>(octaves.counts.size());
  std::vector<std::int64_t> below(n + 1);
  std::partial_sum(octaves.counts.begin(), octaves.counts.end(), below.begin() + 1);
  for (Index floor = n - 4; floor > 0; --floor) {
    const std::int64_t faint = below[floor];
    const std::int64_t others = below[n] - faint;
    const bool is_crowd = faint >= std::max<std::int64_t>({others / 8, least_rows, 1});
    const bool is_valley = below[floor + 2] - faint <= faint / 16;
    const bool most_are_far_above = below[floor + 3] - faint < others / 2;
    if (others < least_rows || !is_crowd || !is_valley || !most_are_far_above) continue;
    const Index past_median = std::upper_bound(below.begin(), below.end(), faint / 2) - below.begin();
    blank.floor = std::ldexp(1.0, octaves.first + static_cast<int>(floor));
    blank.faint_detail = std::ldexp(std::sqrt(0.5), octaves.first + static_cast<int>(past_median));
    return;
  }
}

std::int64_t count_from(const Octaves& octaves, double floor) {
  const Index skipped = floor > 0 ? std::ilogb(floor) - octaves.first : 0;
  const Index start = std::clamp<Index>(skipped, 0, static_cast<Index>(octaves.counts.size()));
  return std::accumulate(octaves.counts.begin() + start, octaves.counts.end(), std::int64_t{0});
}

// Adds the directions of some evenly spread rows, and forgets all but the latest.
void add_directions(const KeptRows& rows, Matrix<double>& directions) {
  constexpr Index kKept = 96;
  const Index count = std::min(kKept, rows.size());
  Matrix<double> row(1, rows.samples().cols);
  if (directions.cols != row.cols) directions = {0, row.cols};
  for (Index i = 0; i < count; ++i) {
    read_filled(rows.source(), rows[i * rows.size() / count], row.view());
    const double sum = std::accumulate(row.row(0), row.row(1), 0.0);
    for (double& value : row.values) value -= has_level(row.cols) ? sum / static_cast<double>(row.cols) : 0;
    if (!make_atom(row.row(0), row.cols, {})) continue;
    append_row(row.row(0), directions);
  }
  const Index n_forgotten = std::max<Index>(0, directions.rows - kKept);
  directions.values.erase(directions.values.begin(), directions.values.begin() + n_forgotten * row.cols);
  directions.rows -= n_forgotten;
}

// Noise points every way alike, so the mean squared cosine of two rows is one over their dimension. Rows that
// are made of atoms have more in common.
bool share_a_pattern(const Matrix<double>& directions) {
  constexpr double kMostForNoise = 1.125;
  const auto dimension = static_cast<double>(directions.cols - (has_level(directions.cols) ? 1 : 0));
  double sum = 0;
  for (Index i = 0; i < directions.rows; ++i) {
    for (Index k = 0; k < i; ++k) {
      const double cosine =
          std::inner_product(directions.row(i), directions.row(i + 1), directions.row(k), 0.0);
      sum += dimension * cosine * cosine;
    }
  }
  const double n_pairs = static_cast<double>(directions.rows * (directions.rows - 1)) / 2;
  return sum > kMostForNoise * n_pairs + 6 * std::sqrt(2 * n_pairs);
}

}  // namespace

void Octaves::add(int octave) {
  if (counts.empty()) first = octave;
  if (octave < first) counts.insert(counts.begin(), std::exchange(first, octave) - octave, 0);
  if (octave - first >= static_cast<int>(counts.size())) counts.resize(octave - first + 1);
  ++counts[octave - first];
}

State Octaves::state() const {
  State state;
  state.put_scalar<std::int32_t>("first", first);
  state.put_vector("counts", counts);
  if (faint_directions.rows > 0) state.put_matrix("faint_directions", faint_directions);
  return state;
}

Octaves Octaves::from_state(const State& state) {
  Octaves octaves{state.scalar<std::int32_t>("first"), state.vector<std::int64_t>("counts"), {}};
  if (state.has("faint_directions")) octaves.faint_directions = state.matrix<double>("faint_directions");
  const auto is_count = [](std::int64_t count) { return count >= 0 && count < std::int64_t{1} << 50U; };
  require(octaves.first > -kHighestOctave &&
              octaves.first + static_cast<Index>(octaves.counts.size()) <= kEmpty &&
              std::all_of(octaves.counts.begin(), octaves.counts.end(), is_count),
          "the saved model's 'octaves' are out of range");
  return octaves;
}

template <class T>
Survey<T> survey(const TrainingRows& source, Index least_rows, const Octaves& earlier, Job& job) {
  const Matrix<T> repeated = find_repeated<T>(source);
  std::vector<std::int64_t> copies(repeated.rows);
  Octaves octaves = earlier;
  bool has_constants = false;
  KeptRows rows = select_rows(source, repeated, job, [&](int label) {
    if (label < kEmpty) octaves.add(label);
    if (label >= kFirstRepeated) ++copies[label - kFirstRepeated];
    has_constants |= is_constant(label);
    return label != kEmpty;
  });
  BlankRows<T> blank{0, 0, {0, source.X.cols}};
  find_floor(octaves, least_rows, blank);
  if (blank.floor > 0) {
    const auto is_faint = [lowest = std::ilogb(blank.floor)](int label) { return label < lowest; };
    add_directions(select_rows(source, repeated, job, is_faint), octaves.faint_directions);
    if (share_a_pattern(octaves.faint_directions)) blank.floor = blank.faint_detail = 0;
  }
  const std::int64_t earlier_rows = count_from(earlier, blank.floor);
  blank.backgrounds = choose_backgrounds(repeated, copies, count_from(octaves, blank.floor) - earlier_rows);
  if (has_constants || blank.floor > 0 || blank.backgrounds.rows > 0) rows = rows_without(blank, source, job);
  if (blank.backgrounds.rows > 0 && !has_distinct_rows<T>(rows, least_rows - earlier_rows, job)) {
    blank.backgrounds = {0, source.X.cols};
    rows = rows_without(blank, source, job);
  }
  return {std::move(blank), std::move(rows), std::move(octaves)};
}

// A background about as strong as most rows needs an atom, and a few evenly spread copies earn it one. The
// constant rows all point one way, and so are one more background.
template <class T>
KeptRows rows_without(const BlankRows<T>& blank, const TrainingRows& source, Job& job) {
  const Index n_backgrounds = blank.backgrounds.rows;
  const int lowest = blank.floor > 0 ? std::ilogb(blank.floor) : -kHighestOctave;
  const auto is_other = [&](int label) { return label >= lowest && label < kEmpty; };
  std::vector<Index> copies(n_backgrounds + 1);
  Octaves others;
  Octaves constants;
  KeptRows rows = select_rows(source, blank.backgrounds, job, [&](int label) {
    if (label >= kFirstRepeated) ++copies[label - kFirstRepeated];
    if (is_constant(label)) constants.add(label - kConstant);
    if (is_other(label)) others.add(label);
    return is_other(label);
  });
  int weakest = others.first - 2;  // Of the strong: at most half of the others have four times as much.
  while (count_from(others, std::ldexp(4.0, weakest)) > rows.size() / 2 && weakest < kHighestOctave - 2)
    ++weakest;
  copies.back() = count_from(constants, std::ldexp(1.0, weakest));
  std::vector<Index> wanted(copies.size());
  for (Index k = 0; k <= n_backgrounds; ++k) {
    const bool is_strong =
        k == n_backgrounds || label_of(blank.backgrounds.row(k), source.X.cols, {}) >= weakest;
    if (is_strong) wanted[k] = std::min(copies[k], ceil_div(rows.size(), 8));
  }
  if (std::accumulate(wanted.begin(), wanted.end(), Index{0}) == 0) return rows;
  std::vector<Index> owed(copies.size());
  return select_rows(source, blank.backgrounds, job, [&](int label) {
    if (label <= kEmpty || label < kConstant + weakest) return is_other(label);
    const Index k = is_constant(label) ? n_backgrounds : label - kFirstRepeated;
    const bool is_due = (owed[k] += wanted[k]) >= copies[k];
    if (is_due) owed[k] -= copies[k];
    return is_due;
  });
}

template Survey<float> survey(const TrainingRows&, Index, const Octaves&, Job&);
template Survey<double> survey(const TrainingRows&, Index, const Octaves&, Job&);
template KeptRows rows_without(const BlankRows<float>&, const TrainingRows&, Job&);
template KeptRows rows_without(const BlankRows<double>&, const TrainingRows&, Job&);

}  // namespace fewatoms::detail

namespace fewatoms {

template <class T>
BlankRows<T> BlankRows<T>::find(const Samples& X, Index least_rows, const Execution& execution) {
  detail::require_rows(X, "X");
  detail::Job job(execution);
  return detail::survey<T>(X, least_rows, {}, job).blank;
}

template <class T>
std::vector<std::int64_t> BlankRows<T>::other_rows(const Samples& X, const Execution& execution) const {
  detail::require_width(X, backgrounds.rows > 0 ? backgrounds.cols : X.cols, "X");
  detail::Job job(execution);
  const detail::KeptRows kept = detail::rows_without(*this, X, job);
  std::vector<std::int64_t> rows(kept.size());
  for (Index i = 0; i < kept.size(); ++i) rows[i] = kept[i];
  return rows;
}

template struct BlankRows<float>;
template struct BlankRows<double>;

}  // namespace fewatoms
