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

// A row's label is the octave of its detail, or kConstant, or kFirstRepeated plus the repeated row it equals.
constexpr int kHighestOctave = std::numeric_limits<double>::max_exponent - 1;
constexpr int kConstant = kHighestOctave + 1;
constexpr int kFirstRepeated = kConstant + 1;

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
    return has_level(size) ? Kernels::squared_spread(row, size) : Kernels::squared_length(row, size);
  });
  // Training refuses a row that it cannot square, even a constant one.
  if (!std::isfinite(detail + row[0] * row[0])) return kHighestOctave;
  if (detail >= std::numeric_limits<T>::min()) return std::ilogb(detail);
  const T level = has_level(size) ? row[0] : 0;
  const bool is_constant = std::all_of(row, row + size, [&](T value) { return value == level; });
  return is_constant ? kConstant : std::numeric_limits<T>::min_exponent - 1;
}

// The rows for which keeps(label) is true. It is asked once for each row, in order.
template <class T, class Keeps>
KeptRows select_rows(const Samples& X, const Matrix<T>& repeated, Job& job, const Keeps& keeps) {
  constexpr Index kBlockValues = 16384;
  constexpr Index kRoundRows = Index{1} << 18U;
  KeptRows kept = KeptRows::none_of(X);
  std::vector<Buffer<T>> scratch(job.threads());
  std::vector<int> labels;
  for (Index start = 0; start < X.rows; start += kRoundRows) {
    const Index n_rows = std::min(kRoundRows, X.rows - start);
    labels.resize(n_rows);
    job.parallel_blocks(n_rows, ceil_div(kBlockValues, X.cols), 4 * static_cast<double>(n_rows * X.cols),
                        [&](Index first, Index count, int worker) {
                          const auto rows =
                              unchecked_rows(X.middle_rows(start + first, count), scratch[worker]);
                          for (Index i = 0; i < count; ++i) {
                            labels[first + i] = label_of(rows.row(i), X.cols, repeated);
                          }
                        });
    for (Index i = 0; i < n_rows; ++i) {
      if (labels[i] == kHighestOctave) require_finite_rows<T>(X, start + i, 1, "X");
      if (keeps(labels[i])) kept.keep(start + i);
    }
  }
  return kept;
}

// The rows that recur often in a sample of those that are not constant.
template <class T>
Matrix<T> find_repeated(const Samples& X) {
  constexpr Index kLeastCopies = 8;
  constexpr Index kFirstLook = 16;  // Ordinary data shows no repeat in so many, and is let off.
  constexpr Index kSampleRows = 256;
  constexpr Index kMostDraws = 4096;
  if (X.rows < kLeastCopies) return {0, X.cols};
  Random random;
  const Shuffle order(X.rows, random);
  Matrix<T> distinct(0, X.cols);
  Matrix<T> row(1, X.cols);
  std::vector<Index> copies;
  Index n_sampled = 0;
  for (Index i = 0; i < std::min(X.rows, kMostDraws) && n_sampled < kSampleRows; ++i) {
    if (n_sampled == kFirstLook && distinct.rows == n_sampled) break;
    convert_rows(X.middle_rows(order[i], 1), row.view());
    const int label = label_of(row.row(0), X.cols, distinct);
    if (label == kConstant) continue;
    const Index same = label > kConstant ? label - kFirstRepeated : distinct.rows;
    if (same == distinct.rows) {
      append_row(row.row(0), distinct);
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
    read_rows(rows.samples(), rows[i], row.view(), "X");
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
    convert_rows(rows.samples().middle_rows(rows[i * rows.size() / count], 1), row.view());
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

KeptRows KeptRows::none_of(const Samples& X) {
  KeptRows rows(X);
  rows.size_ = 0;
  return rows;
}

void KeptRows::keep(Index row) {
  if (row - runs_.back().row != size_ - runs_.back().place) runs_.push_back({size_, row});
  ++size_;
}

Index KeptRows::operator[](Index place) const {
  const auto is_before = [](Index wanted, const Run& run) { return wanted < run.place; };
  const Run& run = *std::prev(std::upper_bound(runs_.begin(), runs_.end(), place, is_before));
  return run.row + place - run.place;
}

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
              octaves.first + static_cast<Index>(octaves.counts.size()) <= kConstant &&
              std::all_of(octaves.counts.begin(), octaves.counts.end(), is_count),
          "the saved model's 'octaves' are out of range");
  return octaves;
}

template <class T>
Survey<T> survey(const Samples& X, Index least_rows, const Octaves& earlier, Job& job) {
  const Matrix<T> repeated = find_repeated<T>(X);
  std::vector<std::int64_t> copies(repeated.rows);
  Octaves octaves = earlier;
  KeptRows rows = select_rows(X, repeated, job, [&](int label) {
    if (label < kConstant) octaves.add(label);
    if (label > kConstant) ++copies[label - kFirstRepeated];
    return label != kConstant;
  });
  BlankRows<T> blank{0, 0, {0, X.cols}};
  find_floor(octaves, least_rows, blank);
  if (blank.floor > 0) {
    const auto is_faint = [lowest = std::ilogb(blank.floor)](int label) { return label < lowest; };
    add_directions(select_rows(X, repeated, job, is_faint), octaves.faint_directions);
    if (share_a_pattern(octaves.faint_directions)) blank.floor = blank.faint_detail = 0;
  }
  const std::int64_t earlier_rows = count_from(earlier, blank.floor);
  blank.backgrounds = choose_backgrounds(repeated, copies, count_from(octaves, blank.floor) - earlier_rows);
  if (blank.floor > 0 || blank.backgrounds.rows > 0) rows = rows_without(blank, X, job);
  if (blank.backgrounds.rows > 0 && !has_distinct_rows<T>(rows, least_rows - earlier_rows, job)) {
    blank.backgrounds = {0, X.cols};
    rows = rows_without(blank, X, job);
  }
  return {std::move(blank), std::move(rows), std::move(octaves)};
}

template <class T>
KeptRows rows_without(const BlankRows<T>& blank, const Samples& X, Job& job) {
  const int lowest = blank.floor > 0 ? std::ilogb(blank.floor) : -kHighestOctave;
  const auto is_other = [&](int label) { return label >= lowest && label < kConstant; };
  std::vector<Index> copies(blank.backgrounds.rows);
  Octaves others;
  KeptRows rows = select_rows(X, blank.backgrounds, job, [&](int label) {
    if (label > kConstant) ++copies[label - kFirstRepeated];
    if (is_other(label)) others.add(label);
    return is_other(label);
  });
  // A background about as strong as most rows needs an atom, and a few evenly spread copies earn it one.
  std::vector<Index> wanted(copies.size());
  for (Index k = 0; k < blank.backgrounds.rows; ++k) {
    const int octave = label_of(blank.backgrounds.row(k), X.cols, {});
    if (count_from(others, std::ldexp(4.0, octave)) <= rows.size() / 2) wanted[k] = rows.size() / 8;
  }
  if (std::accumulate(wanted.begin(), wanted.end(), Index{0}) == 0) return rows;
  std::vector<Index> owed(copies.size());
  return select_rows(X, blank.backgrounds, job, [&](int label) {
    if (label <= kConstant) return is_other(label);
    const int k = label - kFirstRepeated;
    const bool is_due = (owed[k] += wanted[k]) >= copies[k];
    if (is_due) owed[k] -= copies[k];
    return is_due;
  });
}

template Survey<float> survey(const Samples&, Index, const Octaves&, Job&);
template Survey<double> survey(const Samples&, Index, const Octaves&, Job&);
template KeptRows rows_without(const BlankRows<float>&, const Samples&, Job&);
template KeptRows rows_without(const BlankRows<double>&, const Samples&, Job&);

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
