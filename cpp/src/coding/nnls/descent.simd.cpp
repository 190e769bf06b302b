// Least squares on the simplex, by an active-set descent among the lifted atoms (lift.hpp): Wolfe's method
// for the nearest point of a polytope.
//
// A signal's own inner products differ from the shared Gram matrix by terms of low rank, so a step costs what
// it would without the constraint. Each starts from fresh correlations, and the solve ends when those meet
// the optimality conditions.
#include "coding/correlator.simd.hpp"
#include "coding/nnls/kernels.hpp"
#include "coding/nnls/lift.hpp"
#include "coding/problem.simd.hpp"
#include "linalg/inverse_cholesky.simd.hpp"

namespace fewatoms::detail {
namespace {

class Descent {
 public:
  void solve(const Tile<double>& tile, Solutions& solutions, Job& job) {
    width_ = padded<double>(tile.atoms.count);
    for (Buffer<double>* vector :
         {&given_lengths_, &shrinks_, &lengths_, &overlaps_, &zeros_, &gradient_, &code_, &end_, &work_})
      vector->grow(width_ + kAtomPadding);
    support_.grow(width_ + kAtomPadding);
    for (Index j = 0; j < width_; ++j)
      given_lengths_[j] =
          j < tile.atoms.count ? length_from(tile.atoms.inverse_lengths[j]) : kInfinity<double>;
    correlator_.clear(tile.atoms);
    correlator_.run(tile.values, job);
    for (Index row = 0; row < tile.size; ++row) {
      problem_.set(tile, row);
      factor_.reset(0);
      if (start(correlator_.products(row)) && descend(job)) record(solutions);
    }
  }

 private:
  // An atom is dependent on the active ones unless its squared pivot is this many times its rounding error.
  static constexpr double kPivotMargin = 16;
  static constexpr Index kMaxIdleSteps = 4;
  static constexpr Index kStep = kLanes<double>;

  Index size() const { return factor_.size(); }
  LiftedAtom<double> atom(Index j) const { return {shrinks_[j], lengths_[j], overlaps_[j]}; }

  // Lifts the atoms, and lets the nearest enter. Returns false if the signal may use none.
  bool start(const double* correlations) {
    const Signal<double>& signal = problem_.signal();
    std::memcpy(lengths_.data(), given_lengths_.data(), width_ * sizeof(double));
    for (Index i = 0; i < signal.n_excluded; ++i) lengths_[signal.excluded[i]] = kInfinity<double>;
    Vec<double> shortest = broadcast(kInfinity<double>);
    for (Index j = 0; j < width_; j += kStep) shortest = minimum(shortest, load(&lengths_[j]));
    const double height = lift_height(problem_.atoms(), signal, -lane_max(-shortest));
    const double scale = signal.scale / height;
    lifted_square_ = signal.norm * scale * signal.norm * scale + 1;
    BestLanes<double> nearest;
    for (Index j = 0; j < width_; j += kStep) {
      const Vec<double> lengths = load(&lengths_[j]) * (1 / height);
      const Vec<double> along = scale * load(correlations + j);
      const auto usable = lengths < kInfinity<double>;
      const auto atoms = LiftedAtom<Vec<double>>::of(lengths, along);
      store(&shrinks_[j], usable ? atoms.shrink : Vec<double>{});
      store(&lengths_[j], usable ? atoms.length : Vec<double>{});
      store(&overlaps_[j], usable ? atoms.overlap : Vec<double>{});
      nearest.offer(lengths * (2 * along - lengths), j);
    }
    const Best<double> first = nearest.best();
    if (!(first.value > -kInfinity<double>) || !(1 / height < kInfinity<double>)) return false;
    open_end();
    if (!enter(first.index, shrinks_[first.index])) return false;
    move_to_end();
    return true;
  }

  bool descend(Job& job) {
    const Index patience = 64 + 16 * minimum(problem_.atoms().count, problem_.atoms().n_features);
    for (Index step = 0, idle = 0; step < patience && idle < kMaxIdleSteps; ++step) {
      const Best<double> steepest = find_gradient();
      const double tolerance =
          kRoundingAllowance * problem_.tile().epsilon * (1 + absolute_sum(code_.data(), size()));
      bool balanced = true;
      bool may_enter = steepest.value > tolerance;
      for (Index i = 0; i < size(); ++i) {
        work_[i] = gradient_[support_[i]];
        balanced &= absolute(work_[i]) <= tolerance;
        may_enter &= support_[i] != steepest.index;
      }
      if (balanced && steepest.value <= tolerance) return tolerance < kInfinity<double>;
      open_end();
      double slope = steepest.value;
      // After an atom was turned away, even a drift within the tolerance may be what made it seem steep.
      if (!balanced || idle > 0) slope -= balance(steepest.index);
      idle = may_enter && slope > tolerance / 2 && enter(steepest.index, slope) ? 0 : idle + 1;
      move_to_end();
      if (size() * (width_ + size()) > (1 << 16)) job.checkpoint();
    }
    return false;
  }

  // The atoms' correlations with the residual, and the largest.
  Best<double> find_gradient() {
    double share = 0;  // Of the signal in the residual.
    double overlap = 0;
    for (Index i = 0; i < size(); ++i) {
      work_[i] = code_[i] * lengths_[support_[i]];
      share += code_[i] * shrinks_[support_[i]];
      overlap += code_[i] * overlaps_[support_[i]];
    }
    double* gradient = gradient_.data();
    subtract_rows(zeros_.data(), problem_.atoms().gram, support_.data(), work_.data(), size(), width_,
                  gradient);
    const double common = 1 + overlap - lifted_square_ * share;
    const double* shrinks = shrinks_.data();
    const double* lengths = lengths_.data();
    const double* overlaps = overlaps_.data();
    BestLanes<double> steepest;
    for (Index j = 0, width = width_; j < width; j += kStep) {
      const Vec<double> values =
          common * load(shrinks + j) + share * load(overlaps + j) + load(lengths + j) * load(gradient + j);
      store(gradient + j, values);
      steepest.offer(values, j);
    }
    return steepest.best();
  }

  double inner_product(Index a, Index b) const {
    return atom(a).dot(atom(b), problem_.atoms().gram(a, b), lifted_square_);
  }

  // The end is where the active atoms alone would fit best.
  void open_end() {
    std::memcpy(end_.data(), code_.data(), size() * sizeof(double));
    end_[size()] = 0;
  }

  // A Newton step for the active atoms' gradient, in work_. Returns what that takes from the atom's.
  double balance(Index candidate) {
    factor_.project(work_.data());
    factor_.subtract_projection();
    const double* change = factor_.spare();
    double taken = 0;
    for (Index i = 0; i < size(); ++i) {
      end_[i] -= change[i];
      taken -= change[i] * inner_product(candidate, support_[i]);
    }
    return taken;
  }

  // Returns false if the atom depends on the active ones.
  bool enter(Index candidate, double slope) {
    for (Index i = 0; i < size(); ++i) work_[i] = inner_product(candidate, support_[i]);
    const double squared_pivot = inner_product(candidate, candidate) - factor_.project(work_.data());
    factor_.subtract_projection();
    const double growth = 1 + dot(factor_.spare(), factor_.spare(), size());
    if (!(squared_pivot > kPivotMargin * kEpsilon<double> * growth)) return false;
    const double inverse_pivot = 1 / square_root(squared_pivot);
    support_[size()] = static_cast<std::int32_t>(candidate);
    code_[size()] = 0;
    factor_.append(inverse_pivot, slope * inverse_pivot, end_.data());
    return true;
  }

  // Each atom whose coefficient reaches zero on the way leaves, which moves the end.
  void move_to_end() {
    double* code = code_.data();
    double* end = end_.data();
    for (;;) {
      const Stop<double> stop = first_zero(
          size(), kInfinity<double>, 0.0, [&](Index i) { return code[i]; },
          [&](Index i) { return end[i] < 0 ? code[i] - end[i] : 0; });
      if (stop.leaving < 0) break;
      for (Index i = 0; i < size(); ++i) code[i] += stop.length * (end[i] - code[i]);
      const double beyond = end[stop.leaving];
      erase_entry(support_.data(), stop.leaving, size());
      for (double* values : {code, end}) erase_entry(values, stop.leaving, size());
      const double pull = beyond / factor_.remove(stop.leaving);
      add_scaled(end, -pull, factor_.spare(), size());
    }
    std::memcpy(code, end, size() * sizeof(double));
  }

  void record(Solutions& solutions) {
    double sum = 0;
    for (Index i = 0; i < size(); ++i) sum += (code_[i] *= shrinks_[support_[i]]);
    problem_.record_values(support_.data(), size(), solutions, [&](Index i) { return code_[i] / sum; });
  }

  Problem<double> problem_;
  Correlator<double> correlator_;
  InverseCholesky<double> factor_;
  Index width_ = 0;
  double lifted_square_ = 1;

  // Per atom.
  Buffer<double> given_lengths_;
  Buffer<double> shrinks_;
  Buffer<double> lengths_;
  Buffer<double> overlaps_;
  Buffer<double> zeros_;
  Buffer<double> gradient_;

  // Per active atom.
  Buffer<std::int32_t> support_;
  Buffer<double> code_;
  Buffer<double> end_;
  Buffer<double> work_;
};

}  // namespace

template <class Level>
void SimplexKernels<Level>::solve(const Tile<double>& tile, Scratch& scratch, Solutions& solutions,
                                  Job& job) {
  scratch.get<Descent>().solve(tile, solutions, job);
}

template struct SimplexKernels<ThisLevel>;

}  // namespace fewatoms::detail
