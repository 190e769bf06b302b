// Orthogonal matching pursuit as a coder. pursuit.simd.cpp has the algorithm.
#pragma once

#include <algorithm>

#include "coding/method.hpp"
#include "coding/omp/kernels.hpp"
#include "io/optional_state.hpp"
#include "runtime/check.hpp"
#include "simd/level.hpp"

namespace fewatoms::detail {

class Omp final : public Method {
 public:
  using Options = OmpOptions;
  static constexpr const char* kName = "omp";

  explicit Omp(const Options& options) : options_(options) {
    if (options.n_nonzero)
      require(*options.n_nonzero >= 1, "n_nonzero must be at least 1, got ", *options.n_nonzero);
    if (options.max_squared_error) require_amount(*options.max_squared_error, "max_squared_error");
  }

  static Options read(const State& state) {
    const std::string& select = state.text("select");
    require(select == "residual" || select == "correlation",
            "select must be one of 'correlation', 'residual', got '", select, "'");
    return {optional_of<std::int64_t>(state, "n_nonzero"), optional_of<double>(state, "max_squared_error"),
            state.scalar<bool>("positive"),
            select == "residual" ? Selection::kResidual : Selection::kCorrelation};
  }

  State state() const override {
    State state;
    state.texts["select"] = by_residual() ? "residual" : "correlation";
    put_optional<std::int64_t>(state, "n_nonzero", options_.n_nonzero);
    put_optional<double>(state, "max_squared_error", options_.max_squared_error);
    state.put_scalar("positive", options_.positive);
    return state;
  }

  bool positive() const override { return options_.positive; }
  Index max_nonzero(Index n_atoms, Index n_features) const override {
    const Index otherwise = has_error_target() ? n_features : std::max<Index>(1, n_features / 10);
    return std::min({options_.n_nonzero.value_or(otherwise), n_atoms, n_features});
  }
  bool has_error_target() const override { return options_.max_squared_error.has_value(); }
  double penalty(double /*coefficient*/, double /*weight*/, const Limits& /*own*/) const override {
    return 0;
  }
  Shrinkage shrinkage() const override { return {0, 1, positive()}; }
  double curvature() const override { return 0; }

  void solve(const Tile<float>& tile, Scratch& scratch, Solutions& solutions, Job& job) const override {
    pursue(tile, scratch, solutions, job);
  }
  void solve(const Tile<double>& tile, Scratch& scratch, Solutions& solutions, Job& job) const override {
    pursue(tile, scratch, solutions, job);
  }

  double passes(Index n_atoms, Index n_features) const override {
    const auto limit = static_cast<double>(max_nonzero(n_atoms, n_features));
    return has_error_target() ? std::min(limit, kTypicalPasses) : limit;
  }

  // The screen has more to do per step than the table of projections, and less to read.
  bool screening_pays(Index n_atoms, Index n_features, Index bytes) const override {
    // Its bounds on distances cannot follow atoms that leave, and grow loose as the support fills the space.
    if (by_residual() && (positive() || 3 * max_nonzero(n_atoms, n_features) > n_features)) return false;
    // Measured: float64 gains once the table leaves the first-level cache, float32 once it crowds the second.
    const double table_bytes = passes(n_atoms, n_features) * static_cast<double>(n_atoms * bytes);
    return table_bytes > (bytes == 8 ? 30e3 : 200e3) * (by_residual() ? 1.4 : 1);
  }

 private:
  bool by_residual() const { return options_.select == Selection::kResidual; }

  template <class T>
  void pursue(const Tile<T>& tile, Scratch& scratch, Solutions& solutions, Job& job) const {
    const OmpParameters parameters{max_nonzero(tile.atoms.count, tile.atoms.n_features),
                                   options_.max_squared_error.value_or(-1), positive(), by_residual()};
    dispatch([&](auto level) {
      OmpKernels<decltype(level), T>::solve(tile, parameters, scratch, solutions, job);
    });
  }

  Options options_;
};

}  // namespace fewatoms::detail
