// Codes one tile of signals on one thread: the fast solver first, then a repair for each signal it gave up.
#pragma once

#include <variant>

#include "models/tile_loader.hpp"

namespace fewatoms::detail {

/// A coder's options with the defaults and limits of one dictionary applied.
using Rule = std::variant<OmpRule, LassoRule>;

Rule rule_for(const Coder& coder, Index n_atoms, Index n_features);

/// Appends a row, less its zeros. Errors call the signal `row`.
template <class T>
void append_row(const std::int32_t* atoms, const double* values, Index count, Index row,
                SparseCodes<T>& codes);

template <class T>
class TileCoder {
 public:
  /// Appends the codes of `count` rows of X from `first`, at most kTileSignals.
  void append(const PreparedDictionary<T>& dictionary, const Rule& rule, const Samples& X, const Known& known,
              Index first, Index count, SparseCodes<T>& codes, Job& job);

 private:
  template <class Precision>
  struct Solver {
    void solve(const Tile<Precision>& tile, const Rule& rule, Job& job);

    TileLoader<Precision> loader;
    Scratch omp;
    Scratch lasso;
    Solutions solutions;
  };

  const Solutions& repair(const PreparedDictionary<T>& dictionary, const Rule& rule, const Samples& X,
                          const Known& known, Index row, Job& job);

  Solver<T> fast_;
  std::unique_ptr<Solver<double>> safe_;
};

}  // namespace fewatoms::detail
