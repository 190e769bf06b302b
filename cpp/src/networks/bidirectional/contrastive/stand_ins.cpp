#include "networks/bidirectional/contrastive/stand_ins.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "linalg/decompositions.hpp"
#include "networks/bidirectional/contrastive/input_map.hpp"

namespace fewatoms::detail::bidirectional {
namespace {

constexpr Index kBlended = 8;
constexpr Index kLargestPool = 1024;  // Keeps the time linear in the number of rows.

// They sum to 1, and so do their squares. Among few rows that would leave a copy, so those get their mean.
std::vector<double> blending_weights(Index count) {
  if (count < 4) return std::vector<double>(count, 1 / static_cast<double>(count));
  std::vector<double> weights(count - count % 2);
  const double share = 1 / static_cast<double>(weights.size());
  for (std::size_t k = 0; k < weights.size(); ++k)
    weights[k] = share + (k % 2 == 0 ? 1 : -1) * std::sqrt(share * (1 - share));
  return weights;
}

template <class T>
Matrix<T> gathered(MatrixView<const T> rows, const std::vector<Index>& pool) {
  Matrix<T> some(static_cast<Index>(pool.size()), rows.cols);
  for (Index i = 0; i < some.rows; ++i) std::copy_n(rows.row(pool[i]), rows.cols, some.row(i));
  return some;
}

template <class T>
void blend_pool(MatrixView<T> rows, MatrixView<const T> units, const std::vector<Index>& pool, Job& job) {
  const Matrix<T> cosines = gram_of<T>(gathered(units, pool).view(), job);
  const Matrix<T> originals = gathered<T>(rows, pool);
  const std::vector<double> weights = blending_weights(std::min(kBlended, originals.rows));
  std::vector<Index> nearest(pool.size());
  std::vector<double> blend;
  for (Index i = 0; i < originals.rows; ++i) {
    std::iota(nearest.begin(), nearest.end(), Index{0});
    std::partial_sort(
        nearest.begin(), nearest.begin() + weights.size(), nearest.end(),
        [&](Index a, Index b) { return std::pair(-cosines(i, a), a) < std::pair(-cosines(i, b), b); });
    blend.assign(rows.cols, 0);
    for (std::size_t k = 0; k < weights.size(); ++k) {
      for (Index j = 0; j < rows.cols; ++j) blend[j] += weights[k] * originals(nearest[k], j);
    }
    std::transform(blend.begin(), blend.end(), rows.row(pool[i]), saturated<T>);
    job.checkpoint();
  }
}

}  // namespace

template <class T>
void blend_with_neighbours(MatrixView<T> rows, MatrixView<const T> units, const std::int32_t* labels,
                           Job& job) {
  std::map<std::int32_t, std::vector<Index>> classes;
  for (Index i = 0; i < rows.rows; ++i) classes[labels[i]].push_back(i);
  for (const auto& [label, members] : classes) {
    const auto size = static_cast<Index>(members.size());
    const Index n_pools = (size + kLargestPool - 1) / kLargestPool;
    for (Index k = 0; k < n_pools; ++k) {
      blend_pool(rows, units,
                 {members.begin() + k * size / n_pools, members.begin() + (k + 1) * size / n_pools}, job);
    }
  }
}

template void blend_with_neighbours(MatrixView<float>, MatrixView<const float>, const std::int32_t*, Job&);
template void blend_with_neighbours(MatrixView<double>, MatrixView<const double>, const std::int32_t*, Job&);

}  // namespace fewatoms::detail::bidirectional
