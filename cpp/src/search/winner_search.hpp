// Finding the cells that respond most to each input of a block, while those cells learn.
//
// One cheap product bounds every cell's cosine with every input of the block. Only cells whose bound could
// beat the best so far are scored, by CellWeights::cosine, and the lowest cell wins a tie. So the answer is
// that of scoring all cells, whatever the block, the screen or the threads.
#pragma once

#include <vector>

#include "runtime/buffer.hpp"
#include "search/cell_weights.hpp"
#include "search/int16_product.hpp"
#include "search/int8_product.hpp"
#include "search/narrow_product.hpp"

namespace fewatoms::detail {

template <class T>
struct Match {
  Cell cell;
  T response;  ///< gain · cosine + bias
  T cosine;

  /// The better match comes first.
  bool operator<(const Match& other) const {
    return response != other.response ? response > other.response : cell < other.cell;
  }
};

template <class T>
using Matches = std::vector<Match<T>>;

template <class T>
class WinnerSearch {
 public:
  /// The block size that suits `weights` while they learn. Otherwise kInt16Inputs, the most, is best.
  static Index block_rows(const CellWeights<T>& weights);

  /// The arguments must outlive the search. `bytes` is the rounded form of weights that do not learn.
  WinnerSearch(const CellWeights<T>& weights, Job& job, const ByteCells<T>* bytes = nullptr)
      : weights_(&weights), job_(&job), bytes_(bytes) {}

  /// Starts on a block of unit or zero rows, which must stay in place. Visit them in order, with select.
  void load(MatrixView<const T> inputs, Lookahead ahead = {});
  void select(Index row) { row_ = row; }
  /// Starts on one input, whose entry m.cell is m.response for each m of `message`, and zero elsewhere.
  void load_sparse(const Matches<T>& message);

  Probe<T> input() const;

  /// The `count` best cells for the selected input, best first.
  void find(Index count, Matches<T>& best, const Contest<T>& contest = {});
  /// The best cell for each input of the block. Its steps overlap from input to input, as those of find
  /// cannot.
  void find_winners(Matches<T>& winners);
  /// The same cells, without the cost of their cosines.
  void find_winning_cells(Cell* cells);

  /// Moves up to kInt16Cells distinct cells of `weights`, the ones being searched, relative to `probe`.
  void apply(const std::vector<Move<T>>& moves, const Probe<T>& probe, CellWeights<T>& weights) {
    apply(moves, probe, weights, [](Index /*i*/) {});
  }
  /// Calls complete(i) just before move i, on the thread that then has the cell's weights in its cache.
  template <class Complete>
  void apply(const std::vector<Move<T>>& moves, const Probe<T>& probe, CellWeights<T>& weights,
             const Complete& complete) {
    if (!screened_) weights.drop_screen();  // Without the input's sketch it cannot follow.
    for_each_row(moves.size(), weights.width(), *job_, [&](Index i) {
      complete(i);
      weights.move(moves[i], probe);
    });
    refill_moved(moves);
  }

  /// A screen that shortlists too many cells is given up, until this is called.
  void retry_screen() { screen_failed_ = false; }

 private:
  MatrixView<const T> searched_cells() const { return screened_ ? weights_->sketches() : weights_->rows(); }
  MatrixView<const T> searched_inputs() const { return screened_ ? sketches_ : inputs_; }
  bool goes_by_lanes() const;
  void fill_table();
  void refill_moved(const std::vector<Move<T>>& moves);
  void fill_columns(CellRange cells, Index first_input);
  T slack(Index row) const { return slack_ + (bytes_ != nullptr ? bytes_->slack(byte_inputs_, row) : 0); }
  void score_leaders(T* bounds, const Contest<T>& contest, Index wanted, Matches<T>& best);
  void score_shortlist(const T* bounds, const Contest<T>& contest, Index wanted, Matches<T>& best);
  void score(const Cell* cells, Index count, const Contest<T>& contest, Index wanted, Matches<T>& best);

  const CellWeights<T>* weights_;
  Job* job_;
  const ByteCells<T>* bytes_;
  MatrixView<const T> inputs_;
  MatrixView<T> sketches_;
  MatrixView<T> table_;  ///< (inputs, cells): bounds on the cosines, but for rounding.
  T slack_ = 0;          ///< How far below a cosine rounding can put its bound.
  Index row_ = 0;
  Index n_shortlisted_ = 0;
  bool table_filled_ = false;
  bool screened_ = false;
  bool screen_failed_ = false;
  Lookahead ahead_;
  ByteInputs byte_inputs_;
  NarrowScratch<T> narrow_scratch_;
  Matches<T> winners_;
  Buffer<std::int32_t> packed_inputs_;
  Buffer<T> sketch_memory_, table_memory_, sparse_input_, bounds_;
  Buffer<Cell> shortlist_, listed_inputs_;
};

}  // namespace fewatoms::detail
