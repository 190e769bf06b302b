// The exact lasso path, a stretch at a time.
//
// LARS follows a stretch with a shortlist of atoms, and one matrix product then checks its knots against all
// atoms. From the last knot that holds, the next stretch starts with a new shortlist. Where that makes no
// headway the shortlist grows, until it holds every atom and failing knots are passed on for repair.
#include "coding/lasso/path.hpp"

#include "coding/correlator.simd.hpp"
#include "coding/lasso/gram_rows.simd.hpp"
#include "coding/lasso/lars_round.simd.hpp"
#include "coding/lasso/path_check.simd.hpp"

namespace fewatoms::detail {
namespace {

// Measured: nearly nine in ten of the knots traced with such a list hold.
constexpr Index kStretch = 12;  // Knots.
constexpr Index kFirstSlots = 32;
constexpr Index kSlotStep = 2 * padded<double>(1);

class PathTracer {
 public:
  PathTracer(const LassoProblem<double>& problem, const LassoParameters& parameters, KnotListener listener,
             Job& job)
      : problem_(problem),
        parameters_(parameters),
        listener_(listener),
        job_(job),
        width_(problem.atoms().padded_count),
        stride_(odd_stride<double>(width_)),
        gram_(problem, job),
        check_(problem) {
    for (Buffer<double>* table : {&codes_, &signs_, &correlations_}) table->reserve((kStretch + 2) * stride_);
    for (Buffer<double>* vector : {&delays_, &values_}) vector->reserve(width_);
    atoms_.reserve(width_);
  }

  void run() {
    use_slots(kFirstSlots);
    std::memcpy(point(0).correlations, gram_.initial(), width_ * sizeof(double));
    keep_code(0);
    lambdas_[0] = problem_.alpha();
    for (Index j = 0; j < width_; ++j) {
      const double size = problem_.positive() ? correlations_[j] : absolute(correlations_[j]);
      lambdas_[0] = maximum(lambdas_[0], size * problem_.signal().relative_lengths[j]);
    }
    estimate_delays(0, 0);
    open_round();
    for (Index steps = 0, stalls = 0; steps < kStepsPerAtom * (width_ + round_.size());) {
      Index count = 0;
      bool going = true;
      while (going && count < kStretch) {
        going = round_.step([](bool /*is_entry*/) { return false; });
        keep_code(++count);
        job_.checkpoint();
      }
      steps += count;
      gram_.correlate({point(1).code, count, width_, stride_},
                      {point(1).correlations, count, width_, stride_});
      const Index good = report(count);
      if (good == count && !going) return;
      if (is_complete()) continue;

      stalls = lambdas_[good] < lambdas_[0] ? 0 : stalls + 1;
      estimate_delays(good, minimum(good + 1, count));
      copy_point(good, 0);
      if (stalls > 1) use_slots(2 * round_.slots());
      if ((good < count || stalls > 1) && !round_.return_to(point(0).code, signs_.data())) return;
      open_round();
    }
  }

 private:
  // Point 0 starts the stretch, and the last knot reported is kept after the stretch's own.
  static constexpr Index kReported = kStretch + 1;

  PathPoint point(Index i) { return {lambdas_[i], &codes_[i * stride_], &correlations_[i * stride_]}; }

  void copy_point(Index from, Index to) {
    if (from == to) return;
    lambdas_[to] = lambdas_[from];
    for (Buffer<double>* table : {&codes_, &signs_, &correlations_}) {
      std::memcpy(table->data() + to * stride_, table->data() + from * stride_, width_ * sizeof(double));
    }
  }

  bool is_complete() const { return round_.slots() >= problem_.atoms().count; }

  void use_slots(Index slots) {
    round_.problem().set(problem_.tile(), 0, parameters_);
    round_.clear(minimum(slots, round_up(problem_.atoms().count, kSlotStep)));
  }

  // Makes LARS's present state point i, apart from its correlations.
  void keep_code(Index i) {
    double* code = &codes_[i * stride_];
    double* signs = &signs_[i * stride_];
    for (double* row : {code, signs}) std::memset(row, 0, width_ * sizeof(double));
    lambdas_[i] = round_.lambda();
    for (Index p = 0; p < round_.size(); ++p) {
      const std::int32_t atom = round_.support()[p];
      code[atom] = round_.code()[p];
      signs[atom] = round_.signs()[p];
      gram_.request(atom);
    }
  }

  // Reports the stretch's knots up to the first that a better shortlist might correct, and returns their
  // number.
  Index report(Index count) {
    Index before = kReported;
    Index good = 0;
    for (; good < count; ++good) {
      const PathPoint knot = point(good + 1);
      const bool optimal = check_.is_optimal(knot);
      if (!optimal && !is_complete()) break;
      const double alpha = knot.lambda <= problem_.alpha()
                               ? parameters_.alpha
                               : knot.lambda * problem_.signal().scale * problem_.atoms().longest;
      if (any_reported_ && !(alpha < reported_alpha_)) continue;  // Tied atoms enter at one knot.
      const bool halfway = !any_reported_ || check_.is_optimal_halfway(point(before), knot);
      listener_.knot(listener_.context, in_given_units(alpha, knot.code), {optimal, halfway});
      any_reported_ = true;
      reported_alpha_ = alpha;
      before = good + 1;
    }
    copy_point(before, kReported);
    return good;
  }

  Knot in_given_units(double alpha, const double* code) {
    Index count = 0;
    for (Index first = 0; first < width_; first += kAtomPadding) {
      std::uint64_t bits = 0;
      unroll<kAtomPadding / kLanes<double>>([&](auto v) {
        bits |= std::uint64_t{lane_bits(load(code + first + v * kLanes<double>) != 0)}
                << (v * kLanes<double>);
      });
      for (; bits != 0; bits &= bits - 1, ++count) {
        const auto atom = static_cast<std::int32_t>(first + __builtin_ctzll(bits));
        atoms_[count] = atom;
        values_[count] = code[atom] * problem_.signal().scale * problem_.inverse_length(atom);
      }
    }
    return {alpha, count, atoms_.data(), values_.data()};
  }

  // Estimates how far lambda must fall from point `start` for each inactive atom to enter, from the segment
  // that ends at point `end`.
  void estimate_delays(Index start, Index end) {
    // Later events change the slopes, so an atom that stands still or retreats may yet come soon.
    constexpr double kLeastSpeed = 0.3;
    const PathPoint now = point(start);
    const PathPoint from = point(maximum<Index>(end - 1, 0));
    const PathPoint to = point(end);
    const double fall = from.lambda - to.lambda;
    const double per_fall = fall > problem_.tolerance(0) ? 1 / fall : 0;
    for (Index j = 0; j < width_; j += kLanes<double>) {
      const Vec<double> lengths = load(problem_.signal().relative_lengths + j);
      const Vec<double> levels = load(now.correlations + j) * lengths;
      const Vec<double> slopes =
          (load(to.correlations + j) - load(from.correlations + j)) * lengths * per_fall;
      const auto delay = [&](double side) {
        return (now.lambda - side * levels) / (maximum(1 + side * slopes, Vec<double>{}) + kLeastSpeed);
      };
      const auto may_enter = (lengths > 0) & (load(&signs_[start * stride_ + j]) == 0);
      store(&delays_[j], may_enter ? (problem_.positive() ? delay(1) : minimum(delay(1), delay(-1)))
                                   : broadcast(kInfinity<double>));
    }
  }

  // A delay that nearly as many atoms stay below as there are slots, and no more.
  double delay_to_beat() const {
    constexpr int kHalvings = 20;
    if (is_complete()) return kInfinity<double>;
    double low = 0;
    double high = lambdas_[0];
    for (int i = 0; i < kHalvings; ++i) {
      const double middle = (low + high) / 2;
      Vec<std::int64_t> below = {};
      for (Index j = 0; j < width_; j += kLanes<double>) below -= load(&delays_[j]) < middle;
      const Index spare = round_.slots() - lane_sum(below);
      (spare < 0 ? high : low) = middle;
      if (spare >= 0 && spare < 3) break;
    }
    return low;
  }

  void open_round() {
    std::int32_t* shortlist = round_.shortlist();
    const Index slots = round_.slots();
    const double threshold = delay_to_beat();
    Index filled = 0;
    for (std::int32_t atom = 0; atom < width_ && filled < slots; ++atom) {
      shortlist[filled] = atom;
      filled += delays_[atom] < threshold;
    }
    for (; filled < slots; ++filled) shortlist[filled] = kNoAtom;

    const PathPoint start = point(0);
    for (Index i = 0; i < round_.size(); ++i) {
      const std::int32_t atom = round_.support()[i];
      round_.imbalances()[i] = problem_.imbalance(atom, start.correlations[atom], round_.code()[i],
                                                  round_.signs()[i], problem_.alpha());
    }
    // Without this much slack, the errors of the end point would show as a burst of knots just before it.
    const double slack = 1e4 * problem_.tolerance(0);
    round_.open(start.correlations, start.lambda, problem_.alpha(), {slack / 2, slack},
                [&](Index atom, double* products) {
                  const double* row = gram_.row(atom);
                  for (Index s = 0; s < slots; ++s) products[s] = row[shortlist[s]];
                });
  }

  const LassoProblem<double>& problem_;
  const LassoParameters& parameters_;
  KnotListener listener_;
  Job& job_;
  Index width_;
  Index stride_;
  GramRows<double> gram_;
  PathCheck check_;
  LarsRound<double> round_;

  // A row per point.
  double lambdas_[kStretch + 2] = {};
  Buffer<double> codes_;
  Buffer<double> signs_;
  Buffer<double> correlations_;

  Buffer<double> delays_;

  bool any_reported_ = false;
  double reported_alpha_ = 0;
  Buffer<std::int32_t> atoms_;
  Buffer<double> values_;
};

}  // namespace

template <class Level>
void LassoPathKernels<Level>::trace(const Tile<double>& tile, const LassoParameters& parameters,
                                    KnotListener listener, Job& job) {
  LassoProblem<double> problem;
  problem.set(tile, 0, parameters);
  PathTracer(problem, parameters, listener, job).run();
}

template <class Level>
bool LassoPathKernels<Level>::is_optimal_halfway(const Tile<double>& tile, const LassoParameters& parameters,
                                                 const Knot& from, const Knot& to, Job& job) {
  const Index width = tile.atoms.padded_count;
  LassoProblem<double> problem;
  Buffer<double> codes(2 * width);
  Buffer<double> values(width);
  Correlator<double> correlator;
  correlator.clear(tile.atoms);
  PathPoint ends[2];
  for (Index end = 0; end < 2; ++end) {
    const Knot& knot = end == 0 ? from : to;
    problem.set(tile, 0, {knot.alpha, parameters.l2, parameters.positive});
    ends[end] = {problem.alpha(), &codes[end * width]};
    for (Index p = 0; p < knot.count; ++p) {
      values[p] = knot.values[p] / (problem.inverse_length(knot.atoms[p]) * problem.signal().scale);
      ends[end].code[knot.atoms[p]] = values[p];
    }
    problem.residual(knot.atoms, values.data(), knot.count, correlator.add());
  }
  correlator.run(job);
  for (Index end = 0; end < 2; ++end)
    problem.finish_correlations(ends[end].correlations = correlator.products(end));
  return PathCheck(problem).is_optimal_halfway(ends[0], ends[1]);
}

template struct LassoPathKernels<ThisLevel>;

}  // namespace fewatoms::detail
