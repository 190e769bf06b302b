#include "search/winner_search.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace fewatoms::detail {
namespace {

constexpr Index kLearningBlock = 48;
// Below this many inputs, dot products beat a matrix product.
constexpr Index kFewInputs = 3;
// Scoring one cell costs as much as this many in a matrix product.
constexpr Index kScoringCost = 10;

// Each of the two rows moves by at most half a step in every column. The extra tenth covers float sums.
template <class T>
T int16_error(Index width) {
  const T moved = std::sqrt(static_cast<T>(width)) / kInt16Scale;
  return moved * (T{1.1F} + moved);
}

}  // namespace

template <class T>
Index WinnerSearch<T>::block_rows(const CellWeights<T>& weights) {
  // Each move is paid for once per later input of the block. Only many cells make up for that.
  return weights.capacity() > 512 ? kLearningBlock : 16;
}

template <class T>
void WinnerSearch<T>::load(MatrixView<const T> inputs, Lookahead ahead) {
  if (n_shortlisted_ * kScoringCost > std::max(inputs_.rows, kLearningBlock) * weights_->used()) {
    screen_failed_ = screen_failed_ || screened_;
    bytes_ = nullptr;
  }
  inputs_ = inputs;
  ahead_ = ahead;
  row_ = 0;
  n_shortlisted_ = 0;
  table_filled_ = false;
  screened_ = weights_->has_screen() && !screen_failed_;
  const Index stride = odd_stride<T>(round_up(weights_->capacity(), kBytePanel));
  table_ = {table_memory_.reserve(round_up(inputs.rows, kByteTile) * stride), inputs.rows,
            weights_->capacity(), stride};
  slack_ = weights_->slack(screened_);
  if (screened_) {
    const Index width = weights_->sketches().cols;
    sketches_ = {sketch_memory_.reserve(inputs.rows * width), inputs.rows, width};
    weights_->sketch(inputs, sketches_, *job_);
  }
}

template <class T>
void WinnerSearch<T>::load_sparse(const Matches<T>& message) {
  sparse_input_.assign_zeros(weights_->width());
  for (const Match<T>& entry : message) sparse_input_[entry.cell] = entry.response;
  load({sparse_input_.data(), 1, weights_->width()});
  for (Index cell = 0; cell < weights_->used(); ++cell) {
    const T* weights = weights_->row(cell);
    T sum = 0;
    for (const Match<T>& entry : message) sum += entry.response * weights[entry.cell];
    table_(0, cell) = sum;
  }
  table_filled_ = true;
}

template <class T>
Probe<T> WinnerSearch<T>::input() const {
  return {inputs_.row(row_), screened_ ? sketches_.row(row_) : nullptr};
}

template <class T>
void WinnerSearch<T>::fill_table() {
  table_filled_ = true;
  if (bytes_ != nullptr) {
    bytes_->bound(inputs_, byte_inputs_, table_.middle_cols(0, weights_->used()), ahead_);
    return;
  }
  const MatrixView<const T> inputs = searched_inputs();
  if (inputs.rows >= kFewInputs) {
    std::int32_t* packed = packed_inputs_.reserve(int16_pairs(inputs.cols));
    dispatch([&](auto level) { Int16Kernels<decltype(level), T>::pack(inputs, packed); });
    slack_ += int16_error<T>(inputs.cols);
  }
  const Index n_cells = weights_->used();
  const double flops = static_cast<double>(n_cells * inputs.cols) * static_cast<double>(inputs.rows + 4);
  job_->parallel_blocks(n_cells, kInt16Cells, flops, [&](Index first, Index count, int /*worker*/) {
    fill_columns({nullptr, first, count}, row_);
  });
}

template <class T>
void WinnerSearch<T>::fill_columns(CellRange cells, Index first_input) {
  const MatrixView<const T> rows = searched_cells();
  const MatrixView<const T> inputs = searched_inputs();
  dispatch([&](auto level) {
    using Level = decltype(level);
    if (inputs.rows >= kFewInputs) {
      Int16Kernels<Level, T>::multiply(rows, cells, packed_inputs_.data(), first_input, table_);
      return;
    }
    for (Index i = 0; i < cells.count; ++i) {
      const Index cell = cells.list != nullptr ? cells.list[i] : cells.first + i;
      for (Index input = first_input; input < inputs.rows; ++input) {
        table_(input, cell) = WinnerKernels<Level, T>::dot(rows.row(cell), inputs.row(input), rows.cols);
      }
    }
  });
}

template <class T>
void WinnerSearch<T>::score(const Cell* cells, Index count, const Contest<T>& contest, Index wanted,
                            Matches<T>& best) {
  std::array<T, kCellGroups> cosines;  // NOLINT(*-member-init): filled below
  const T* input = inputs_.row(row_);
  if (weights_->width() < kWideRow) {
    weights_->cosines(cells, count, input, cosines.data());
  } else {
    for_each_row(count, weights_->width(), *job_,
                 [&](Index i) { cosines[i] = weights_->cosine(cells[i], input); });
  }
  for (Index i = 0; i < count; ++i) {
    const T bias = contest.bias != nullptr ? contest.bias[cells[i]] : 0;
    const Match<T> match{cells[i], contest.gain * cosines[i] + bias, cosines[i]};
    if (static_cast<Index>(best.size()) < wanted) {
      best.push_back(match);
    } else if (match < best.back()) {
      best.back() = match;
    } else {
      continue;
    }
    for (Index at = best.size() - 1; at > 0 && best[at] < best[at - 1]; --at)
      std::swap(best[at], best[at - 1]);
  }
}

// Scoring the most promising cells first sets a threshold that few others reach.
template <class T>
void WinnerSearch<T>::find(Index count, Matches<T>& best, const Contest<T>& contest) {
  best.clear();
  if (!table_filled_) fill_table();
  shortlist_.reserve(std::max(weights_->capacity(), kCellGroups));
  T* bounds = bounds_.reserve(weights_->capacity());
  score_leaders(bounds, contest, count, best);
  score_shortlist(bounds, contest, count, best);
}

template <class T>
bool WinnerSearch<T>::goes_by_lanes() const {
  return is_narrow(weights_->used(), inputs_.cols) && inputs_.rows >= kFewInputs;
}

template <class T>
void WinnerSearch<T>::find_winning_cells(Cell* cells) {
  if (!goes_by_lanes()) {
    find_winners(winners_);
    std::transform(winners_.begin(), winners_.end(), cells, [](const Match<T>& match) { return match.cell; });
    return;
  }
  // Either of two cells may be off by the rounding of cosine(), and by that of the product.
  const T in_cosines = weights_->slack(/*screened=*/false);
  const Margins<T> margins{in_cosines + 2 * int16_error<T>(inputs_.cols),
                           in_cosines + static_cast<T>(inputs_.cols + 2) * std::numeric_limits<T>::epsilon()};
  dispatch([&](auto level) {
    NarrowKernels<decltype(level), T>::find_winners(weights_->rows(), inputs_, margins, narrow_scratch_,
                                                    ahead_, cells);
  });
}

template <class T>
void WinnerSearch<T>::find_winners(Matches<T>& winners) {
  winners.resize(inputs_.rows);
  if (screened_) {  // Its bounds are too loose for the first leader alone to set the threshold.
    Matches<T> best;
    for (Index i = 0; i < inputs_.rows; ++i) {
      select(i);
      find(1, best);
      winners[i] = best[0];
    }
    return;
  }
  const MatrixView<const T> rows = weights_->rows();
  if (goes_by_lanes()) {
    Cell* cells = listed_inputs_.reserve(inputs_.rows);
    find_winning_cells(cells);
    with_winner_kernels<T>([&](auto kernels) {
      for (Index i = 0; i < inputs_.rows; ++i) {
        const T cosine = kernels.dot(rows.row(cells[i]), inputs_.row(i), rows.cols);
        winners[i] = {cells[i], cosine, cosine};
      }
    });
    return;
  }
  fill_table();
  constexpr Index kEnoughListed = 256;
  Cell* cells = shortlist_.reserve(kEnoughListed + rows.rows);
  Cell* inputs = listed_inputs_.reserve(kEnoughListed + rows.rows + kCellGroups);
  with_winner_kernels<T>([&](auto kernels) {
    const auto match = [&](Cell cell, Index input) -> Match<T> {
      const T cosine = kernels.dot(rows.row(cell), inputs_.row(input), rows.cols);
      return {cell, cosine, cosine};
    };
    for (Index i = 0; i < inputs_.rows; ++i) winners[i].cell = kernels.largest(table_.row(i), rows.rows);
    for (Index i = 0; i < inputs_.rows; ++i) {
      winners[i] = match(winners[i].cell, i);
      table_(i, winners[i].cell) = kExcluded<T>;
    }
    for (Cell next = 0; next < inputs_.rows;) {
      Index size = 0;
      for (; next < inputs_.rows && size < kEnoughListed; ++next) {
        const Index found =
            kernels.collect(table_.row(next), rows.rows, winners[next].cosine - slack(next), cells + size);
        // Whole groups, since a loop of uncertain length would cost more than it writes.
        for (Index at = 0; at <= found; at += kCellGroups) std::fill_n(inputs + size + at, kCellGroups, next);
        size += found;
      }
      for (Index k = 0; k < size; ++k)
        winners[inputs[k]] = std::min(winners[inputs[k]], match(cells[k], inputs[k]));
      n_shortlisted_ += size;
    }
  });
  table_filled_ = false;
}

// Fills `bounds`, in which the cells that it scores are left out.
template <class T>
void WinnerSearch<T>::score_leaders(T* bounds, const Contest<T>& contest, Index wanted, Matches<T>& best) {
  Cell* shortlist = shortlist_.data();
  with_winner_kernels<T>(
      [&](auto kernels) { kernels.bound(table_.row(row_), contest, weights_->used(), bounds, shortlist); });
  std::array<T, kCellGroups> leading;  // NOLINT(*-member-init): filled below
  for (Index g = 0; g < kCellGroups; ++g) leading[g] = shortlist[g] < 0 ? kExcluded<T> : bounds[shortlist[g]];
  const T cut = with_winner_kernels<T>(
      [&](auto kernels) { return kernels.ranked(leading.data(), wanted + wanted / 2); });
  Index n_leaders = 0;
  for (Index g = 0; g < kCellGroups; ++g) {
    shortlist[n_leaders] = shortlist[g];
    n_leaders += leading[g] >= std::max(cut, kExcluded<T> / 2) ? 1 : 0;
  }
  score(shortlist, n_leaders, contest, wanted, best);
  for (Index i = 0; i < n_leaders; ++i) bounds[shortlist[i]] = kExcluded<T>;
}

template <class T>
void WinnerSearch<T>::score_shortlist(const T* bounds, const Contest<T>& contest, Index wanted,
                                      Matches<T>& best) {
  const auto threshold = [&] {
    return static_cast<Index>(best.size()) < wanted ? kExcluded<T> / 2 : best.back().response - slack(row_);
  };
  Cell* shortlist = shortlist_.data();
  const Index n_listed = with_winner_kernels<T>(
      [&](auto kernels) { return kernels.collect(bounds, weights_->used(), threshold(), shortlist); });
  // Small batches raise the threshold sooner; large ones keep threads busy.
  const Index batch_size = weights_->width() >= kWideRow ? kCellGroups : 9;
  std::array<Cell, kCellGroups> batch;  // NOLINT(*-member-init): filled below
  for (Index next = 0; next < n_listed;) {
    const T needed = threshold();
    Index size = 0;
    for (; next < n_listed && size < batch_size; ++next) {
      batch[size] = shortlist[next];
      size += bounds[shortlist[next]] >= needed ? 1 : 0;
    }
    score(batch.data(), size, contest, wanted, best);
    n_shortlisted_ += size;
  }
}

template <class T>
void WinnerSearch<T>::refill_moved(const std::vector<Move<T>>& moves) {
  if (!table_filled_ || row_ + 1 == inputs_.rows) return;
  std::array<Cell, kInt16Cells> moved;  // NOLINT(*-member-init): filled below
  std::transform(moves.begin(), moves.end(), moved.begin(), [](const Move<T>& move) { return move.cell; });
  fill_columns({moved.data(), 0, static_cast<Index>(moves.size())}, row_ + 1);
}

template class WinnerSearch<float>;
template class WinnerSearch<double>;

}  // namespace fewatoms::detail
