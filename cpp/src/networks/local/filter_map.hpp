// A small grid of cells that compete for every window of a map, and the pooling of their responses.
#pragma once

#include <optional>

#include "fewatoms/local_network.hpp"
#include "fewatoms/sparse_codes.hpp"
#include "linalg/product.hpp"
#include "runtime/random.hpp"

namespace fewatoms::detail::local {

struct Plan {
  Index window = 0;  ///< The side of a window.
  Index side = 0;    ///< That of the grid of cells.
  Index pools = 0;   ///< That of the grid that responses are pooled onto.
  Index n_winners = 0;

  static Plan for_map(const MapShape& map);
};

/// It is immutable, so threads share it.
class FilterMap {
 public:
  struct Scratch {
    Buffer<float> windows, products;
    std::vector<Index> varying;
    SparseCodes<float> codes;
  };

  /// Learns from windows of `maps`, unless those do not vary.
  static std::optional<FilterMap> learn(const Matrix<float>& maps, const MapShape& shape, Random random,
                                        const Execution& execution);
  FilterMap(const MapShape& shape, const State& state);

  const Plan& plan() const { return plan_; }
  Index n_responses() const { return plan_.pools * plan_.pools * weights_.rows; }
  double flops() const;
  LocalFilters filters() const;

  /// Fills `pooled`, of n_responses values.
  void respond(const float* map, float* pooled, Scratch& scratch) const;

  State state() const;

 private:
  FilterMap(const Plan& plan, const MapShape& shape, double epsilon, Matrix<float> weights,
            Matrix<float> kernels);
  /// Fills scratch.products for the windows from `first` on that are not flat, and lists those.
  MatrixView<float> match(const float* map, Index first, Index count, Scratch& scratch) const;

  Plan plan_;
  PatchGrid windows_;
  double epsilon_;
  Matrix<float> weights_;
  Matrix<float> kernels_;  ///< (values of a window, cells): the whitening and the weights in one.
  PackedMatrix<float> packed_kernels_;
};

}  // namespace fewatoms::detail::local
