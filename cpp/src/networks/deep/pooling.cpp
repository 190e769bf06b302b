#include "networks/deep/pooling.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace fewatoms::detail {
namespace {

// √(|v| + knee²) − knee has a finite slope at zero. Pooled values that are not zero lie well above knee².
template <class T>
constexpr T kKnee = static_cast<T>(0.003);

template <class T>
T soft_root(T value) {
  const T size = std::abs(value);
  return value / (std::sqrt(size + kKnee<T> * kKnee<T>) + kKnee<T>);
}

template <class T>
T soft_square(T root) {
  return root * (std::abs(root) + 2 * kKnee<T>);
}

}  // namespace

template <class T>
auto Pool<T>::membership(Index i, Index n_positions, Index n_cells) const -> Membership {
  // With this length for a cell, the positions' centres are whole numbers.
  const Index unit = 2 * n_positions;
  const Index centre = (2 * i + 1) * n_cells;
  if (kind_ != Pooling::kBilinear) return {centre / unit, 0};
  const Index offset = std::clamp<Index>(centre - n_positions, 0, (n_cells - 1) * unit);
  return {offset / unit, static_cast<T>(offset % unit) / static_cast<T>(unit)};
}

template <class T>
std::vector<T> Pool<T>::cell_weights() const {
  const auto totals = [&](Index n_positions, Index n_cells) {
    std::vector<double> sums(n_cells + 1);
    for (Index i = 0; i < n_positions; ++i) {
      const auto [cell, spill] = membership(i, n_positions, n_cells);
      sums[cell] += 1 - spill;
      sums[cell + 1] += spill;
    }
    return sums;
  };
  const std::vector<double> down = totals(positions_.height, cells_.height);
  const std::vector<double> across = totals(positions_.width, cells_.width);
  std::vector<T> weights;
  for (Index y = 0; y < cells_.height; ++y) {
    for (Index x = 0; x < cells_.width; ++x) weights.push_back(static_cast<T>(1 / (down[y] * across[x])));
  }
  return weights;
}

template <class T>
void Pool<T>::take_means(const SparseCodes<T>& codes, T* map) const {
  std::fill_n(map, shape().size(), T{0});
  const std::vector<T> weights = cell_weights();
  for (Index position = 0; position < codes.rows(); ++position) {
    for_each_cell(position, [&](Index cell, T share) {
      T* sums = map + cell * n_atoms_;
      const T weight = share * weights[cell];
      for (auto p = codes.starts[position]; p < codes.starts[position + 1]; ++p) {
        sums[codes.atoms[p]] += weight * codes.values[p];
      }
    });
  }
}

template <class T>
void Pool<T>::take_maxima(const SparseCodes<T>& codes, T* map, std::int32_t* winners) const {
  std::fill_n(map, shape().size(), std::numeric_limits<T>::lowest());
  std::vector<T> code(n_atoms_);
  for (Index position = 0; position < codes.rows(); ++position) {
    const auto first = codes.starts[position];
    const auto last = codes.starts[position + 1];
    for (auto p = first; p < last; ++p) code[codes.atoms[p]] = codes.values[p];
    for_each_cell(position, [&](Index cell, T /*share*/) {
      T* maxima = map + cell * n_atoms_;
      if (winners != nullptr) {
        std::int32_t* leaders = winners + cell * n_atoms_;
        const auto here = static_cast<std::int32_t>(position);
        for (Index k = 0; k < n_atoms_; ++k) leaders[k] = code[k] > maxima[k] ? here : leaders[k];
      }
      for (Index k = 0; k < n_atoms_; ++k) maxima[k] = std::max(maxima[k], code[k]);
    });
    for (auto p = first; p < last; ++p) code[codes.atoms[p]] = 0;
  }
}

template <class T>
void Pool<T>::apply(const SparseCodes<T>& codes, T* map) const {
  if (kind_ == Pooling::kMax) {
    take_maxima(codes, map, nullptr);
  } else {
    take_means(codes, map);
  }
  if (sqrt_) std::transform(map, map + shape().size(), map, [](T value) { return soft_root(value); });
}

// Leaves the pooled values, before the root, in change.map.
template <class T>
void Pool<T>::retrace(const SparseCodes<T>& codes, Change& change) const {
  change.values.resize(shape().size());
  change.map.resize(shape().size());
  if (kind_ == Pooling::kMax) {
    change.winners.resize(shape().size());
    take_maxima(codes, change.map.data(), change.winners.data());
  } else {
    take_means(codes, change.map.data());
  }
}

template <class T>
void Pool<T>::differentiate(const SparseCodes<T>& codes, const T* gradient, Change& change) const {
  retrace(codes, change);
  const std::vector<T> weights = cell_weights();
  for (Index cell = 0; cell < cells_.height * cells_.width; ++cell) {
    const T weight = kind_ == Pooling::kMax ? 1 : weights[cell];
    for (Index i = cell * n_atoms_; i < (cell + 1) * n_atoms_; ++i) {
      const T slope = sqrt_ ? T{0.5} / std::sqrt(std::abs(change.map[i]) + kKnee<T> * kKnee<T>) : 1;
      change.values[i] = weight * slope * gradient[i];
    }
  }
}

template <class T>
void Pool<T>::put_back(const SparseCodes<T>& codes, const T* correction, Change& change) const {
  retrace(codes, change);
  for (Index i = 0; i < shape().size(); ++i) {
    const T pooled = change.map[i];
    change.values[i] = sqrt_ ? soft_square(soft_root(pooled) + correction[i]) - pooled : correction[i];
  }
}

template class Pool<float>;
template class Pool<double>;

}  // namespace fewatoms::detail
