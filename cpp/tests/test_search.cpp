#include <doctest/doctest.h>

#include <algorithm>
#include <array>

#include "runtime/random.hpp"
#include "search/winner_search.hpp"

namespace fewatoms::detail {
namespace {

// Unit rows. Entries of one size, all of one sign or in long runs, give the largest sums in integers. On a
// high `level`, rows lie closer together than integers can tell.
template <class T>
AlignedRows<T> unit_rows(Index rows, Index cols, Random& random, double level = 0, bool extremes = true) {
  Matrix<T> matrix(rows, cols);
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < cols; ++j) {
      const double kinds[] = {1, -1, j / 32 % 2 == 0 ? 1.0 : -1.0, j / 32 % 2 == 0 ? -1.0 : 1.0};
      matrix(i, j) = static_cast<T>(extremes && i % 8 < 4 ? kinds[i % 8] : random.uniform() - 0.5) +
                     static_cast<T>(level);
    }
    normalize(matrix.row(i), cols);
  }
  return AlignedRows<T>(matrix.view());
}

TEST_CASE_TEMPLATE("the 8-bit screen bounds every cosine, and closely", T, float, double) {
  const Execution execution;
  Job job(execution);
  Random random;
  for (const auto& [n_cells, width] :
       {std::pair<Index, Index>{1, 33}, {17, 64}, {40, 65}, {64, 130}, {70, 300}, {9, kWidestByteRow}}) {
    const CellWeights<T> cells(unit_rows<T>(n_cells, width, random), n_cells);
    const AlignedRows<T> inputs = unit_rows<T>(13, width, random);
    Matrix<T> table(round_up(inputs.rows(), kByteTile), round_up(n_cells, kBytePanel));
    const ByteCells<T> bytes(cells.rows(), job);
    ByteInputs rounded;
    bytes.bound(inputs.view(), rounded, table.view().middle_rows(0, inputs.rows()).middle_cols(0, n_cells),
                {});
    std::vector<T> margins;
    for (Index i = 0; i < inputs.rows(); ++i) {
      for (Cell cell = 0; cell < n_cells; ++cell)
        margins.push_back(table(i, cell) + bytes.slack(rounded, i) - cells.cosine(cell, inputs.row(i)));
    }
    CHECK(*std::min_element(margins.begin(), margins.end()) >= 0);
    CHECK(*std::max_element(margins.begin(), margins.end()) < 0.15);
  }
}

TEST_CASE_TEMPLATE("the search finds what scoring every cell finds", T, float, double) {
  const Execution execution;
  Job job(execution);
  Random random;
  for (const Index width : {1, 3, 8, 16, 17, 33, 128, 270}) {
    for (const Index n_inputs : {1, 5, 17, 40, 96}) {
      const Index n_cells = 1 + random.below(100);
      const double level = std::array{0.0, 0.0, 10.0, 300.0}[random.below(4)];
      const CellWeights<T> cells(unit_rows<T>(n_cells, width, random, level, n_inputs % 2 == 1), n_cells);
      const AlignedRows<T> inputs = unit_rows<T>(n_inputs, width, random, level);
      WinnerSearch<T> search(cells, job);
      Matches<T> winners;
      Matches<T> best;
      search.load(inputs.view());
      search.find_winners(winners);
      std::vector<Cell> winning(n_inputs);
      search.find_winning_cells(winning.data());
      search.load(inputs.view());
      Index n_right = 0;
      for (Index i = 0; i < n_inputs; ++i) {
        std::vector<T> cosines(n_cells);
        for (Cell cell = 0; cell < n_cells; ++cell) cosines[cell] = cells.cosine(cell, inputs.row(i));
        const auto first = std::max_element(cosines.begin(), cosines.end());
        n_right += winning[i] == first - cosines.begin();
        search.select(i);
        search.find(1, best);
        for (const Match<T>& match : {winners[i], best[0]})
          n_right += match.cell == first - cosines.begin() && match.cosine == *first;
      }
      CHECK(n_right == 3 * n_inputs);
    }
  }
}

}  // namespace
}  // namespace fewatoms::detail
