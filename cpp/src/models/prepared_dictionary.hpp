// A dictionary in the forms that the coding kernels read, and the loading of signals for them.
#pragma once

#include <memory>

#include "fewatoms/coding.hpp"
#include "kernels/coding.hpp"

namespace fewatoms::detail {

/// Refuses an empty dictionary, and one with more atoms than a code's 32-bit indices can name.
void require_dictionary(const Samples& D);

/// Refuses signals that do not fit the dictionary, and a mask that does not fit the signals.
void require_signals(const Samples& X, const char* name, const Known& known, Index n_features);

template <class T>
class PreparedDictionary {
 public:
  /// Atom j is row j of D, times lengths[j] if those are given.
  explicit PreparedDictionary(const Samples& D, const double* lengths = nullptr);

  PreparedDictionary(const PreparedDictionary&) = delete;
  PreparedDictionary& operator=(const PreparedDictionary&) = delete;

  /// With `coarse`, also its 16-bit copy.
  void add_gram(bool coarse, Job& job);

  const Atoms<T>& atoms() const { return atoms_; }

  /// The transposed squares of the unit atoms, made on first use. A mask times these gives the observed
  /// lengths.
  const PackedMatrix<T>& squares() const;

  /// The same atoms in double precision, made on first use, for repairs.
  const PreparedDictionary<double>& widened() const;

 private:
  Atoms<T> atoms_;
  Buffer<T> unit_;
  PackedMatrix<T> transposed_;
  Buffer<T> gram_;
  Buffer<std::int16_t> coarse_gram_;
  Buffer<double> lengths_;
  Buffer<double> inverse_lengths_;
  Buffer<T> relative_lengths_;

  mutable std::shared_ptr<const PackedMatrix<T>> squares_;
  mutable std::shared_ptr<const std::unique_ptr<PreparedDictionary<double>>> widened_;
};

/// Converts, checks and normalises up to kTileSignals rows at a time.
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
