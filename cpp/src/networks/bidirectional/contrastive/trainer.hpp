// Showing samples to the cells, in blocks that end at fixed places of the stream, where rehearsals happen.
#pragma once

#include "networks/bidirectional/blocks.hpp"
#include "networks/bidirectional/contrastive/crowd.hpp"

namespace fewatoms::detail::bidirectional {

/// One pass of fit. The rate runs from first_rate to last_rate, but never exceeds 1.
struct Epoch {
  double first_rate;
  double last_rate;
  Showing showing;
};

/// The layers must keep their grids while it lives.
template <class T>
class Trainer {
 public:
  Trainer(ContrastiveNetwork<T>& network, Job& job)
      : network_(network), job_(job), rule_(network, job), met_(network.met_classes()) {}

  /// Teaches the cells alone, and notes each row's loss slope.
  void pass(const Samples& X, const Cell* y, RowOrder order, Epoch epoch, std::vector<float>& slopes);
  /// Each sample calibrates the network, and then teaches the cells and the planes. The reservoir gets it
  /// too.
  void stream(const Samples& X, const Cell* y, RowOrder order);

 private:
  /// Reads the first block of `order` into block_, and loads it. Returns its size.
  Index load_block(const Samples& X, const Cell* y, RowOrder order);
  bool is_fair_trial(Cell label) const;
  void judge(const Matches<T>& voters, const T* input, Cell label);
  void teach_planes(const T* input, Cell label, bool against_absent);
  void rehearse();
  void recall_reservoir();
  void rehearse_rows(MatrixView<const T> inputs, const Cell* labels);

  ContrastiveNetwork<T>& network_;
  Job& job_;
  ContrastiveRule<T> rule_;
  std::optional<Crowd<T>> crowd_;
  Block<T> block_, recalled_;
  std::vector<Cell> met_, classes_;
  Trial trial_;
  bool streaming_ = false;
};

}  // namespace fewatoms::detail::bidirectional
