// Signals in the form that the coding kernels read.
#pragma once

#include "coding/method.hpp"
#include "coding/prepared_dictionary.hpp"

namespace fewatoms::detail {

/// Refuses signals that do not fit the dictionary, and a mask that does not fit the signals.
void require_signals(const Samples& X, const char* name, const Known& known, Index n_features);

/// Refuses what does not fit X, the dictionary or the coder.
void require_per_signal(const PerSignal& each, Index n_signals, Index n_atoms, const Method& method);

/// All that a call says about its signals. Errors call X `name`.
struct Signals {
  const Samples& X;
  const Known& known;
  const PerSignal& each;
  const char* name = "X";
  Index skipped = 0;  ///< Without `known`, X may lack so many of the first rows.
};

/// Converts, checks and normalizes up to kTileSignals rows at a time.
template <class T>
class TileLoader {
 public:
  /// The tile is valid until the next call.
  Tile<T>& load(const PreparedDictionary<T>& dictionary, const Signals& signals, Index first, Index count);

 private:
  void hide_missing(const Samples& X, const char* name, const Samples& known, Index first);
  void describe_observed(const PreparedDictionary<T>& dictionary);
  void read_limits(const PerSignal& each, Index first);
  void exclude_atoms(const Samples& exclude, Index first);
  void weigh_atoms(const Samples& weights, Index first);
  T* own_lengths(Index row);

  Tile<T> tile_;
  Buffer<T> values_;
  Buffer<T> masks_;
  Buffer<T> observed_;
  Buffer<T> lengths_;
  Buffer<T> weights_;
  Buffer<double> numbers_;
  Buffer<std::int32_t> excluded_;
};

}  // namespace fewatoms::detail
