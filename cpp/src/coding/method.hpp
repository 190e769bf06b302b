// What a coder knows about itself. The encoder, the learner and the networks ask this, and never which coder
// they have.
#pragma once

#include <memory>

#include "coding/shrinkage.hpp"
#include "coding/tile.hpp"
#include "fewatoms/coding.hpp"

namespace fewatoms::detail {

/// Each coder's folder has one subclass, listed in methods.cpp, with these members besides:
///   using Options = ...;                   its alternative of the public Coder
///   static constexpr const char* kName;    its name in model files
///   explicit Subclass(const Options&);     refuses invalid options
///   static Options read(const State&);     the inverse of state()
class Method {
 public:
  virtual ~Method() = default;

  virtual State state() const = 0;

  /// Whether no coefficient is ever negative.
  virtual bool positive() const = 0;
  virtual Index max_nonzero(Index n_atoms, Index n_features) const = 0;
  /// Whether codes stop at a given error, so that a better dictionary shows in shorter codes.
  virtual bool has_error_target() const = 0;
  /// What a coefficient adds to the objective, beside half the squared error, given its signal's `own`
  /// limits.
  virtual double penalty(double coefficient, double weight, const Limits& own) const = 0;
  virtual bool takes_weights() const { return false; }
  virtual Shrinkage shrinkage() const = 0;
  /// The penalty's second derivative on the support, which is all that the gradient through a code needs.
  virtual double curvature() const = 0;

  /// Solves the signals of the tile, which start as Solutions::kUnsolved. Those left so go to the repair.
  virtual void solve(const Tile<float>& tile, Scratch& scratch, Solutions& solutions, Job& job) const = 0;
  virtual void solve(const Tile<double>& tile, Scratch& scratch, Solutions& solutions, Job& job) const = 0;
  /// After even the repair has failed: refuses the options, if they are the cause.
  virtual void diagnose(const Atoms<double>& /*atoms*/) const {}

  // The rest only affects speed.

  /// How often one signal's residual is correlated with all atoms, roughly.
  virtual double passes(Index /*n_atoms*/, Index /*n_features*/) const { return kTypicalPasses; }
  /// Whether the repair of float32 signals that had a Gram matrix should make one in float64.
  virtual bool repairs_with_gram(Index /*n_atoms*/) const { return false; }
  /// Whether solve() is faster with the Gram matrix in 16 bits too, for values of `bytes` each.
  virtual bool screening_pays(Index /*n_atoms*/, Index /*n_features*/, Index /*bytes*/) const {
    return false;
  }

 protected:
  static constexpr double kTypicalPasses = 12;
};

/// Refuses invalid options.
std::unique_ptr<const Method> method_of(const Coder& coder);

/// Refuses a penalty or a bound that is negative or not finite.
void require_amount(double value, const char* name);

}  // namespace fewatoms::detail
