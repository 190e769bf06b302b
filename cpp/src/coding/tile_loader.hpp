// Signals in the form that the coding kernels read.
#pragma once

#include "coding/prepared_dictionary.hpp"
#include "fewatoms/coding.hpp"

namespace fewatoms::detail {

/// Refuses signals that do not fit the dictionary, and a mask that does not fit the signals.
void require_signals(const Samples& X, const char* name, const Known& known, Index n_features);

/// Converts, checks and normalizes up to kTileSignals rows at a time.
template <class T>
class TileLoader {
 public:
  /// The tile is valid until the next call. Errors call X `name`.
  Tile<T>& load(const PreparedDictionary<T>& dictionary, const Samples& X, const char* name,
                const Known& known, Index first, Index count);

 private:
  void hide_missing(const Samples& X, const char* name, const Samples& known, Index first);
  void describe_observed(const PreparedDictionary<T>& dictionary);

  Tile<T> tile_;
  Buffer<T> values_;
  Buffer<T> masks_;
  Buffer<T> observed_;
};

}  // namespace fewatoms::detail
