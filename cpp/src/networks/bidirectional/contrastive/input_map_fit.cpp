// Fitting the input map to samples.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "linalg/decompositions.hpp"
#include "networks/bidirectional/contrastive/ballot.hpp"
#include "networks/bidirectional/contrastive/input_map.hpp"
#include "networks/bidirectional/contrastive/relevance.hpp"
#include "networks/quantile.hpp"

namespace fewatoms::detail::bidirectional {
namespace {

struct Extent {
  double centre = 0;
  double scale = 0;  ///< 0 for a constant.
  bool is_counter = false;
};

// The scale is the variance over the mean absolute deviation. For a feature with two values that is half
// their gap, however rare one is, so a pixel that is seldom lit is not blown up. Wild values are drawn in.
Extent extent_of(std::vector<double>& values) {
  const double median = quantile(values, 0.5);
  std::vector<double> sizes;
  for (double& value : values) {
    value = value / 2 - median / 2;  // Halves cannot overflow.
    if (value != 0) sizes.push_back(std::abs(value));
  }
  if (sizes.empty()) return {median};
  const double unit = quantile(sizes, kNearlyAll);
  double mean = 0;
  for (double& value : values) mean += value = std::clamp(value / unit, -kWild, kWild);
  mean /= static_cast<double>(values.size());
  double squares = 0;
  double sum = 0;
  for (const double value : values) {
    squares += (value - mean) * (value - mean);
    sum += std::abs(value - mean);
  }
  // A few deviations may all be small by chance, and too small a scale does more harm than too large a one.
  constexpr double kFew = 12;
  const double caution = 1 + kFew / static_cast<double>(sizes.size());
  return {2 * (median / 2 + mean * unit), saturated<double>(unit * (2 * caution * squares / sum))};
}

template <class T>
struct Examples {
  Matrix<T> samples;
  std::vector<std::int32_t> labels;
  std::vector<std::int64_t> arrivals;
};

// The first of each set of equal rows. Otherwise many blank rows would decide what is usual.
template <class T>
Examples<T> distinct_rows(MatrixView<const T> all, const std::int32_t* labels, const std::int64_t* arrivals) {
  const auto precedes = [&](const T* a, const T* b) {
    return std::lexicographical_compare(a, a + all.cols, b, b + all.cols);
  };
  std::set<const T*, decltype(precedes)> seen(precedes);
  Examples<T> kept{{0, all.cols}, {}, {}};
  for (Index i = 0; i < all.rows; ++i) {
    if (!seen.insert(all.row(i)).second) continue;
    kept.samples.values.insert(kept.samples.values.end(), all.row(i), all.row(i) + all.cols);
    ++kept.samples.rows;
    kept.labels.push_back(labels[i]);
    kept.arrivals.push_back(arrivals[i]);
  }
  return kept;
}

// Whether a feature, in the order of arrival, is like a row number or a time stamp: it hardly ever turns
// back, or its whole numbers never repeat, where chance would repeat many.
bool is_counter(std::vector<double> values) {
  constexpr Index kLeastSteps = 8;
  constexpr Index kStepsPerTurn = 10;
  constexpr double kManyRepeats = 10;
  Index rises = 0;
  Index falls = 0;
  for (std::size_t i = 1; i < values.size(); ++i) {
    rises += values[i] > values[i - 1] ? 1 : 0;
    falls += values[i] < values[i - 1] ? 1 : 0;
  }
  if (rises + falls >= kLeastSteps + kStepsPerTurn * std::min(rises, falls)) return true;
  const auto is_whole = [](double value) { return value == std::floor(value); };
  if (rises + falls + 1 != static_cast<Index>(values.size()) ||
      !std::all_of(values.begin(), values.end(), is_whole))
    return false;
  std::sort(values.begin(), values.end());
  const double n_pairs = static_cast<double>(values.size() * (values.size() - 1)) / 2;
  return n_pairs > kManyRepeats * (values.back() - values[0]) &&
         std::adjacent_find(values.begin(), values.end()) == values.end();
}

template <class T>
std::vector<Extent> extents_of(const Examples<T>& examples, Job& job) {
  const Matrix<T>& samples = examples.samples;
  std::vector<Index> order(samples.rows);
  std::iota(order.begin(), order.end(), Index{0});
  std::sort(order.begin(), order.end(),
            [&](Index a, Index b) { return examples.arrivals[a] < examples.arrivals[b]; });
  const auto n_unordered = std::count(examples.arrivals.begin(), examples.arrivals.end(), 0);
  std::vector<Extent> extents(samples.cols);
  constexpr double kFlopsPerValue = 200;
  job.parallel_blocks(samples.cols, 64, kFlopsPerValue * static_cast<double>(samples.values.size()),
                      [&](Index first, Index count, int /*worker*/) {
                        std::vector<double> values(samples.rows);
                        for (Index j = first; j < first + count; ++j) {
                          for (Index i = 0; i < samples.rows; ++i) values[i] = samples(order[i], j);
                          const bool counts = is_counter({values.begin() + n_unordered, values.end()});
                          extents[j] = extent_of(values);
                          extents[j].is_counter = counts;
                        }
                      });
  return extents;
}

// A map, and its samples before they get their height.
template <class T>
struct Fitted {
  InputMap<T> map;
  Matrix<double> mapped;

  Ballot ballot(const std::int32_t* labels, Job& job) const {
    const Index count = std::min(mapped.rows, Ballot::kMostJudged);
    Matrix<double> products =
        product<double>(mapped.view().middle_rows(0, count), transposed(mapped.view()), job);
    Ballot result;
    result.add(products, squared_lengths(mapped.view()), 0, labels);
    return result;
  }
};

template <class T>
Fitted<T> fit_with(const std::vector<Extent>& extents, const Examples<T>& examples, Job& job) {
  constexpr double kFarthest = 10;         // In scales: no wild value decides what is relevant.
  constexpr double kRelativeHeight = 0.5;  // To the samples' median distance from their centre.
  const Matrix<T>& samples = examples.samples;
  InputMap<T> map(samples.cols);
  for (Index j = 0; j < samples.cols; ++j) {
    map.centre[j] = saturated<double>(extents[j].centre);
    map.gains[j] = positive<T>(1 / extents[j].scale);
  }
  Matrix<double> mapped(samples.rows, samples.cols);
  for (Index i = 0; i < samples.rows; ++i) {
    for (Index j = 0; j < samples.cols; ++j) {
      const double value = 2 * ((samples(i, j) / 2.0 - map.centre[j] / 2.0) / extents[j].scale);
      mapped(i, j) = std::clamp(value, -kFarthest, kFarthest);
    }
  }
  map.nuisance = Nuisance<T>::of(mapped.view(), examples.labels.data(), job);
  Matrix<T> shrunk(samples.rows, samples.cols);
  std::copy(mapped.values.begin(), mapped.values.end(), shrunk.values.begin());
  for (Index i = 0; i < samples.rows; ++i) map.nuisance.shrink(shrunk.row(i));

  const std::vector<double> relevance = relevance_of<T>(shrunk.view(), examples.labels.data(), job);
  std::copy(relevance.begin(), relevance.end(), map.relevance.begin());
  for (Index i = 0; i < samples.rows; ++i) {
    for (Index j = 0; j < samples.cols; ++j) mapped(i, j) = shrunk(i, j) * relevance[j];
  }
  std::vector<double> squares = squared_lengths(mapped.view());
  map.height = positive<T>(kRelativeHeight * std::sqrt(quantile(squares, 0.5)));
  return {std::move(map), std::move(mapped)};
}

}  // namespace

template <class T>
InputMap<T> InputMap<T>::fitted_to(MatrixView<const T> all, const std::int32_t* labels,
                                   const std::int64_t* arrivals, Job& job) {
  const Examples<T> examples = distinct_rows(all, labels, arrivals);
  std::vector<Extent> extents = extents_of(examples, job);
  std::vector<double> known;
  std::size_t n_counters = 0;
  for (const Extent& extent : extents) {
    if (extent.scale > 0) known.push_back(extent.scale);
    n_counters += extent.is_counter ? 1 : 0;
  }
  if (known.empty()) {
    InputMap map(all.cols);
    std::copy_n(all.row(0), all.cols, map.centre.begin());
    return map;
  }
  // A feature that has not varied yet is taken to be like the others.
  const double usual = quantile(known, 0.5);
  for (Extent& extent : extents) extent.scale = extent.scale > 0 ? extent.scale : usual;
  Fitted<T> whole = fit_with(extents, examples, job);
  if (n_counters == 0 || n_counters >= known.size()) return std::move(whole.map);

  // Later samples lie beyond a counter's range, where even a little weight would swamp the other features. So
  // counters must prove their worth, as the key of a sorted table can.
  constexpr double kMuting = 1e4;
  for (Extent& extent : extents)
    extent.scale = saturated<double>(extent.scale * (extent.is_counter ? kMuting : 1));
  Fitted<T> muted = fit_with(extents, examples, job);
  const std::int32_t* classes = examples.labels.data();
  return std::move(whole.ballot(classes, job).lead_over(muted.ballot(classes, job)) > 0 ? whole.map
                                                                                        : muted.map);
}

template InputMap<float> InputMap<float>::fitted_to(MatrixView<const float>, const std::int32_t*,
                                                    const std::int64_t*, Job&);
template InputMap<double> InputMap<double>::fitted_to(MatrixView<const double>, const std::int32_t*,
                                                      const std::int64_t*, Job&);

}  // namespace fewatoms::detail::bidirectional
