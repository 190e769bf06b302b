// Our matrices as Eigen's, in place. Eigen runs on the calling thread and reaches no checkpoint, so it gets
// only work that is over in a moment. Its large products are left alone: their bits depend on the caches'
// sizes.
#pragma once

#include <Eigen/Core>
#include <algorithm>

#include "fewatoms/views.hpp"

namespace fewatoms::detail {

template <class T>
auto as_eigen(MatrixView<T> view) {
  using Rows = Eigen::Matrix<std::remove_const_t<T>, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Target = std::conditional_t<std::is_const_v<T>, const Rows, Rows>;
  return Eigen::Map<Target, Eigen::Unaligned, Eigen::OuterStride<>>(view.data, view.rows, view.cols,
                                                                    Eigen::OuterStride<>(view.stride));
}

/// The first entry of the largest magnitude, with its sign.
template <class T>
T extreme(const T* values, Index size) {
  return *std::max_element(values, values + size, [](T a, T b) { return std::abs(a) < std::abs(b); });
}

}  // namespace fewatoms::detail
