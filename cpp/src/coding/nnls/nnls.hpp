// Nonnegative least squares as a coder: the positive lasso without a penalty, with or without a sum of one.
#pragma once

#include "coding/lasso/lasso.hpp"
#include "coding/nnls/kernels.hpp"

namespace fewatoms::detail {

class Nnls final : public Method {
 public:
  using Options = NnlsOptions;
  static constexpr const char* kName = "nnls";

  explicit Nnls(const Options& options) : options_(options) {}

  static Options read(const State& state) { return {state.scalar<bool>("sum_to_one")}; }

  State state() const override {
    State state;
    state.put_scalar("sum_to_one", options_.sum_to_one);
    return state;
  }

  bool positive() const override { return true; }
  Index max_nonzero(Index n_atoms, Index /*n_features*/) const override { return n_atoms; }
  bool has_error_target() const override { return false; }
  double penalty(double /*coefficient*/, double /*weight*/, const Limits& /*own*/) const override {
    return 0;
  }
  Shrinkage shrinkage() const override { return {0, 1, true}; }
  double curvature() const override {
    require(!options_.sum_to_one, "the gradient through codes is not available with sum_to_one");
    return 0;
  }

  void solve(const Tile<float>& tile, Scratch& scratch, Solutions& solutions, Job& job) const override {
    if (!options_.sum_to_one) return lasso_.solve(tile, scratch, solutions, job);
    // Mixtures have a large common part as a rule, so the simplex is never solved in float32.
    if (fits_in_lanes(tile)) solve_simplex_in_lanes(tile, solutions);
  }
  void solve(const Tile<double>& tile, Scratch& scratch, Solutions& solutions, Job& job) const override {
    if (!options_.sum_to_one) return lasso_.solve(tile, scratch, solutions, job);
    if (!tile.last_resort && fits_in_lanes(tile)) {
      solve_simplex_in_lanes(tile, solutions);
    } else if (!tile.last_resort && tile.atoms.gram.data != nullptr) {
      dispatch([&](auto level) { SimplexKernels<decltype(level)>::solve(tile, scratch, solutions, job); });
    }
    solve_simplex_safely(tile, solutions, job);
  }

  bool repairs_with_gram(Index n_atoms) const override {
    return options_.sum_to_one || lasso_.repairs_with_gram(n_atoms);
  }
  double passes(Index n_atoms, Index /*n_features*/) const override {
    constexpr Index kMaxGramAtoms = 4096;  // Float32 signals need the matrix in both precisions.
    return options_.sum_to_one && n_atoms > kMaxGramAtoms ? 1 : kTypicalPasses;
  }

 private:
  template <class T>
  static void solve_simplex_in_lanes(const Tile<T>& tile, Solutions& solutions) {
    dispatch([&](auto level) { SimplexLaneKernels<decltype(level), T>::solve(tile, solutions); });
  }

  Options options_;
  Lasso lasso_{LassoOptions{0, 0, true}};
};

}  // namespace fewatoms::detail
