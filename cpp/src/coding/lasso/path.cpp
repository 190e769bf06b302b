// The lasso path: the knots that LARS visits, with a repair for each knot or line that fails its check.
#include <vector>

#include "coding/lasso/lasso.hpp"
#include "coding/lasso/path.hpp"
#include "coding/tile_coder.hpp"
#include "fewatoms/coding.hpp"
#include "runtime/check.hpp"
#include "simd/level.hpp"

namespace fewatoms {
namespace detail {
namespace {

// A knot that owns its code.
struct Point {
  double alpha = 0;
  std::vector<std::int32_t> atoms;
  std::vector<double> values;

  Knot view() const { return {alpha, static_cast<Index>(atoms.size()), atoms.data(), values.data()}; }
};

class PathBuilder {
 public:
  PathBuilder(const Samples& x, const Samples& D, const LassoOptions& options, const Known& known, Job& job)
      : signals_{x, known, each_, "x"},
        job_(job),
        parameters_(Lasso(options).parameters()),
        dictionary_(D, /*borrowed=*/true),
        tile_(loader_.load(dictionary_, signals_, 0, 1)) {
    path_.codes.n_atoms = D.rows;
  }

  LassoPath build() {
    const KnotListener listener{this, [](void* self, const Knot& knot, KnotVerdict verdict) {
                                  static_cast<PathBuilder*>(self)->add(knot, verdict);
                                }};
    dispatch(
        [&](auto level) { LassoPathKernels<decltype(level)>::trace(tile_, parameters_, listener, job_); });
    if (path_.alphas.empty() || path_.alphas.back() > parameters_.alpha)
      add(Knot{parameters_.alpha}, KnotVerdict{});
    return std::move(path_);
  }

 private:
  static constexpr int kMaxHalvings = 40;

  void add(Knot knot, KnotVerdict verdict) {
    const bool after_replaced = std::exchange(replaced_, !verdict.at_knot);
    Point replacement;
    if (replaced_) knot = (replacement = solve_at(knot.alpha)).view();
    if (!path_.alphas.empty() && (replaced_ || after_replaced || !verdict.halfway)) bridge(knot, 0);
    store(knot);
  }

  // Stores any knots that LARS missed between the last one and `to`.
  void bridge(const Knot& to, int halvings) {  // NOLINT(misc-no-recursion)
    const Knot from = last();
    const double middle = from.alpha / 2 + to.alpha / 2;
    if (halvings == kMaxHalvings || middle >= from.alpha || middle <= to.alpha) return;
    if (dispatch([&](auto level) {
          return LassoPathKernels<decltype(level)>::is_optimal_halfway(tile_, parameters_, from, to, job_);
        }))
      return;
    const Point between = solve_at(middle);
    bridge(between.view(), halvings + 1);
    store(between.view());
    bridge(to, halvings + 1);
  }

  Knot last() const {
    const SparseCodes<double>& codes = path_.codes;
    const Index first = codes.starts[codes.rows() - 1];
    return {path_.alphas.back(), codes.atoms.size() - first, codes.atoms.data() + first,
            codes.values.data() + first};
  }

  void store(const Knot& knot) {
    append_row(knot.atoms, knot.values, knot.count, 0, path_.codes);
    path_.alphas.push_back(knot.alpha);
  }

  Point solve_at(double alpha) {
    SparseCodes<double> row;
    coder_.append(dictionary_, nullptr, Lasso({alpha, parameters_.l2, parameters_.positive}), signals_, 0, 1,
                  row, job_);
    ++path_.codes.n_repaired;
    return {alpha, {row.atoms.begin(), row.atoms.end()}, {row.values.begin(), row.values.end()}};
  }

  PerSignal each_;
  Signals signals_;
  Job& job_;
  LassoParameters parameters_;
  PreparedDictionary<double> dictionary_;
  TileLoader<double> loader_;
  const Tile<double>& tile_;
  TileCoder<double> coder_;
  bool replaced_ = false;  // The last knot is not the one that LARS found.
  LassoPath path_;
};

}  // namespace
}  // namespace detail

LassoPath lasso_path(const Samples& x, const Samples& D, const LassoOptions& options, const Known& known,
                     const Execution& execution) {
  detail::Job job(execution);
  detail::require_dictionary(D);
  detail::require(!options.max_squared_error && !options.max_l1 && !options.n_nonzero,
                  "the path ends at alpha, and takes no other limit");
  detail::require(x.rows == 1, "x must be a single signal, got ", x.rows, " rows");
  detail::require_signals(x, "x", known, D.cols);
  return detail::PathBuilder(x, D, options, known, job).build();
}

}  // namespace fewatoms
