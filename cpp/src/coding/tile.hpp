// What the coders' kernels work on. They see a normalized problem: atoms of unit length, and signals
// scaled by a power of two to about unit size. Every threshold in them is therefore relative.
#pragma once

#include <cstdint>

#include "fewatoms/views.hpp"
#include "linalg/product.hpp"
#include "runtime/buffer.hpp"
#include "runtime/job.hpp"

namespace fewatoms::detail {

/// Signals coded together, so that their correlations are one matrix product.
constexpr Index kTileSignals = 48;

/// Arrays over the atoms are padded with zeros to a multiple of this, and the kernels need no remainder
/// loops.
constexpr Index kAtomPadding = 64;

/// Atoms that are read and normalized together, while they are in the cache.
constexpr Index kAtomBlock = 32;

/// A correlation within this many eps · (‖x‖ + Σ|yᵢ|‖dᵢ‖) of its bound counts as meeting it.
constexpr int kRoundingAllowance = 4;

/// The share of its squared error that a float32 code may owe to rounding, by a pessimistic estimate.
constexpr float kNegligibleLoss = 1e-3F;

/// Coefficients whose magnitudes sum to less than this many times ‖x‖ hardly cancel.
constexpr int kModestMass = 4;

constexpr int kInt16Unit = 32767;

/// A view of a prepared dictionary.
template <class T>
struct Atoms {
  Index count = 0;
  Index padded_count = 0;
  Index n_features = 0;
  MatrixView<const T> unit;                     ///< Zero atoms stay zero. Rows are padded to whole vectors.
  const PackedMatrix<T>* transposed = nullptr;  ///< Of `unit`.
  MatrixView<const T> gram;                     ///< Of `unit`, or empty.
  MatrixView<const std::int16_t> int16_gram;    ///< `gram` times kInt16Unit, rounded, or empty.
  const double* inverse_lengths = nullptr;      ///< Of the atoms as given.
  const T* relative_lengths = nullptr;          ///< Lengths divided by `longest`.
  double longest = 1;
  T gram_row_length = 0;  ///< The largest, where there is an int16_gram.
};

/// A signal's own values for its coder's options, in the units of the input. Negative where it has none.
struct Limits {
  double alpha = -1;
  double max_squared_error = -1;
  double max_l1 = -1;
  double n_nonzero = -1;
};

template <class Value>
[[gnu::always_inline]] inline Value own_or(double own, Value shared) {
  return own < 0 ? shared : static_cast<Value>(own);
}

/// One normalized signal. If values are missing, it is coded against the observed part of each atom, brought
/// back to unit length: unit[j] ∘ mask · stretch[j].
template <class T>
struct Signal {
  const T* values = nullptr;   ///< Zero where missing.
  const T* mask = nullptr;     ///< Ones and zeros; null if nothing is missing.
  const T* stretch = nullptr;  ///< Null if nothing is missing.
  /// Of the atoms' observed parts, over their weights and over `longest`: zero for an atom that may not be
  /// used, infinite for one that is free of the penalty, and otherwise at most one.
  const T* relative_lengths = nullptr;
  T norm = 0;
  double scale = 1;  ///< values · scale is the signal as given.
  double longest = 1;
  const T* weights = nullptr;  ///< As given, or null.
  Index n_free = 0;            ///< Atoms whose weight is zero.
  const std::int32_t* excluded = nullptr;
  Index n_excluded = 0;
  Limits limits = {};

  /// One over the length of the observed part of the atom as given.
  [[gnu::always_inline]] double inverse_length(const Atoms<T>& atoms, Index atom) const {
    return atoms.inverse_lengths[atom] * (mask == nullptr ? 1 : stretch[atom]);
  }

  /// What rounding to `epsilon` can do to a correlation, for coefficients whose magnitudes sum to `mass`.
  [[gnu::always_inline]] T tolerance(T epsilon, T mass) const {
    return kRoundingAllowance * epsilon * (norm + mass);
  }

  /// The squared error that rounding to `epsilon` leaves by itself. Huge coefficients are no excuse for more.
  [[gnu::always_inline]] T error_floor(T epsilon, T mass) const {
    const T rounding = epsilon * (norm + (mass < kModestMass * norm ? mass : kModestMass * norm));
    return rounding * rounding;
  }
};

template <class T>
struct Tile {
  Atoms<T> atoms;
  Index size = 0;
  Signal<T> signals[kTileSignals];
  MatrixView<T> values;      ///< Row i is signals[i].values.
  T epsilon = 0;             ///< Sets the tolerance: T's own, or more during a repair.
  bool last_resort = false;  ///< Solve by the safest method, and never give up.
};

/// A tile's codes, in the units of the input, with atoms in ascending order.
struct Solutions {
  /// The count of a signal on which the solver gave up.
  static constexpr Index kUnsolved = -1;

  /// Makes room for the code of signal `row`, and returns where it starts.
  [[gnu::always_inline]] Index add(Index row, Index size) {
    if (used + size > capacity) {
      capacity = 2 * (used + size);
      atoms.grow(capacity);
      values.grow(capacity);
    }
    count[row] = size;
    return first[row] = std::exchange(used, used + size);
  }

  Index first[kTileSignals] = {};
  Index count[kTileSignals] = {};
  Index used = 0;
  Index capacity = 0;
  Buffer<std::int32_t> atoms;
  Buffer<double> values;
};

/// Keeps a kernel's working memory, whose type only that kernel knows, from one tile to the next.
class Scratch {
 public:
  Scratch() = default;
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { destroy_(object_); }

  template <class Object>
  Object& get() {
    if (destroy_ != &destroy<Object>) {  // Another coder's, or none.
      void* made = new Object;
      std::exchange(destroy_, &destroy<Object>)(std::exchange(object_, made));
    }
    return *static_cast<Object*>(object_);
  }

 private:
  template <class Object>
  static void destroy(void* object) {
    delete static_cast<Object*>(object);
  }

  void* object_ = nullptr;
  void (*destroy_)(void*) = [](void* /*unused*/) {};
};

template <class Level, class T>
struct TileKernels {
  /// Scales up to kAtomBlock rows, padded with zeros to their stride, to unit length. Gives the lengths they
  /// had.
  static void normalize_atoms(MatrixView<T> atoms, double* lengths);
  /// Rounds a Gram row to 16 bits, and returns its squared length. The entries of each two vectors of floats
  /// alternate, so that shifts and masks can part them.
  static T round_to_int16(const T* gram_row, Index size, std::int16_t* target);
  /// Scales tile.values and fills in the signals, as if nothing were missing.
  static void normalize_signals(Tile<T>& tile);
  /// Turns the squared lengths of the atoms' observed parts into `stretch`, in place, and their relative
  /// lengths.
  static void measure_observed(const Atoms<T>& atoms, T* stretch, T* relative_lengths);
  /// Divides the signal's relative lengths by its weights, into `weighted`. Returns false for a negative
  /// weight or NaN.
  static bool apply_weights(Signal<T>& signal, Index size, T* weighted);
};

}  // namespace fewatoms::detail
