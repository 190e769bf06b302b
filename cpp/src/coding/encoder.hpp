// The batch encoder. Every model codes through it and sees nothing of tiles or kernels, so another back end
// would replace what lies behind this class alone.
#pragma once

#include <memory>

#include "coding/method.hpp"

namespace fewatoms::detail {

/// The number of signals for an Encoder that will be used again and again.
constexpr double kManySignals = 1e12;

/// For one whose use is not known yet. A large Gram matrix then waits until it would have paid, which changes
/// the rounding of later codes.
constexpr double kUnknownSignals = -1;

/// Where a solver gets the residual's correlations with the atoms.
enum class Strategy : std::uint8_t {
  kAutomatic,
  kDirect,    ///< From the residual itself.
  kGram,      ///< From the Gram matrix.
  kScreened,  ///< From that, after a screen in 16 bits, if the coder has one.
};

struct Preparation {
  bool borrowed = false;                     ///< D outlives the encoder, and need not be copied.
  Strategy strategy = Strategy::kAutomatic;  ///< Only tests choose.
};

/// A dictionary prepared for one coder. Threads may share it.
template <class T>
class Encoder {
 public:
  /// One thread's scratch memory, which can serve any Encoder<T> in turn.
  class Workspace {
   public:
    Workspace();
    Workspace(Workspace&&) noexcept;
    Workspace& operator=(Workspace&&) noexcept;
    ~Workspace();

   private:
    friend class Encoder;
    struct Impl;
    std::unique_ptr<Impl> impl_;
  };

  /// `n_signals`, the number to be coded in all, decides whether a Gram matrix pays.
  Encoder(const Samples& D, const Coder& coder, double n_signals, Job& job, Preparation how = {});

  const Method& method() const;
  Index n_atoms() const;
  Index n_features() const;

  /// Codes X in parallel. Progress is left to the caller, who counts in its own units, unless `report`.
  SparseCodes<T> encode(const Samples& X, const Known& known, Job& job, bool report = false,
                        const PerSignal& each = {}) const;

  /// Codes X on this thread and appends the rows to `codes`. A row's code does not depend on the other rows.
  void append_codes(const Samples& X, Workspace& workspace, SparseCodes<T>& codes, Job& job,
                    const Known& known = {}) const;

 private:
  struct Impl;
  std::shared_ptr<const Impl> impl_;
};

}  // namespace fewatoms::detail
