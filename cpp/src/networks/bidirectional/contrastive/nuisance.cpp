#include "networks/bidirectional/contrastive/nuisance.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>

#include "linalg/leading_axes.hpp"
#include "networks/bidirectional/contrastive/ballot.hpp"
#include "search/winner.hpp"

namespace fewatoms::detail::bidirectional {
namespace {

constexpr Index kMostAxes = Nuisance<double>::kMostAxes;
constexpr double kCapRatio = 4;  // Each cap that is tried lies this far below the last.

Matrix<double> deviations_within_classes(MatrixView<const double> samples, const std::int32_t* labels) {
  std::map<std::int32_t, std::vector<Index>> classes;
  for (Index i = 0; i < samples.rows; ++i) classes[labels[i]].push_back(i);
  // Each sample's deviation from the mean of those before it, scaled as Helmert did. A class's first has
  // none.
  Matrix<double> deviations(samples.rows - static_cast<Index>(classes.size()), samples.cols);
  Index row = 0;
  for (const auto& [label, members] : classes) {
    std::vector<double> mean(samples.row(members[0]), samples.row(members[0]) + samples.cols);
    for (std::size_t k = 1; k < members.size(); ++k, ++row) {
      const double share = 1 / static_cast<double>(k + 1);
      const double gain = std::sqrt(1 - share);
      for (Index j = 0; j < samples.cols; ++j) {
        const double gap = samples(members[k], j) - mean[j];
        deviations(row, j) = gain * gap;
        mean[j] += share * gap;
      }
    }
  }
  return deviations;
}

// Its squares are variances.
Axes<double> axes_of(const Matrix<double>& deviations, Job& job) {
  if (deviations.rows == 0) return {};
  Axes<double> axes = leading_axes<double>(deviations.view(), kMostAxes, {}, job);
  for (double& squares : axes.squares) squares /= static_cast<double>(deviations.rows);
  return axes;
}

// Drops the axes from the first along which `others` vary much less. Such an axis is the noise of a few
// samples, and shrinking it would set them apart from all later ones.
void keep_confirmed(Axes<double>& axes, const Matrix<double>& others, Job& job) {
  constexpr double kLeastShare = 0.5;
  const std::vector<double> squares =
      squared_lengths(product<double>(axes.directions.view(), transposed(others.view()), job).view());
  std::size_t count = 0;
  while (count < squares.size() &&
         squares[count] > kLeastShare * axes.squares[count] * static_cast<double>(others.rows))
    ++count;
  axes.squares.resize(count);
}

// Tries each cap on `count` samples from `first` on, with the `axes` of other samples.
void try_caps(MatrixView<const double> samples, const std::int32_t* labels, Index first, Index count,
              const Axes<double>& axes, const std::vector<double>& caps, std::vector<Ballot>& ballots,
              Job& job) {
  const auto n_axes = static_cast<Index>(axes.squares.size());
  Matrix<double> parts(samples.rows, n_axes);
  if (n_axes > 0)
    multiply<double>(samples, transposed(axes.directions.view().middle_rows(0, n_axes)), parts.view(), job);
  const Matrix<double> products =
      product<double>(samples.middle_rows(first, count), transposed(samples), job);
  const std::vector<double> squares = squared_lengths(samples);

  const double flops = static_cast<double>(caps.size() * products.values.size()) * 200;
  job.parallel_for(static_cast<Index>(caps.size()), flops, [&](Index c, int /*worker*/) {
    const Index n_capped = std::count_if(axes.squares.begin(), axes.squares.end(),
                                         [&](double variance) { return variance > caps[c]; });
    Matrix<double> lost(samples.rows, n_capped);
    std::vector<double> left = squares;
    for (Index k = 0; k < n_capped; ++k) {
      const double gain = std::sqrt(1 - caps[c] / axes.squares[k]);
      for (Index i = 0; i < samples.rows; ++i) left[i] -= std::pow(lost(i, k) = gain * parts(i, k), 2);
    }
    Matrix<double> left_products = products;
    if (n_capped > 0) {
      multiply<double>(lost.view().middle_rows(first, count), transposed(lost.view()), left_products.view(),
                       job, Update::kSubtract);
    }
    ballots[c].add(left_products, left, first, labels);
  });
}

struct Capping {
  double cap = HUGE_VAL;
  std::size_t n_axes = 0;  ///< The leading ones, to which it applies.
};

// Each half of the samples finds the axes for the other.
Capping best_capping(MatrixView<const double> samples, const std::int32_t* labels, Job& job) {
  const Index half = samples.rows / 2;
  const std::array<Matrix<double>, 2> deviations{
      deviations_within_classes(samples.middle_rows(0, half), labels),
      deviations_within_classes(samples.middle_rows(half, samples.rows - half), labels + half)};
  std::array<Axes<double>, 2> axes{axes_of(deviations[1], job), axes_of(deviations[0], job)};
  if (axes[0].squares.empty() || axes[1].squares.empty()) return {};
  std::vector<double> caps{HUGE_VAL};
  double cap = std::max(axes[0].squares[0], axes[1].squares[0]);
  while (cap > std::max(axes[0].squares.back(), axes[1].squares.back())) caps.push_back(cap /= kCapRatio);
  for (Index side = 0; side < 2; ++side) keep_confirmed(axes[side], deviations[side], job);
  const std::size_t n_axes = std::max(axes[0].squares.size(), axes[1].squares.size());
  if (n_axes == 0) return {};

  std::vector<Ballot> ballots(caps.size());
  for (Index side = 0; side < 2; ++side)
    try_caps(samples, labels, side * half, std::min(half, Ballot::kMostJudged / 2), axes[side], caps, ballots,
             job);
  constexpr double kLeastGain = 0.005;
  std::vector<double> gains{0};
  for (std::size_t c = 1; c < caps.size(); ++c)
    gains.push_back(ballots[c].lead_over(ballots[0]) - kLeastGain);
  return {caps[std::max_element(gains.begin(), gains.end()) - gains.begin()], n_axes};
}

// Adds change(factor) times the part of `values` along each axis.
template <class T, class Change>
void stretch(const Nuisance<T>& nuisance, T* values, const Change& change) {
  const MatrixView<const T> axes = nuisance.axes.view();
  std::array<Cell, kMostAxes> all{};
  std::array<T, kMostAxes> parts{};
  std::iota(all.begin(), all.end(), 0);
  with_winner_kernels<T>([&](auto kernels) {
    kernels.dots(axes, all.data(), axes.rows, values, parts.data());
    for (Index k = 0; k < axes.rows; ++k)
      kernels.blend(values, 1, change(nuisance.factors[k]) * parts[k], axes.row(k), axes.cols);
  });
}

}  // namespace

template <class T>
Nuisance<T> Nuisance<T>::of(MatrixView<const double> samples, const std::int32_t* labels, Job& job) {
  Nuisance nuisance{{0, samples.cols}, {}};
  const auto [cap, n_axes] = best_capping(samples, labels, job);
  if (cap == HUGE_VAL) return nuisance;
  Axes<double> axes = axes_of(deviations_within_classes(samples, labels), job);
  axes.squares.resize(std::min(axes.squares.size(), n_axes));
  for (const double variance : axes.squares) {
    if (variance > cap)
      nuisance.factors.push_back(static_cast<T>(std::max(std::sqrt(cap / variance), kLeastFactor)));
  }
  nuisance.axes = {static_cast<Index>(nuisance.factors.size()), samples.cols};
  std::copy_n(axes.directions.values.begin(), nuisance.axes.values.size(), nuisance.axes.values.begin());
  return nuisance;
}

template <class T>
void Nuisance<T>::shrink(T* values) const {
  stretch(*this, values, [](T factor) { return factor - 1; });
}

template <class T>
void Nuisance<T>::restore(T* values) const {
  stretch(*this, values, [](T factor) { return 1 / factor - 1; });
}

template struct Nuisance<float>;
template struct Nuisance<double>;

}  // namespace fewatoms::detail::bidirectional
