// Codes one tile of signals on one thread: the fast solver first, then a repair for each signal it gave up.
#pragma once

#include <algorithm>
#include <vector>

#include "coding/method.hpp"
#include "coding/tile_loader.hpp"

namespace fewatoms::detail {

/// Appends a row, less its zeros. Errors call the signal `row`.
template <class T>
void append_row(const std::int32_t* atoms, const double* values, Index count, Index row,
                SparseCodes<T>& codes);

template <class T>
class TileCoder {
 public:
  /// Appends the codes of `count` rows of X from `first`, at most kTileSignals. `gram` may be null.
  void append(const PreparedDictionary<T>& dictionary, const Gram<T>* gram, const Method& method,
              const Signals& signals, Index first, Index count, SparseCodes<T>& codes, Job& job);

 private:
  template <class Precision>
  struct Solver {
    void solve(const Tile<Precision>& tile, const Method& method, Job& job) {
      solutions.used = 0;
      std::fill_n(solutions.count, tile.size, Solutions::kUnsolved);
      method.solve(tile, scratch, solutions, job);
    }

    TileLoader<Precision> loader;
    Scratch scratch;
    Solutions solutions;
  };

  /// A signal that the fast solver gave up, and its best code so far.
  struct Repair {
    /// Keeps the code in `slot` if it is as good once rounded to T. Returns false if there is none.
    bool offer(const Solutions& found, Index slot, const Atoms<double>& dictionary, const Method& method);

    Index row = 0;
    Signal<double> signal;
    bool solved = false;
    bool settled = false;  ///< Rounding costs the last code nothing, so no other can be better.
    double objective = 0;
    std::vector<std::int32_t> atoms;
    std::vector<double> values;
  };

  void repair(const PreparedDictionary<double>& dictionary, const Gram<double>* gram, const Method& method,
              const Signals& signals, std::vector<Repair>& repairs, Job& job);

  Solver<T> fast_;
  std::unique_ptr<Solver<double>> safe_;
  Buffer<double> repaired_values_;
};

}  // namespace fewatoms::detail
