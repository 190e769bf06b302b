// The published rule: Algorithm 1 of Ji et al. with the lateral update of Sec. II-D, several layers by divide
// and conquer (Sec. III-A), and growth (Sec. III-B).
#pragma once

#include "networks/bidirectional/blocks.hpp"
#include "networks/bidirectional/paper/network.hpp"

namespace fewatoms::detail::bidirectional {

template <class T>
class PaperRule {
 public:
  PaperRule(PaperNetwork<T>& network, Job& job);

  void learn(const Samples& X, const std::int32_t* y, RowOrder order);

 private:
  Index next_block_rows() const;
  void start_searches();
  /// Learns unit rows in order, and skips zero rows. They are the samples from network.n_seen on, which do
  /// not cross a multiple of kFrozenSamples.
  void learn_block(MatrixView<const T> inputs, const std::int32_t* labels, const double* lengths);
  void learn_selected(std::int32_t label);
  void seed(Index depth, Cell above, std::int32_t label);
  void compete(Index depth, Cell above, std::int32_t label);
  /// The learning rate of `cell`, which ages, in the neighbourhood of `winner`.
  T visit(PaperLayer<T>& layer, Cell cell, Cell winner, std::int32_t label);

  void freeze_atoms();
  SparseCodes<T> code(MatrixView<const T> inputs, const std::int32_t* labels);
  void learn_code(const T* input, std::int32_t label, const Cell* cells, const T* values, Index count);

  PaperNetwork<T>& network_;
  Job& job_;
  Block<T> block_;
  std::vector<WinnerSearch<T>> searches_;
  std::vector<Cell> from_above_;
  Matches<T> matches_;
  std::vector<Move<T>> moves_;
  std::vector<T> bias_, target_;
};

}  // namespace fewatoms::detail::bidirectional
