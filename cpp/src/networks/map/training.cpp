#include "networks/map/training.hpp"

#include <algorithm>
#include <numeric>

#include "input/samples.hpp"
#include "runtime/check.hpp"
#include "runtime/random.hpp"

namespace fewatoms::detail::map {
namespace {

constexpr Index kRowsPerRead = 256;
constexpr Index kBlocksPerMerge = 4;

Index largest_block(Grid grid) { return std::max<Index>(grid.cells(), 128); }

// Steps of the golden section spread every first part of the sample evenly over X, however X is sorted.
template <class T>
Matrix<T> sample_of(const Samples& X, const MapOptions& options, Job& job) {
  auto step = static_cast<Index>(0.6180339887 * static_cast<double>(X.rows));
  while (std::gcd(step, X.rows) != 1) ++step;
  const Index wanted = std::min(X.rows, samples_to_order(options.grid));
  Matrix<T> sample(0, X.cols);
  sample.values.reserve(wanted * X.cols);
  prefer_huge_pages(sample.values.data(), wanted * X.cols * sizeof(T));
  std::vector<Index> listed(kRowsPerRead);
  for (Index left = X.rows, next = Random{options.seed}.below(X.rows); left > 0 && sample.rows < wanted;) {
    job.checkpoint();
    const Index count = std::min({kRowsPerRead, left, wanted - sample.rows});
    for (Index i = 0; i < count; ++i) listed[i] = std::exchange(next, (next + step) % X.rows);
    append_rows(X, 0, listed.data(), count, options.metric, sample, job);
    left -= count;
  }
  return sample;
}

// While a grid is small every neighbourhood reaches across it, so one gross outlier would carry off all its
// cells. Once it has grown, the outlier takes only a corner.
template <class T>
void drop_outliers(Matrix<T>& points, std::vector<double>& masses, Job& job) {
  constexpr double kRare = 0.01;
  constexpr double kFar = 100;  // Times as far as all but the rare points.
  const std::vector<T> center = center_of(points);
  std::vector<double> distances(points.rows);
  std::vector<std::pair<double, double>> farthest(points.rows);
  for_row_blocks(points.rows, points.cols, job, [&](Index first, Index count) {
    std::vector<T> gap(points.cols);
    for (Index i = first; i < first + count; ++i) {
      std::transform(center.begin(), center.end(), points.row(i), gap.begin(), std::minus<>());
      distances[i] = normalize(gap.data(), points.cols);
      farthest[i] = {distances[i], masses[i]};
    }
  });
  std::sort(farthest.rbegin(), farthest.rend());
  double spare = kRare * std::accumulate(masses.begin(), masses.end(), 0.0);
  const auto edge = std::find_if(farthest.begin(), farthest.end(),
                                 [&](const auto& point) { return (spare -= point.second) < 0; });
  if (edge->first == 0) return;
  Index kept = 0;
  for (Index i = 0; i < points.rows; ++i) {
    if (distances[i] > kFar * edge->first) continue;
    if (kept < i) std::copy_n(points.row(i), points.cols, points.row(kept));
    masses[kept++] = masses[i];
  }
  points.rows = kept;
}

template <class T>
Layout<T> reordered(Matrix<T> points, std::vector<double> masses, const Learned<T>* before,
                    const MapOptions& options, Job& job) {
  drop_outliers(points, masses, job);
  // The way that a map of a few samples faces is decided by rounding.
  const Cells<T>* earlier = before != nullptr && before->n_ordered > 8 ? &before->layout.cells : nullptr;
  return ordered({points, Metric::kEuclidean, masses.data()}, options, earlier, job);
}

// Notes what the cells have won in a pass. With `merge`, the means of that become the summary.
template <class T>
void record(Learned<T>& learned, const Sheet& sums, bool merge) {
  const Index width = sums.cols - 1;
  learned.wins.resize(sums.rows);
  for (Index cell = 0; cell < sums.rows; ++cell)
    learned.wins[cell] = static_cast<std::int64_t>(sums(cell, width));
  if (!merge) return;
  learned.points = Matrix<T>(sums.rows - std::count(learned.wins.begin(), learned.wins.end(), 0), width);
  learned.masses.clear();
  learned.n_recent = 0;
  for (Index cell = 0, kept = 0; cell < sums.rows; ++cell) {
    if (learned.wins[cell] == 0) continue;
    const double mass = learned.masses.emplace_back(sums(cell, width));
    std::transform(sums.row(cell), &sums(cell, width), learned.points.row(kept++),
                   [=](double sum) { return static_cast<T>(sum / mass); });
  }
}

}  // namespace

template <class T>
void append_rows(const Samples& X, Index first, const Index* listed, Index count, Metric metric,
                 Matrix<T>& rows, Job& job) {
  Buffer<T> memory;
  const MatrixView<T> read(memory.reserve(count * X.cols), count, X.cols);
  std::vector<double> lengths(count);
  for_row_blocks(count, X.cols, job, [&](Index start, Index size) {
    const MatrixView<T> block = read.middle_rows(start, size);
    if (listed != nullptr) {
      gather_rows(X, listed + start, block, "X");
    } else {
      read_rows(X, first + start, block, "X");
    }
    prepare(block, metric, &lengths[start]);
  });
  Index kept = 0;
  for (Index i = 0; i < count; ++i) {
    if (lengths[i] > 0 && kept++ < i) std::copy_n(read.row(i), X.cols, read.row(kept - 1));
  }
  rows.values.insert(rows.values.end(), read.row(0), read.row(kept));
  rows.rows += kept;
}

template <class T>
std::shared_ptr<const Learned<T>> learn_all(const Samples& X, const MapOptions& options, Job& job) {
  job.begin("ordering", 1);
  Matrix<T> sample = sample_of<T>(X, options, job);
  require(sample.rows > 0, "X is all zeros: there is nothing to learn");
  std::vector<double> masses(sample.rows, 1);
  drop_outliers(sample, masses, job);
  auto learned =
      std::make_shared<Learned<T>>(Learned<T>{ordered<T>({sample}, options, nullptr, job), {}, {}, {}});
  const bool learned_all =
      sample.rows == static_cast<Index>(masses.size()) && sample.rows <= samples_to_learn(options.grid);
  sample = {};
  job.advance(1);
  job.begin("learning", X.rows * options.n_epochs);
  Layout<T>& layout = learned->layout;
  for (Index epoch = 1; epoch <= options.n_epochs; ++epoch) {
    const Sheet sums = tally(layout.cells, {X, options.metric, nullptr, true}, job);
    // On small data, ordering has made the first pass, and has judged its result.
    if (epoch > 1 || !learned_all)
      layout.cells = moved(layout.cells, sums, layout.radii, options.metric, job);
    if (epoch == options.n_epochs) record(*learned, sums, true);
  }
  learned->n_learned = std::accumulate(learned->wins.begin(), learned->wins.end(), std::int64_t{0});
  learned->n_ordered = learned->n_learned;
  return learned;
}

Index block_size(std::int64_t n_learned, Grid grid) {
  return std::clamp<Index>(n_learned / 8, 1, largest_block(grid));
}

template <class T>
std::shared_ptr<const Learned<T>> learn_block(const Learned<T>* before, const Matrix<T>& block,
                                              const MapOptions& options, Job& job) {
  const Index n_kept = before != nullptr ? before->points.rows : 0;
  Matrix<T> points(0, block.cols);
  points.rows = n_kept + block.rows;
  points.values.reserve(points.rows * points.cols);
  if (before != nullptr) points.values.assign(before->points.values.begin(), before->points.values.end());
  points.values.insert(points.values.end(), block.values.begin(), block.values.end());
  std::vector<double> masses = before != nullptr ? before->masses : std::vector<double>();
  masses.resize(points.rows, 1);
  const std::int64_t n_recent = (before != nullptr ? before->n_recent : 0) + block.rows;
  const std::int64_t n_learned = (before != nullptr ? before->n_learned : 0) + block.rows;
  const Source source{points, Metric::kEuclidean, masses.data()};

  // A map cannot unfold into new territory by small steps, so it is laid out again whenever the stream has
  // grown by half. That waits for enough recent samples to show what lies between the means.
  const bool merge = n_recent >= kBlocksPerMerge * largest_block(options.grid);
  const bool reorder = before == nullptr || (n_learned - before->n_ordered >= before->n_ordered / 2 &&
                                             (merge || n_recent >= n_learned / 3));
  std::optional<Layout<T>> fresh;
  if (reorder) fresh = reordered(points, masses, before, options, job);
  const Layout<T>& layout = reorder ? *fresh : before->layout;
  const Sheet sums = tally(layout.cells, source, job);
  Learned<T> learned{{moved(layout.cells, sums, layout.radii, options.metric, job), layout.radii},
                     {},
                     std::move(points),
                     std::move(masses),
                     n_recent,
                     n_learned,
                     reorder ? n_learned : before->n_ordered};
  record(learned, sums, merge);
  return std::make_shared<const Learned<T>>(std::move(learned));
}

template void append_rows(const Samples&, Index, const Index*, Index, Metric, Matrix<float>&, Job&);
template void append_rows(const Samples&, Index, const Index*, Index, Metric, Matrix<double>&, Job&);
template std::shared_ptr<const Learned<float>> learn_all(const Samples&, const MapOptions&, Job&);
template std::shared_ptr<const Learned<double>> learn_all(const Samples&, const MapOptions&, Job&);
template std::shared_ptr<const Learned<float>> learn_block(const Learned<float>*, const Matrix<float>&,
                                                           const MapOptions&, Job&);
template std::shared_ptr<const Learned<double>> learn_block(const Learned<double>*, const Matrix<double>&,
                                                            const MapOptions&, Job&);

}  // namespace fewatoms::detail::map
