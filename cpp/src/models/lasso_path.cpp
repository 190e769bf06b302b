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
    const KnotListener listener{this, [](void* context, double alpha, const Solutions& code) {
                                  auto& self = *static_cast<PathBuilder*>(context);
                                  self.offer(alpha,
                                             self.dense(code.atoms.data(), code.values.data(), code.used));
                                }};
    dispatch([&](auto level) { LassoPathKernels<decltype(level)>::trace(tile_, rule_, listener, job_); });
    if (path_.alphas.empty() || path_.alphas.back() > rule_.alpha) offer(rule_.alpha, solve_at(rule_.alpha));
    return std::move(path_);
  }

 private:
  using Code = std::vector<double>;

  // In units of eps · (‖x‖ + Σ|yᵢ|‖dᵢ‖). Halving finds a missed knot only approximately, so lines get more
  // room.
  static constexpr double kKnotAllowance = 4 * kRoundingAllowance;
  static constexpr double kLineAllowance = 1e6;
  static constexpr int kMaxHalvings = 40;

  void offer(double alpha, Code code) {
    if (!path_.alphas.empty() && !(alpha < path_.alphas.back())) return;  // Tied atoms enter at one knot.
    if (!(violation(alpha, code) <= kKnotAllowance)) code = solve_at(alpha);
    extend(alpha, code, 0);
  }

  // Adds the knot, after any that LARS missed on the way there.
  void extend(double alpha, const Code& code, int halvings) {  // NOLINT(misc-no-recursion)
    if (!path_.alphas.empty() && halvings < kMaxHalvings) {
      const double middle = alpha + (path_.alphas.back() - alpha) / 2;
      Code between(code.size());
      for (std::size_t j = 0; j < code.size(); ++j) between[j] = (last_[j] + code[j]) / 2;
      if (middle > alpha && middle < path_.alphas.back() && !(violation(middle, between) <= kLineAllowance)) {
        extend(middle, solve_at(middle), halvings + 1);
        extend(alpha, code, halvings + 1);
        return;
      }
    }
    store(alpha, code);
  }

  void store(double alpha, const Code& code) {
    SparseCodes<double>& codes = path_.codes;
    Index size = codes.atoms.size();
    const Index total =
        size + std::count_if(code.begin(), code.end(), [](double value) { return value != 0; });
    codes.atoms.resize(total);
    codes.values.resize(total);
    for (std::int32_t j = 0; j < codes.n_atoms; ++j) {
      if (code[j] == 0) continue;
      codes.atoms[size] = j;
      codes.values[size++] = code[j];
    }
    codes.starts.resize(codes.starts.size() + 1);
    codes.starts[codes.rows()] = size;
    path_.alphas.push_back(alpha);
    last_ = code;
  }

  LassoRule rule_at(double alpha) const { return {alpha, rule_.l2, rule_.positive}; }

  double violation(double alpha, const Code& code) const {
    return dispatch([&](auto level) {
      return LassoPathKernels<decltype(level)>::violation(tile_, rule_at(alpha), code.data());
    });
  }

  Code solve_at(double alpha) {
    SparseCodes<double> row;
    coder_.append(dictionary_, rule_at(alpha), x_, known_, 0, 1, row, job_);
    ++path_.codes.n_repaired;
    return dense(row.atoms.data(), row.values.data(), row.atoms.size());
  }

  Code dense(const std::int32_t* atoms, const double* values, Index count) const {
    Code code(path_.codes.n_atoms);
    for (Index p = 0; p < count; ++p) code[atoms[p]] = values[p];
    return code;
  }

  const Samples& x_;
  const Known& known_;
  Job& job_;
  LassoRule rule_;
  PreparedDictionary<double> dictionary_;
  TileLoader<double> loader_;
  const Tile<double>& tile_;
  TileCoder<double> coder_;
  LassoPath path_;
  Code last_;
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
