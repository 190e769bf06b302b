// The lasso path: the knots that LARS visits, each checked, and so is the line between them.
#include <algorithm>
#include <vector>

#include "fewatoms/coding.hpp"
#include "models/tile_coder.hpp"
#include "runtime/check.hpp"
#include "runtime/level.hpp"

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
      : x_(x),
        known_(known),
        job_(job),
        rule_(std::get<LassoRule>(rule_for(options, D.rows, D.cols))),
        dictionary_(D),
        tile_(loader_.load(dictionary_, x, "x", known, 0, 1)) {
    path_.codes.n_atoms = D.rows;
  }

  LassoPath build() {
    const KnotListener listener{
        this, [](void* self, const Knot& knot) { static_cast<PathBuilder*>(self)->offer(knot); }};
    dispatch([&](auto level) { LassoPathKernels<decltype(level)>::trace(tile_, rule_, listener, job_); });
    if (batch_.empty() || batch_.back().alpha > rule_.alpha) batch_.push_back(solve_at(rule_.alpha));
    flush();
    return std::move(path_);
  }

 private:
  // In units of eps · (‖x‖ + Σ|yᵢ|‖dᵢ‖). Halving finds a missed knot only approximately, so lines get more
  // room.
  static constexpr double kKnotAllowance = 6 * kRoundingAllowance;
  static constexpr double kLineAllowance = 1e6;
  static constexpr int kMaxHalvings = 40;

  void offer(const Knot& knot) {
    if (!batch_.empty() && !(knot.alpha < batch_.back().alpha)) return;  // Tied atoms enter at one knot.
    batch_.push_back(
        {knot.alpha, {knot.atoms, knot.atoms + knot.count}, {knot.values, knot.values + knot.count}});
    if (batch_.size() == kTileSignals) flush();
    // Each step without a Gram matrix costs a row of it, at about a quarter of a matrix product's speed.
    constexpr Index kMaxGramAtoms = 8192;
    const Index n_atoms = tile_.atoms.count;
    if (++steps_ == n_atoms / 32 + 1 && n_atoms <= kMaxGramAtoms && !known_) {
      dictionary_.add_gram(/*coarse=*/false, job_);
      tile_.atoms.gram = dictionary_.atoms().gram;
    }
  }

  // Checks and stores the batch. Its last knot stays behind, as the start of the next line.
  void flush() {
    std::vector<Knot> knots;
    knots.reserve(batch_.size());
    for (const Point& point : batch_) knots.push_back(point.view());
    check(knots);
    bool replaced = false;
    for (std::size_t i = path_.alphas.empty() ? 0 : 1; i < batch_.size(); ++i) {
      const bool after_replaced = std::exchange(replaced, !(knots[i].violation <= kKnotAllowance));
      if (replaced) batch_[i] = solve_at(batch_[i].alpha);
      if (i > 0 && (replaced || after_replaced || !(knots[i].violation_halfway <= kLineAllowance))) {
        bridge(batch_[i - 1], batch_[i], 0);
      }
      store(batch_[i]);
    }
    batch_.erase(batch_.begin(), batch_.end() - 1);
  }

  // Stores any knots that LARS missed between these two.
  void bridge(const Point& from, const Point& to, int halvings) {  // NOLINT(misc-no-recursion)
    const double middle = from.alpha / 2 + to.alpha / 2;
    if (halvings == kMaxHalvings || middle >= from.alpha || middle <= to.alpha) return;
    std::vector<Knot> ends{from.view(), to.view()};
    check(ends);
    if (ends[1].violation_halfway <= kLineAllowance) return;
    const Point between = solve_at(middle);
    bridge(from, between, halvings + 1);
    store(between);
    bridge(between, to, halvings + 1);
  }

  void check(std::vector<Knot>& knots) {
    dispatch([&](auto level) {
      LassoPathKernels<decltype(level)>::check(tile_, rule_, knots.data(), static_cast<Index>(knots.size()),
                                               job_);
    });
  }

  void store(const Point& point) {
    append_row(point.atoms.data(), point.values.data(), static_cast<Index>(point.atoms.size()), 0,
               path_.codes);
    path_.alphas.push_back(point.alpha);
  }

  Point solve_at(double alpha) {
    SparseCodes<double> row;
    coder_.append(dictionary_, LassoRule{alpha, rule_.l2, rule_.positive}, x_, known_, 0, 1, row, job_);
    ++path_.codes.n_repaired;
    return {alpha, {row.atoms.begin(), row.atoms.end()}, {row.values.begin(), row.values.end()}};
  }

  const Samples& x_;
  const Known& known_;
  Job& job_;
  LassoRule rule_;
  PreparedDictionary<double> dictionary_;
  TileLoader<double> loader_;
  Tile<double>& tile_;
  TileCoder<double> coder_;
  Index steps_ = 0;
  std::vector<Point> batch_;
  LassoPath path_;
};

}  // namespace
}  // namespace detail

LassoPath lasso_path(const Samples& x, const Samples& D, const LassoOptions& options, const Known& known,
                     const Execution& execution) {
  detail::Job job(execution);
  detail::require_dictionary(D);
  detail::require(x.rows == 1, "x must be a single signal, got ", x.rows, " rows");
  detail::require_signals(x, "x", known, D.cols);
  return detail::PathBuilder(x, D, options, known, job).build();
}

}  // namespace fewatoms
