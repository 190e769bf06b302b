// Takes a tile through a LanePath, a vector of signals at a time.
//
// The arithmetic is float64 for either input. A handful of atoms are often much alike, as stains and the
// spectra of materials are, and float32 would leave many of their codes to the repair.
#pragma once

#include "coding/lasso/lane_path.simd.hpp"
#include "coding/rounding.hpp"

namespace fewatoms::detail {
inline namespace FEWATOMS_LEVEL_NAMESPACE {

template <class T>
class LaneTile {
 public:
  static constexpr Index kWidth = kLanes<double>;

  explicit LaneTile(const Tile<T>& tile)
      : tile_(tile), count_(tile.atoms.count), width_(round_up(tile.atoms.n_features, kWidth)) {
    wide_.reserve((count_ + kWidth) * width_);
    for (Index i = 0; i < count_; ++i) {
      atoms_[i] = widened(tile.atoms.unit.row(i), kWidth + i);
      for (Index j = 0; j <= i; ++j) gram_[triangle_place(i, j)] = dot(atoms_[i], atoms_[j], width_);
    }
  }

  /// Of the unit atoms, for j up to i.
  double gram(Index i, Index j) const { return gram_[triangle_place(i, j)]; }

  /// The row that a lane holds. Lanes past the tile's end repeat its last.
  Index row(int lane) const { return minimum(first_ + lane, tile_.size - 1); }
  const Signal<T>& signal(int lane) const { return tile_.signals[row(lane)]; }

  /// Puts the signals from row `first` in the lanes, and gives their correlations with the unit atoms.
  void load_signals(Index first, Lanes* correlations) {
    first_ = first;
    const double* signals[kWidth];
    for (int lane = 0; lane < kWidth; ++lane) signals[lane] = widened(signal(lane).values, lane);
    for (Index j = 0; j < count_; ++j) {
      Lanes sums[kWidth] = {};
      for (Index f = 0; f < width_; f += kWidth) {
        const Lanes atom = pinned(load(atoms_[j] + f));
        unroll<kWidth>([&](auto lane) { sums[lane] += atom * load(signals[lane] + f); });
      }
      transpose(sums);
      unroll<kWidth - 1>([&](auto lane) { sums[0] += sums[lane + 1]; });
      correlations[j] = sums[0];
    }
  }

  /// Solves the lanes' problem, has to_given_units(code) convert the codes, and stores those that are right.
  template <class ToGivenUnits>
  void solve(const LaneProblem& problem, Solutions& solutions, const ToGivenUnits& to_given_units) {
    constexpr bool kNarrow = std::is_same_v<T, float>;
    const unsigned optimal = lane_bits(path_.solve(problem, kNarrow ? kEpsilon<double> : tile_.epsilon));
    Lanes* code = path_.code();
    Lanes least = broadcast(kInfinity<double>);
    for (Index j = 0; j < count_; ++j) least = code[j] != 0 ? minimum(least, magnitude(code[j])) : least;
    const Lanes mass = path_.mass();
    to_given_units(code);
    for (Index lane = 0; lane < minimum(kWidth, tile_.size - first_); ++lane) {
      if ((optimal >> lane & 1U) == 0) continue;
      if (!survives_rounding(kEpsilon<T>, problem.norm[lane], mass[lane], least[lane])) continue;
      const Index start = solutions.add(first_ + lane, count_);
      Index place = start;
      for (std::int32_t atom = 0; atom < count_; ++atom) {
        solutions.atoms[place] = atom;
        solutions.values[place] = code[atom][lane];
        place += code[atom][lane] != 0;
      }
      solutions.count[first_ + lane] = place - start;
    }
  }

 private:
  const double* widened(const T* values, Index slot) {
    if constexpr (std::is_same_v<T, double>) {
      return values;
    } else {
      double* target = &wide_[slot * width_];
      for (Index f = 0; f < width_; f += kWidth)
        store(target + f, generate<double>([&](int lane) { return values[f + lane]; }));
      return target;
    }
  }

  LanePath path_;
  const Tile<T>& tile_;
  Index count_;
  Index width_;
  Index first_ = 0;
  Buffer<double> wide_;  // A row for each lane, and then for each atom.
  const double* atoms_[kMaxLaneAtoms];
  double gram_[kLaneTriangle];
};

}  // namespace FEWATOMS_LEVEL_NAMESPACE
}  // namespace fewatoms::detail
