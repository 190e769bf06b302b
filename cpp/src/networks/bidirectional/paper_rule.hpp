// The published rule: Algorithm 1 of Ji et al. with the lateral update of Sec. II-D, several layers by divide
// and conquer (Sec. III-A), and growth (Sec. III-B).
#pragma once

#include "networks/bidirectional/network.hpp"
#include "search/winner_search.hpp"

namespace fewatoms::detail::bidirectional {

constexpr std::int32_t kNoLabel = -1;

/// With n_nonzero > 1, samples are coded with atoms that are frozen anew after this many, so that a block of
/// them shares its matrix products.
constexpr Index kFrozenSamples = 96;

/// The coder of Eq. 1.
template <class T>
OmpOptions coder_of(const Network<T>& network) {
  return {network.options.n_nonzero, std::nullopt, true, Selection::kCorrelation};
}

/// Copies each cell of the small grids to its neighbourhood on the full ones. The copies start young.
template <class T>
void grow(Network<T>& network, Job& job);

template <class T>
class PaperRule {
 public:
  PaperRule(Network<T>& network, Job& job);

  /// Learns unit rows in order, and skips zero rows. They are the samples from network.n_seen on, which do
  /// not cross a multiple of kFrozenSamples.
  void learn(MatrixView<const T> inputs, const std::int32_t* labels, const double* lengths);

  WinnerSearch<T>& first_search() { return searches_[0]; }

 private:
  void learn_selected(std::int32_t label);
  void seed(Index depth, Cell above, std::int32_t label);
  void compete(Index depth, Cell above, std::int32_t label);
  /// The learning rate of `cell`, which ages, in the neighbourhood of `winner`.
  T visit(Layer<T>& layer, Cell cell, Cell winner, std::int32_t label);

  void freeze_atoms();
  SparseCodes<T> code(MatrixView<const T> inputs, const std::int32_t* labels);
  void learn_code(const T* input, std::int32_t label, const Cell* cells, const T* values, Index count);

  Network<T>& network_;
  Job& job_;
  std::vector<WinnerSearch<T>> searches_;
  std::vector<Cell> from_above_;
  Matches<T> matches_;
  std::vector<Move<T>> moves_;
  std::vector<T> bias_, target_;
};

}  // namespace fewatoms::detail::bidirectional
