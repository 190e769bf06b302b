#include "networks/map/ordering.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>
#include <unordered_set>

#include "input/samples.hpp"

namespace fewatoms::detail::map {
namespace {

constexpr double kGrowth = 1.4;  // Of each side, which doubles the cells.
constexpr Index kEarlyPasses = 3;
constexpr Index kFullPasses = 5;
constexpr Index kRepairPasses = 4;
constexpr Index kSharpeningPasses = 2;
constexpr Index kSamplesPerCell = 4;
constexpr Index kSamplesForPlane = 256;
constexpr Index kFewSamples = 1024;
constexpr Index kManySamples = 4096;
constexpr double kTolerableDisorder = 0.04;
constexpr double kAimedDisorder = 0.025;
// Data whose second deviation is under this share of the first is more of a line than a plane.
constexpr double kThin = 0.25;

bool is_tall(Grid grid) { return grid.rows >= grid.cols; }

// From the whole grid down to about 3×3. A side of one cell could never split in two.
std::vector<Grid> shrinking(Grid grid) {
  std::vector<Grid> grids{grid};
  for (double factor = kGrowth; std::max(grids.back().rows, grids.back().cols) > 3; factor *= kGrowth) {
    const auto shrunk = [&](Index side) {
      return std::max<Index>(std::min<Index>(side, 2), std::lround(static_cast<double>(side) / factor));
    };
    const Grid next{shrunk(grid.rows), shrunk(grid.cols)};
    if (next.cells() < grids.back().cells()) grids.push_back(next);
  }
  return grids;
}

// Counts up to `enough`.
template <class T>
Index count_distinct(const Samples& rows, Index enough) {
  std::unordered_set<std::string_view> seen;
  for (Index i = 0; i < rows.rows && static_cast<Index>(seen.size()) < enough; ++i) {
    seen.emplace(static_cast<const char*>(rows.middle_rows(i, 1).data), rows.cols * sizeof(T));
  }
  return static_cast<Index>(seen.size());
}

// Few samples lie far apart on the grid. Unless the neighbourhood spans the gaps, all the cells around one
// become that sample.
double radius_for_gaps(Grid grid, Index n_distinct) {
  constexpr double kWidest = 16;  // The time of a pass grows with it.
  const auto count = static_cast<double>(n_distinct);
  const double spacing = std::max(std::sqrt(static_cast<double>(grid.cells()) / count),
                                  static_cast<double>(std::max(grid.rows, grid.cols)) / count);
  return std::min((spacing - 1) / 2, kWidest);
}

// The directions in which the cells run along the grid's longer side and along its shorter one.
template <class T>
Matrix<double> axes_of(const Cells<T>& cells) {
  const Grid grid = cells.grid();
  Matrix<double> axes(2, cells.weights().cols);
  const Index down = is_tall(grid) ? 0 : 1;
  for (Index cell = 0; cell < grid.cells(); ++cell) {
    const Index row = cell / grid.cols;
    const auto below = static_cast<double>(2 * row - grid.rows + 1);
    const auto right = static_cast<double>(2 * (cell % grid.cols) - grid.cols + 1);
    for (Index j = 0; j < axes.cols; ++j) {
      const double value = static_cast<double>(cells.weights()(cell, j)) - cells.weights()(0, j);
      axes(down, j) += below * value;
      axes(1 - down, j) += right * value;
    }
  }
  std::array<double, 2> lengths{};
  normalize_rows(axes.view(), lengths.data());
  return axes;
}

struct Plane {
  std::vector<double> mean;
  Matrix<double> axes;  ///< Two unit rows.
  std::array<double, 2> deviations{};
};

// Roughly the principal plane, by subspace iteration from `axes`, which may be zero.
Plane principal_plane(const Source& points, Matrix<double> axes, Job& job) {
  constexpr int kIterations = 8;
  const Index step = ceil_div(points.rows.rows, kSamplesForPlane);
  Samples some = points.rows;
  some.rows = ceil_div(some.rows, step);
  some.row_bytes *= step;
  Matrix<double> rows = read_all<double>(some, "X");
  const Index width = rows.cols;
  const auto dot = [&](const double* a, const double* b) {
    return with_winner_kernels<double>([&](auto kernels) { return kernels.dot(a, b, width); });
  };
  const auto add = [&](double* sum, double factor, const double* row) {
    with_winner_kernels<double>([&](auto kernels) { kernels.blend(sum, 1, factor, row, width); });
  };
  const auto mass = [&](Index i) { return points.masses != nullptr ? points.masses[i * step] : 1; };
  double total = 0;
  for (Index i = 0; i < rows.rows; ++i) total += mass(i);
  Plane plane{std::vector<double>(width), std::move(axes)};
  for (Index i = 0; i < rows.rows; ++i) add(plane.mean.data(), mass(i) / total, rows.row(i));
  for (Index i = 0; i < rows.rows; ++i) {
    const double weight = std::sqrt(mass(i) / total);
    for (Index j = 0; j < width; ++j) rows(i, j) = weight * (rows(i, j) - plane.mean[j]);
  }
  const double spread = normalize(rows.values.data(), rows.rows * width);

  std::vector<double> next(width);
  for (Index k = 0; k < 2; ++k) {
    double* axis = plane.axes.row(k);
    // A trace of an arbitrary mixture of the rows gives every principal direction a start.
    for (Index i = 0; i < rows.rows; ++i)
      add(axis, 1e-3 * std::cos(static_cast<double>((k + 1) * i * i)), rows.row(i));
    for (int iteration = 0; iteration < kIterations; ++iteration) {
      job.checkpoint();
      if (k == 1) add(axis, -dot(axis, plane.axes.row(0)), plane.axes.row(0));
      std::fill(next.begin(), next.end(), 0);
      for (Index i = 0; i < rows.rows; ++i) add(next.data(), dot(axis, rows.row(i)), rows.row(i));
      if (k == 1) add(next.data(), -dot(next.data(), plane.axes.row(0)), plane.axes.row(0));
      plane.deviations[k] = spread * std::sqrt(normalize(next.data(), width));
      std::copy(next.begin(), next.end(), axis);
    }
  }
  return plane;
}

// The cells of `grid`, out to one deviation, with the first axis down or across.
Sheet spread_over(const Plane& plane, Grid grid, bool first_down) {
  constexpr double kSlant = 1.0 / 64;  // Keeps the cells apart where the data has no second axis.
  const auto position = [](Index i, Index side) {
    return static_cast<double>(2 * i - side + 1) / static_cast<double>(std::max<Index>(side - 1, 1));
  };
  Sheet places(grid.cells(), plane.axes.cols);
  for (Index cell = 0; cell < places.rows; ++cell) {
    double first = position(cell / grid.cols, grid.rows);
    double second = position(cell % grid.cols, grid.cols);
    if (!first_down) std::swap(first, second);
    for (Index j = 0; j < places.cols; ++j) {
      places(cell, j) = plane.mean[j] + (first + kSlant * second) * plane.deviations[0] * plane.axes(0, j) +
                        second * plane.deviations[1] * plane.axes(1, j);
    }
  }
  return places;
}

template <class T>
Layout<T> settled(const Cells<T>& start, Radii radii, const Source& points, Metric metric, Job& job,
                  Index n_passes = kRepairPasses) {
  Cells<T> cells = moved(start, tally(start, points, job), radii, metric, job);
  for (Index pass = 1; pass < n_passes; ++pass)
    cells = moved(cells, tally(cells, points, job), radii, metric, job);
  return {std::move(cells), radii};
}

template <class T>
double disorder_of(const Layout<T>& layout, const Samples& judged, Job& job) {
  return errors_of(layout.cells, judged, Metric::kEuclidean, job).topographic;
}

// Samples that the cells have learned look more ordered than new ones would, unless each cell has many.
bool shows_spare_order(Index n_samples, Grid grid) {
  constexpr Index kManyPerCell = 16;
  return n_samples >= std::min(kManyPerCell * grid.cells(), samples_to_learn(grid) + kFewSamples);
}

// A map with order to spare, as one of tight clusters has, spends it on a closer fit, which keeps the
// clusters apart. Disorder grows about as the inverse cube of the radius.
template <class T>
Layout<T> sharpened(Layout<T> start, double disorder, const Source& points, const Samples& judged,
                    Metric metric, Job& job) {
  constexpr double kNarrowest = 0.6;
  constexpr double kWorthwhile = 0.9;
  const double factor = std::max(std::cbrt(disorder / kAimedDisorder), kNarrowest);
  if (factor > kWorthwhile) return start;
  Layout<T> sharper = settled(start.cells, start.radii.times(factor), points, metric, job, kSharpeningPasses);
  return disorder_of(sharper, judged, job) <= kTolerableDisorder ? std::move(sharper) : std::move(start);
}

// Tries other neighbourhoods until the topographic error on `judged` is tolerable, and returns the best. Data
// with many directions needs a wider one. On thin data the grid's lines slide in between each other, unless
// the neighbourhood is stretched: wide along each line, and narrow from one to the next.
template <class T>
Layout<T> untangled(const Layout<T>& start, double disorder, bool thin, const Source& points,
                    const Samples& judged, Metric metric, Job& job) {
  const Grid grid = start.cells.grid();
  Layout<T> best = start;
  double least = disorder;
  const auto try_each = [&](const std::vector<double>& factors, bool stretch) {
    std::optional<Layout<T>> layout;
    for (const double factor : factors) {
      if (least <= kTolerableDisorder) return;
      Radii radii = start.radii.times(factor);
      if (stretch) (is_tall(grid) ? radii.down : radii.across) /= factor * factor;
      layout = settled(layout ? layout->cells : start.cells, radii, points, metric, job);
      if (const double found = disorder_of(*layout, judged, job); found < least) {
        least = found;
        best = *layout;
      }
    }
  };
  const Index line = std::min(grid.rows, grid.cols);
  if (!thin || line == 1) try_each({1.07, 1.15, 1.3, 1.6}, false);
  // A curve is thin too, though its principal plane does not show it.
  if (line > 1 && (thin || least > 3 * kTolerableDisorder)) {
    const auto most = static_cast<double>(std::max<Index>(line, 4));
    std::vector<double> factors{kGrowth};
    while (factors.back() * kGrowth <= most) factors.push_back(factors.back() * kGrowth);
    try_each(factors, true);
  }
  return best;
}

}  // namespace

Index samples_to_learn(Grid grid) { return std::max(kManySamples, kSamplesPerCell * grid.cells()); }

Index samples_to_order(Grid grid) { return samples_to_learn(grid) + kManySamples; }

template <class T>
Layout<T> ordered(const Source& points, const MapOptions& options, const Cells<T>* earlier, Job& job) {
  const Grid whole = options.grid;
  const bool is_sample = points.masses == nullptr;
  const auto first = [&](Index count) {
    Source some = points;
    if (is_sample) some.rows.rows = std::min({some.rows.rows, count, samples_to_learn(whole)});
    return some;
  };
  const Source all = first(points.rows.rows);
  const Plane plane =
      principal_plane(first(kSamplesForPlane),
                      earlier != nullptr ? axes_of(*earlier) : Matrix<double>(2, points.rows.cols), job);
  const std::vector<Grid> grids = shrinking(whole);
  const Index n_distinct = count_distinct<T>(all.rows, whole.cells());
  const double radius = options.radius.value_or(1);
  std::optional<Layout<T>> layout;
  for (auto grid = grids.rbegin(); grid != grids.rend(); ++grid) {
    Sheet places = layout ? enlarged(read_all<double>(layout->cells.weights(), "cells").view(),
                                     layout->cells.grid(), *grid, job)
                          : spread_over(plane, *grid, is_tall(whole));
    const double size = static_cast<double>(std::max(grid->rows, grid->cols)) /
                        static_cast<double>(std::max(whole.rows, whole.cols));
    const bool early = grid->cells() < whole.cells();
    layout = settled(cells_at<T>(*grid, std::move(places), options.metric, job),
                     Radii{}.times(std::max({radius * size, radius_for_gaps(*grid, n_distinct), 1.0})),
                     early ? first(std::max(kFewSamples, kSamplesPerCell * grid->cells())) : all,
                     options.metric, job, early ? kEarlyPasses : kFullPasses);
  }
  // The last points are those that the cells have not learned, or the latest of a stream.
  const Index n_judged = std::min(points.rows.rows, kManySamples);
  const Samples judged = points.rows.middle_rows(points.rows.rows - n_judged, n_judged);
  const double disorder = disorder_of(*layout, judged, job);
  if (disorder > kTolerableDisorder) {
    layout = untangled(*layout, disorder, plane.deviations[1] < kThin * plane.deviations[0], all, judged,
                       options.metric, job);
  } else if (!options.radius && is_sample && shows_spare_order(points.rows.rows, whole)) {
    return sharpened(std::move(*layout), disorder, all, judged, options.metric, job);
  }
  if (radius >= 1) return std::move(*layout);
  return settled(layout->cells, layout->radii.times(radius), all, options.metric, job);
}

template Layout<float> ordered(const Source&, const MapOptions&, const Cells<float>*, Job&);
template Layout<double> ordered(const Source&, const MapOptions&, const Cells<double>*, Job&);

}  // namespace fewatoms::detail::map
