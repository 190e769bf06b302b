// The lasso as a coder. lars.simd.hpp has the algorithm.
#pragma once

#include <algorithm>
#include <cmath>

#include "coding/lasso/kernels.hpp"
#include "coding/method.hpp"
#include "runtime/check.hpp"
#include "simd/level.hpp"

namespace fewatoms::detail {

class Lasso final : public Method {
 public:
  using Options = LassoOptions;
  static constexpr const char* kName = "lasso";

  explicit Lasso(const Options& options) : options_(options) {
    require_amount(options.alpha, "alpha");
    require_amount(options.l2, "l2");
  }

  static Options read(const State& state) {
    return {state.scalar<double>("alpha"), state.scalar<double>("l2"), state.scalar<bool>("positive")};
  }

  State state() const override {
    State state;
    state.put_scalar("alpha", options_.alpha);
    state.put_scalar("l2", options_.l2);
    state.put_scalar("positive", options_.positive);
    return state;
  }

  bool positive() const override { return options_.positive; }
  Index max_nonzero(Index n_atoms, Index /*n_features*/) const override { return n_atoms; }
  bool has_error_target() const override { return false; }
  double penalty(double coefficient) const override {
    return std::abs(coefficient) * (options_.alpha + options_.l2 / 2 * std::abs(coefficient));
  }
  Shrinkage shrinkage() const override { return {options_.alpha, 1 / (1 + options_.l2), positive()}; }
  double curvature() const override { return options_.l2; }

  void solve(const Tile<float>& tile, Scratch& scratch, Solutions& solutions, Job& job) const override {
    follow_path(tile, scratch, solutions, job);
  }
  void solve(const Tile<double>& tile, Scratch& scratch, Solutions& solutions, Job& job) const override {
    tile.last_resort ? solve_lasso_safely(tile, parameters(), solutions, job)
                     : follow_path(tile, scratch, solutions, job);
  }

  void diagnose(const Atoms<double>& atoms) const override {
    const double shortest = 1 / *std::max_element(atoms.inverse_lengths, atoms.inverse_lengths + atoms.count);
    require(std::sqrt(options_.l2) < 1e60 * shortest, "l2 is too large for atoms as short as D's");
  }

  LassoParameters parameters() const { return {options_.alpha, options_.l2, options_.positive}; }

 private:
  template <class T>
  void follow_path(const Tile<T>& tile, Scratch& scratch, Solutions& solutions, Job& job) const {
    dispatch([&](auto level) {
      LassoKernels<decltype(level), T>::solve(tile, parameters(), scratch, solutions, job);
    });
  }

  Options options_;
};

}  // namespace fewatoms::detail
