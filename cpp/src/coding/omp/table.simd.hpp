// OMP with a Gram matrix on small problems.
//
// A table holds every atom's projection on each orthonormal direction. A new atom's Cholesky row is then a
// column of the table, and one pass over the table gives the next direction, the new correlations and
// distances, and the scores.
#pragma once

#include "coding/omp/support.simd.hpp"

namespace fewatoms::detail {
inline namespace FEWATOMS_LEVEL_NAMESPACE {

template <class T, bool ByResidual>
class TableSpace : public Support<T> {
 public:
  static constexpr bool kResolvesAnyAngle = false;

  /// `initial` holds the signal's correlations with the atoms.
  void start(Problem<T>& problem, const OmpParameters& parameters, const T* initial) {
    this->reset(parameters.max_atoms);
    problem_ = &problem;
    initial_ = initial;
    scorer_ = {Sides<T>(parameters.positive), problem.tolerance(0)};
    n_atoms_ = problem.atoms().padded_count;
    block_step_ = (parameters.max_atoms | 1) * kBlock;
    table_.reserve(n_atoms_ / kBlock * block_step_);
    for (Buffer<T>* vector : {&correlations_, &distances_, &scores_}) vector->reserve(n_atoms_);
    cells_.reserve(n_atoms_ / kBlockVectors);
    truncate(0);
  }

  /// By subtraction, so only good to about eps · (‖x‖ + Σ|yᵢ|)².
  T squared_error() const { return squared_error_; }
  const T* correlations() const { return correlations_.data(); }

  void truncate(Index size) {
    Support<T>::truncate(size);
    directions_ = size;
    squared_error_ = problem_->signal().norm * problem_->signal().norm;
    for (Index i = 0; i < size; ++i) squared_error_ -= this->component(i) * this->component(i);
    const Scorer<T> scorer = scorer_;
    top_ = Vec<T>{};
    for (Index block = 0; block < n_atoms_; block += kBlock) {
      Vec<T> top = {};
      for (Index j = block; j < block + kBlock; j += kLanes<T>) {
        Vec<T> values = load(initial_ + j);
        Vec<T> distances = broadcast(Scorer<T>::kFullDistance);
        for (Index i = 0; i < size; ++i) {
          values -= this->component(i) * load(entry(i, j));
          distances -= load(entry(i, j)) * load(entry(i, j));
        }
        store(&correlations_[j], values);
        if constexpr (ByResidual) {
          store(&distances_[j], distances);
          store(&scores_[j], scorer.gain(values, distances));
        }
        top = maximum(top, score_at(j));
      }
      store(&cells_[block / kBlockVectors], top);
      top_ = maximum(top_, top);
    }
    drop_excluded();
  }

  Index best() {
    catch_up();
    // The first block that reaches the top score, and the first atom in it that does.
    const Vec<T> top = fold(top_, [](auto a, auto b) { return maximum(a, b); });
    Index first = 0;
    for (Index block = n_atoms_ / kBlock - 1; block >= 0; --block) {
      // With masks, because a branch here could not be predicted.
      const Index hit = -static_cast<Index>(lane_bits(load(&cells_[block * kLanes<T>]) == top) != 0);
      first = (first & ~hit) | (block * kBlock & hit);
    }
    std::uint64_t bits = 0;
    unroll<kBlockVectors>([&](auto v) {
      bits |= std::uint64_t{lane_bits(score_at(first + v * kLanes<T>) == top)} << (v * kLanes<T>);
    });
    return bits == 0 ? 0 : first + __builtin_ctzll(bits);
  }

  Candidate<T> examine(Index atom) {
    catch_up();
    // The next pass starts with this row; the wait for it overlaps the pivot's square root.
    const Index ahead = minimum(n_atoms_, kPrefetched);
    prefetch(problem_->atoms().gram.row(atom) + (directions_ % 2 == 0 ? 0 : n_atoms_ - ahead), ahead);
    T* row = this->next_row();
    const T* column = entry(0, atom);
    T squares[2] = {};
    for (Index i = 0, size = this->size(); i < size; ++i) {
      row[i] = column[i * kBlock];
      squares[0] = std::exchange(squares[1], squares[0] + row[i] * row[i]);
    }
    return {correlations_[atom], 1 - (squares[0] + squares[1])};
  }

  /// Adds the atom just examined. Its pass waits until the scores are needed, which the last atom's never
  /// are.
  void accept(Index atom, Candidate<T> candidate) {
    const T component = this->push(atom, candidate);
    squared_error_ -= component * component;
  }

 private:
  // The table is stored in blocks of a few vectors, so that a pass reads memory in order.
  static constexpr int kBlockVectors = kVectorsPerBlock<T>;
  static constexpr Index kBlock = kBlockVectors * kLanes<T>;
  static constexpr Index kPrefetched = 16 * padded<T>(1);

  Vec<T> score_at(Index atom) const {
    return ByResidual ? load(&scores_[atom]) : scorer_.sides.size(load(&correlations_[atom]));
  }

  T* entry(Index direction, Index atom) {
    const auto at = static_cast<std::size_t>(atom);
    return table_.data() + at / kBlock * block_step_ + direction * kBlock + at % kBlock;
  }

  void catch_up() {
    if (directions_ < this->size()) add_direction();
  }

  [[gnu::flatten]] void add_direction() {
    // Local copies, which the compiler need not reload after each store.
    const Index last = directions_++;
    const T* const source = problem_->atoms().gram.row(this->atoms()[last]);
    const T* const weights = this->row(last);
    const T inverse_pivot = this->inverse_pivot(last);
    const T component = this->component(last);
    const Scorer<T> scorer = scorer_;
    T* const correlations = correlations_.data();
    T* const distances = distances_.data();
    T* const scores = scores_.data();
    T* const table = table_.data();
    T* const cells = cells_.data();
    if constexpr (ByResidual) distances[this->atoms()[last]] = kInfinity<T>;
    Vec<T> top = {};
    for (Index done = 0, n_atoms = n_atoms_, step = block_step_; done < n_atoms; done += kBlock) {
      // Alternate ends: the part of the table that was read last is still in the nearest cache.
      const Index block = last % 2 == 0 ? done : n_atoms - kBlock - done;
      Vec<T> sums[kBlockVectors];
      unroll<kBlockVectors>([&](auto v) { sums[v] = load(source + block + v * kLanes<T>); });
      const std::size_t number = static_cast<std::size_t>(block) / kBlock;
      T* row = table + number * step;
      for (Index i = 0; i < last; ++i, row += kBlock) {
        unroll<kBlockVectors>([&](auto v) { sums[v] -= weights[i] * load(row + v * kLanes<T>); });
      }
      Vec<T> tops[2] = {};
      unroll<kBlockVectors>([&](auto v) {
        const Index j = block + v * kLanes<T>;
        const Vec<T> projections = sums[v] * inverse_pivot;
        const Vec<T> values = load(correlations + j) - component * projections;
        store(row + v * kLanes<T>, projections);
        store(correlations + j, values);
        Vec<T> score = scorer.sides.size(values);
        if constexpr (ByResidual) {
          const Vec<T> remaining = load(distances + j) - projections * projections;
          score = scorer.gain(values, remaining);
          store(distances + j, remaining);
          store(scores + j, score);
        }
        tops[v % 2] = maximum(tops[v % 2], score);
      });
      store(cells + number * kLanes<T>, maximum(tops[0], tops[1]));
      top = maximum(top, maximum(tops[0], tops[1]));
    }
    top_ = top;
    drop_excluded();
  }

  // Mending a few blocks afterwards keeps the test out of the pass.
  void drop_excluded() {
    const Signal<T>& signal = problem_->signal();
    if (signal.n_excluded == 0) return;
    for (Index i = 0; i < signal.n_excluded; ++i) {
      const Index atom = signal.excluded[i];
      correlations_[atom] = scores_[atom] = 0;
      Vec<T> top = {};
      unroll<kBlockVectors>(
          [&](auto v) { top = maximum(top, score_at(atom / kBlock * kBlock + v * kLanes<T>)); });
      store(&cells_[atom / kBlock * kLanes<T>], top);
    }
    top_ = largest_lanes(cells_.data(), n_atoms_ / kBlockVectors);
  }

  Vec<T> top_ = {};  // The best score in each lane.
  Problem<T>* problem_ = nullptr;
  const T* initial_ = nullptr;
  Scorer<T> scorer_;
  T squared_error_ = 0;
  Index n_atoms_ = 0;
  Index block_step_ = 0;
  Index directions_ = 0;
  Buffer<T> table_;
  Buffer<T> correlations_;
  Buffer<T> distances_;
  Buffer<T> scores_;
  Buffer<T> cells_;  // The best score in each lane of each block.
};

}  // namespace FEWATOMS_LEVEL_NAMESPACE
}  // namespace fewatoms::detail
