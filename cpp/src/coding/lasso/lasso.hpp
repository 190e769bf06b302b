// The lasso as a coder. lars.simd.hpp has the algorithm.
#pragma once

#include <algorithm>
#include <cmath>

#include "coding/lasso/kernels.hpp"
#include "coding/method.hpp"
#include "io/optional_state.hpp"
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
    if (options.max_squared_error) require_amount(*options.max_squared_error, "max_squared_error");
    if (options.max_l1) require_amount(*options.max_l1, "max_l1");
    require(!options.max_squared_error || !options.max_l1, "give max_squared_error or max_l1, not both");
    require(options.n_nonzero.value_or(1) >= 1, "n_nonzero must be at least 1, got ",
            options.n_nonzero.value_or(1));
    if (is_bounded()) options_.alpha = 0;
  }

  static Options read(const State& state) {
    Options options{0,
                    state.scalar<double>("l2"),
                    state.scalar<bool>("positive"),
                    optional_of<double>(state, "max_squared_error"),
                    optional_of<double>(state, "max_l1"),
                    optional_of<std::int64_t>(state, "n_nonzero")};
    const bool bounded = options.max_squared_error || options.max_l1;
    require(!bounded || !state.has("alpha"),
            "max_squared_error and max_l1 take the place of alpha: give only one");
    options.alpha = optional_of<double>(state, "alpha").value_or(options.n_nonzero ? 0 : Options{}.alpha);
    return options;
  }

  State state() const override {
    State state;
    if (!is_bounded()) state.put_scalar("alpha", options_.alpha);
    state.put_scalar("l2", options_.l2);
    state.put_scalar("positive", options_.positive);
    put_optional<double>(state, "max_squared_error", options_.max_squared_error);
    put_optional<double>(state, "max_l1", options_.max_l1);
    put_optional<std::int64_t>(state, "n_nonzero", options_.n_nonzero);
    return state;
  }

  bool positive() const override { return options_.positive; }
  Index max_nonzero(Index n_atoms, Index /*n_features*/) const override {
    return std::min(n_atoms, options_.n_nonzero.value_or(n_atoms));
  }
  bool has_error_target() const override { return options_.max_squared_error.has_value(); }
  double penalty(double coefficient, double weight, const Limits& own) const override {
    return std::abs(coefficient) *
           (own_or(own.alpha, options_.alpha) * weight + options_.l2 / 2 * std::abs(coefficient));
  }
  bool takes_weights() const override { return true; }
  Shrinkage shrinkage() const override { return {options_.alpha, 1 / (1 + options_.l2), positive()}; }
  double curvature() const override {
    require(!is_bounded() && !options_.n_nonzero,
            "the gradient through a lasso's codes needs a fixed alpha, and no other limit");
    return options_.l2;
  }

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

  // Up to this size, it costs no more than widening the atoms does.
  bool repairs_with_gram(Index n_atoms) const override { return n_atoms <= 512; }

  LassoParameters parameters() const {
    return {options_.alpha,
            options_.l2,
            options_.positive,
            options_.max_squared_error.value_or(-1),
            options_.max_l1.value_or(-1),
            options_.n_nonzero.value_or(-1)};
  }

 private:
  bool is_bounded() const { return options_.max_squared_error || options_.max_l1; }

  template <class T>
  void follow_path(const Tile<T>& tile, Scratch& scratch, Solutions& solutions, Job& job) const {
    for (Index row = 0; options_.n_nonzero && row < tile.size; ++row) {
      const Signal<T>& signal = tile.signals[row];
      require(signal.n_free <= own_or(signal.limits.n_nonzero, *options_.n_nonzero), "weights free ",
              signal.n_free, " atoms, which is more than n_nonzero allows");
    }
    dispatch([&](auto level) {
      if (fits_in_lanes(tile) && !is_bounded() && !options_.n_nonzero)
        LassoLaneKernels<decltype(level), T>::solve(tile, parameters(), solutions);
      if (std::count(solutions.count, solutions.count + tile.size, Solutions::kUnsolved) > 0)
        LassoKernels<decltype(level), T>::solve(tile, parameters(), scratch, solutions, job);
    });
  }

  Options options_;
};

}  // namespace fewatoms::detail
