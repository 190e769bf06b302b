// An active-set descent for the lasso (Goldfarb and Idnani's method, on its dual), in float64.
//
// Every step lowers the objective, so ties cannot make it cycle. It keeps a QR factorization of the atoms
// themselves and never forms their inner products, so it resolves angles down to eps where LARS stops at
// √eps.
#pragma once

#include <limits>
#include <memory>
#include <utility>
#include <vector>

#include "coding/tile.hpp"

namespace fewatoms::detail {

/// One signal of a tile and the observed parts of its unit atoms. A subclass makes its own problem of them,
/// in which no atom is longer than about one.
class LeastSquares {
 public:
  LeastSquares(const Tile<double>& tile, Index row) : tile_(tile), signal_(tile.signals[row]), row_(row) {}
  virtual ~LeastSquares() = default;

  /// Sets the signal, whose size is the length of all vectors here, and each atom's share of the penalty:
  /// zero frees it, and infinity bars it.
  virtual void describe(std::vector<double>& signal, std::vector<double>& weights) const = 0;
  /// `target` starts as zeros.
  virtual void copy_atom(Index atom, double* target) const;
  virtual void correlate(const double* residual, double* products) const;

  /// Stores pairs of an atom and its coefficient as given.
  void record(std::vector<std::pair<Index, double>> code, Solutions& solutions) const;

  const Tile<double>& tile() const { return tile_; }
  const Signal<double>& signal() const { return signal_; }
  Index n_features() const { return tile_.atoms.n_features; }

 private:
  const Tile<double>& tile_;
  const Signal<double>& signal_;
  Index row_;
};

class ActiveSet {
 public:
  ActiveSet(const LeastSquares& problem, bool positive, Job& job);
  ActiveSet(const ActiveSet& other);
  ActiveSet& operator=(const ActiveSet& other);
  ~ActiveSet();

  /// Goes on from the present code. Returns whether it has become optimal at this penalty, or has stopped
  /// on its way there at the weighted L1 norm `budget`.
  bool solve(double alpha, double budget = std::numeric_limits<double>::infinity());

  /// Pairs of an atom and its coefficient.
  std::vector<std::pair<Index, double>> code() const;
  /// Over the features alone, after solve().
  std::vector<double> residual() const;

 private:
  class Descent;
  std::unique_ptr<Descent> descent_;
};

}  // namespace fewatoms::detail
