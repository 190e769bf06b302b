// Nonnegative least squares as a coder: the positive lasso without a penalty, or simplex.cpp.
#pragma once

#include "coding/lasso/lasso.hpp"

namespace fewatoms::detail {

void solve_on_simplex(const Tile<double>& tile, Solutions& solutions, Job& job);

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
    if (options_.sum_to_one) {
      // Mixtures have a large common part as a rule, which float32 would leave to the repair anyway.
      std::fill_n(solutions.count, tile.size, Solutions::kUnsolved);
    } else {
      lasso_.solve(tile, scratch, solutions, job);
    }
  }
  void solve(const Tile<double>& tile, Scratch& scratch, Solutions& solutions, Job& job) const override {
    options_.sum_to_one ? solve_on_simplex(tile, solutions, job)
                        : lasso_.solve(tile, scratch, solutions, job);
  }

  double passes(Index /*n_atoms*/, Index /*n_features*/) const override {
    return options_.sum_to_one ? 1 : kTypicalPasses;  // A Gram matrix would save the simplex nothing.
  }

 private:
  Options options_;
  Lasso lasso_{LassoOptions{0, 0, true}};
};

}  // namespace fewatoms::detail
