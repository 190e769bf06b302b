// Showing many samples at once to a large, full grid, so that threads can share their contests.
#pragma once

#include <vector>

#include "networks/bidirectional/blocks.hpp"
#include "networks/bidirectional/contrastive/rule.hpp"

namespace fewatoms::detail::bidirectional {

template <class T>
class Crowd {
 public:
  /// Whether the network is one layer of so many cells that few samples of a crowd meet the same ones.
  static bool suits(const ContrastiveNetwork<T>& network);

  Crowd(ContrastiveNetwork<T>& network, ContrastiveRule<T>& rule, Job& job);

  /// The most rows in one crowd.
  Index size() const { return static_cast<Index>(bouts_.size()); }

  /// All contests are decided among the cells as they are now, and then the cells move. A stream cannot learn
  /// so, since its result must not depend on where it is cut.
  void learn(const Samples& X, const Cell* y, RowOrder order, Pace pace, std::vector<float>& slopes);

 private:
  struct Group {
    Block<T> block;
    WinnerSearch<T> search;
  };

  void decide_all(const Samples& X, const Cell* y, RowOrder order, Pace pace);
  void shorten_moves(Bout<T>& bout);
  void move_cells(Index n_bouts);

  ContrastiveNetwork<T>& network_;
  ContrastiveLayer<T>& layer_;
  ContrastiveRule<T>& rule_;
  Job& job_;
  std::vector<Group> groups_;
  std::vector<Bout<T>> bouts_;
  std::vector<T> steps_left_;  ///< How far each cell may still move in this crowd.
};

}  // namespace fewatoms::detail::bidirectional
