// One signal, its dictionary and its penalties, as LARS sees them.
#pragma once

#include "coding/lasso/penalties.hpp"
#include "coding/problem.simd.hpp"

namespace fewatoms::detail {
inline namespace FEWATOMS_LEVEL_NAMESPACE {

template <class T>
class LassoProblem : public Problem<T>, public Penalties<T> {
 public:
  void set(const Tile<T>& tile, Index row, const LassoParameters& parameters) {
    Problem<T>::set(tile, row);
    Penalties<T>::set(tile, row, parameters);
  }
};

}  // namespace FEWATOMS_LEVEL_NAMESPACE
}  // namespace fewatoms::detail
