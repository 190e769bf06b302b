// OMP's correlations from the Gram matrix.
//
// A table holds every atom's projection on each orthonormal direction. A new atom's Cholesky row is then a
// column of the table, and one pass over the table gives the next direction, the new correlations and their
// maximum.
//
// That pass is bound by cache bandwidth and leaves the arithmetic units half idle. So it also starts the rows
// of the runners-up; when one of those is chosen later, only the directions added since remain to be
// subtracted. The operations on each entry and their order are the same either way, so guessing never changes
// a result.
#pragma once

#include <cstdlib>

#include "kernels/vector/omp_support.hpp"

namespace fewatoms::detail {
inline namespace FEWATOMS_LEVEL_NAMESPACE {

inline double tune2(const char* name, double fallback) {
  const char* v = std::getenv(name);
  return v ? std::atof(v) : fallback;
}
static const double kTuneG = tune2("TG", 1), kTuneB = tune2("TB", 24000), kTuneZ = tune2("TZ", 1);

template <class T>
class GramSpace {
 public:
  /// `initial` holds the signal's correlations with the atoms.
  void start(Problem<T>& problem, Support<T>& support, const OmpRule& rule, const T* initial) {
    problem_ = &problem;
    support_ = &support;
    initial_ = initial;
    by_residual_ = rule.by_residual;
    scorer_ = {Sides<T>(rule.positive), problem.tolerance(0)};
    n_atoms_ = problem.atoms().padded_count;
    panel_step_ = (rule.max_atoms | 1) * kPanel;
    table_.reserve(n_atoms_ / kPanel * panel_step_);
    correlations_.reserve(n_atoms_);
    distances_.reserve(n_atoms_);
    block_best_.reserve(n_atoms_ / kBlockVectors);
    guess_weights_.reserve(kMaxGuesses * rule.max_atoms);
    truncate(0);
  }

  /// Keeps the first `size` atoms of the support.
  void truncate(Index size) {
    support_->truncate(size);
    directions_ = size;
    n_guesses_ = 0;
    squared_error_ = problem_->signal().norm * problem_->signal().norm;
    for (Index i = 0; i < size; ++i) squared_error_ -= support_->component(i) * support_->component(i);
    by_residual_ ? rebuild<true>() : rebuild<false>();
  }

  Index best() {
    catch_up();
    const Index block = best_cell().index / kLanes<T>;
    BestLanes<T> best;
    unroll<kBlockVectors>(
        [&](auto v) { best.offer(score_at(block * kBlock + v * kLanes<T>), v * kLanes<T>); });
    return block * kBlock + best.best().index;
  }

  const T* correlations() const { return correlations_.data(); }

  Candidate<T> examine(Index atom) {
    catch_up();
    T* row = support_->next_row();
    const T* column = entry(0, atom);
    T squares[2] = {};
    const Index size = support_->size();
    for (Index i = 0; i < size; ++i) {
      row[i] = column[i * kPanel];
      squares[0] = std::exchange(squares[1], squares[0] + row[i] * row[i]);
    }
    return {correlations_[atom], 1 - (squares[0] + squares[1])};
  }

  /// Adds the atom just examined. Its pass waits until the correlations are needed, which the last atom's
  /// never are.
  void accept(Index atom, Candidate<T> candidate) {
    const T inverse_pivot = 1 / square_root(candidate.squared_pivot);
    const T component = candidate.correlation * inverse_pivot;
    support_->push(atom, inverse_pivot, component);
    squared_error_ -= component * component;
  }

  /// Only a last resort passes over an atom, and that never uses the Gram matrix.
  static constexpr bool kCanPassOver = false;

  /// By subtraction, so only good to about eps · (‖x‖ + Σ|yᵢ|)².
  T squared_error() const { return squared_error_; }

 private:
  // The table is stored in panels of a few vectors, so that a pass reads memory in order.
  static constexpr int kPanelVectors = 4;
  static constexpr int kBlockVectors = 2 * kPanelVectors;
  static constexpr Index kPanel = kPanelVectors * kLanes<T>;
  static constexpr Index kBlock = kBlockVectors * kLanes<T>;
  static constexpr int kMaxGuesses = 2;
  static constexpr Index kKeptGuesses = 16;

  // A row from which the first `directions` have been subtracted.
  struct Started {
    std::int32_t atom;
    Index directions;
    T* row;
  };

  T* entry(Index direction, Index atom) {
    const auto at = static_cast<std::size_t>(atom);
    return table_.data() + at / kPanel * panel_step_ + direction * kPanel + at % kPanel;
  }

  Vec<T> score_at(Index atom) const {
    const Vec<T> values = load(&correlations_[atom]);
    return by_residual_ ? scorer_.template score<true>(values, &distances_[atom])
                        : scorer_.template score<false>(values, nullptr);
  }

  // A cell is one lane of one block.
  Best<T> best_cell() const {
    BestLanes<T> best;
    for (Index cell = 0; cell < n_atoms_ / kBlockVectors; cell += kLanes<T>)
      best.offer(load(&block_best_[cell]), cell);
    return best.best();
  }

  template <bool ByResidual>
  void rebuild() {
    for (Index block = 0; block < n_atoms_; block += kBlock) {
      Vec<T> top = broadcast(-kInfinity<T>);
      for (Index j = block; j < block + kBlock; j += kLanes<T>) {
        Vec<T> values = load(initial_ + j);
        Vec<T> distances = broadcast(T{1});
        for (Index i = 0; i < directions_; ++i) {
          values -= support_->component(i) * load(entry(i, j));
          distances -= load(entry(i, j)) * load(entry(i, j));
        }
        store(&correlations_[j], values);
        if (ByResidual) store(&distances_[j], distances);
        top = maximum(top, scorer_.template score<ByResidual>(values, &distances_[j]));
      }
      store(&block_best_[block / kBlockVectors], top);
    }
  }

  const Started* find_guess(Index atom) const {
    for (Index g = 0; g < minimum(n_guesses_, kKeptGuesses); ++g) {
      if (guesses_[g].atom == atom) return &guesses_[g];
    }
    return nullptr;
  }

  void catch_up() {
    if (directions_ == support_->size()) return;
    by_residual_ ? add_direction<true>() : add_direction<false>();
    ++directions_;
  }

  template <bool ByResidual>
  void add_direction() {
    const std::int32_t atom = support_->atoms()[directions_];
    if (ByResidual) distances_[atom] = kInfinity<T>;
    const T* source = problem_->atoms().gram.row(atom);
    if (const Started* started = find_guess(atom))
      return pass<ByResidual, 0>(started->row, started->directions, nullptr);
    // Guessing pays once the table outgrows the first-level cache.
    const bool worthwhile = directions_ >= 4 && directions_ * n_atoms_ * Index{sizeof(T)} > kTuneB;
    Started* fresh[kMaxGuesses];
    switch (worthwhile ? choose_guesses(atom, fresh, static_cast<int>(kTuneG)) : 0) {
      case 0:
        return pass<ByResidual, 0>(source, 0, fresh);
      case 1:
        return pass<ByResidual, 1>(source, 0, fresh);
      default:
        return pass<ByResidual, 2>(source, 0, fresh);
    }
  }

  [[gnu::noinline]] int choose_guesses(Index chosen, Started** fresh, int wanted) {
    guess_rows_.reserve(kKeptGuesses * (n_atoms_ + kPanel));
    int found = 0;
    for (int tries = 0; tries < 6 && found < wanted; ++tries) {
      const Index cell = best_cell().index;
      const T score = std::exchange(block_best_[cell], -kInfinity<T>);
      const Index lane = cell % kLanes<T>;
      Index atom = -1;
      for (Index j = (cell - lane) * kBlockVectors, last = j + kBlock; j < last; j += kLanes<T>) {
        atom = score_at(j)[lane] >= score ? j + lane : atom;
      }
      if (atom < 0 || atom >= problem_->atoms().count || atom == chosen || find_guess(atom) != nullptr)
        continue;
      const Index place = n_guesses_++ % kKeptGuesses;
      guesses_[place] = {static_cast<std::int32_t>(atom), directions_,
                         &guess_rows_[place * (n_atoms_ + kPanel)]};
      const T* column = entry(0, atom);
      for (Index i = 0; i < directions_; ++i) guess_weights_[found * directions_ + i] = column[i * kPanel];
      fresh[found++] = &guesses_[place];
    }
    return found;
  }

  // Subtracts the directions from `first` on from `source`, which gives the new direction's row of the table.
  template <bool ByResidual, int Guesses>
  [[gnu::flatten, gnu::noinline]] void pass(const T* source, Index first, Started* const* fresh) {
    constexpr int kPanels = Guesses == 0 ? 2 : 1;  // Enough independent sums to hide their latency.
    constexpr int kVectors = kPanels * kPanelVectors;
    const Index last = directions_;
    const Index panel_step = panel_step_;
    const Vec<T> inverse_pivot = broadcast(support_->inverse_pivot(last));
    const Vec<T> component = broadcast(support_->component(last));
    const Scorer<T> scorer = scorer_;
    T* const correlations = correlations_.data();
    T* const distances = distances_.data();
    const T* weights[Guesses + 1] = {support_->row(last)};
    const T* sources[Guesses + 1] = {source};
    unroll<Guesses>([&](auto g) {
      weights[g + 1] = &guess_weights_[g * last];
      sources[g + 1] = problem_->atoms().gram.row(fresh[g]->atom);
    });
    // Alternate ends: the part of the table that the last pass read last is still in the nearest cache.
    backwards_ = !backwards_ && kTuneZ > 0;
    for (Index done = 0; done < n_atoms_; done += kBlock) {
      const Index block = backwards_ ? n_atoms_ - kBlock - done : done;
      Vec<T> top = broadcast(-kInfinity<T>);
      for (Index j = block; j < block + kBlock; j += kPanels * kPanel) {
        Vec<T> sums[Guesses + 1][kVectors];
        unroll<(Guesses + 1) * kVectors>([&](auto n) {
          sums[n / kVectors][n % kVectors] = load(sources[n / kVectors] + j + n % kVectors * kLanes<T>);
        });
        T* row = entry(first, j);
        const auto at = [&](int v) {
          return row + v / kPanelVectors * panel_step + v % kPanelVectors * kLanes<T>;
        };
        for (Index i = first; i < last; ++i, row += kPanel) {
          unroll<kVectors>([&](auto v) {
            const Vec<T> projections = load(at(v));
            unroll<Guesses + 1>([&](auto g) { sums[g][v] -= weights[g][i] * projections; });
          });
        }
        unroll<kVectors>([&](auto v) {
          const Index atom = j + v * kLanes<T>;
          unroll<Guesses>([&](auto g) { store(fresh[g]->row + atom, sums[g + 1][v]); });
          const Vec<T> projections = sums[0][v] * inverse_pivot;
          store(at(v), projections);
          const Vec<T> values = load(correlations + atom) - component * projections;
          store(correlations + atom, values);
          if (ByResidual) store(distances + atom, load(distances + atom) - projections * projections);
          top = maximum(top, scorer.template score<ByResidual>(values, distances + atom));
        });
      }
      store(&block_best_[block / kBlockVectors], top);
    }
  }

  Problem<T>* problem_ = nullptr;
  Support<T>* support_ = nullptr;
  const T* initial_ = nullptr;
  Scorer<T> scorer_;
  bool by_residual_ = false;
  bool backwards_ = false;
  T squared_error_ = 0;
  Index n_atoms_ = 0;
  Index panel_step_ = 0;
  Index directions_ = 0;
  Buffer<T> table_;
  Buffer<T> correlations_;
  Buffer<T> distances_;
  Buffer<T> block_best_;

  Started guesses_[kKeptGuesses] = {};
  Index n_guesses_ = 0;
  Buffer<T> guess_rows_;
  Buffer<T> guess_weights_;
};

}  // namespace FEWATOMS_LEVEL_NAMESPACE
}  // namespace fewatoms::detail
