#include "search/int8_product.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

#include "search/narrow_product.hpp"
#include "simd/level.hpp"

namespace fewatoms::detail {
namespace {

template <class T, class Body>
decltype(auto) with_kernels(const Body& body) {
  return dispatch<Baseline, Avx2, Avx512, DotProd>(
      [&](auto level) { return body(Int8Kernels<decltype(level), T>{}); });
}

}  // namespace

template <class T>
bool ByteCells<T>::pays(MatrixView<const T> cells, Index n_inputs) {
  constexpr Index kLeastInputs = 192;
  return n_inputs >= kLeastInputs && !is_narrow(cells.rows, cells.cols) && cells.cols <= kWidestByteRow;
}

template <class T>
ByteCells<T>::ByteCells(MatrixView<const T> cells, Job& job)
    : layout_(with_kernels<T>([&](auto kernels) { return kernels.layout(cells.cols); })),
      mean_(4 * layout_.row_words) {
  constexpr Index kEnoughCells = 64;  // Any centre gives a true bound.
  const Index step = ceil_div(cells.rows, kEnoughCells);
  const float share = 1 / static_cast<float>(ceil_div(cells.rows, step));
  for (Index cell = 0; cell < cells.rows; cell += step) {
    for (Index j = 0; j < cells.cols; ++j) mean_[j] += share * static_cast<float>(cells(cell, j));
  }
  const auto add_square = [](double sum, double value) { return sum + value * value; };
  mean_squared_ =
      static_cast<float>(std::accumulate(mean_.data(), mean_.data() + cells.cols, 0.0, add_square));

  const Index n_panels = ceil_div(cells.rows, kBytePanel);
  panels_.reserve(n_panels * layout_.panel_words);
  std::vector<float> reaches(n_panels);
  std::vector<Buffer<std::int32_t>> scratch(job.threads());
  const double flops = 32 * static_cast<double>(cells.rows * cells.cols);
  job.parallel_blocks(cells.rows, kBytePanel, flops, [&](Index first, Index count, int worker) {
    const Index panel = first / kBytePanel;
    reaches[panel] = with_kernels<T>([&](auto kernels) {
      return kernels.pack_panel(cells.middle_rows(first, count), mean_.data(),
                                scratch[worker].reserve(layout_.row_words),
                                &panels_[panel * layout_.panel_words]);
    });
  });
  longest_ = *std::max_element(reaches.begin(), reaches.end());
}

template <class T>
void ByteCells<T>::bound(MatrixView<const T> inputs, ByteInputs& rounded, MatrixView<T> table,
                         Lookahead ahead) const {
  const Index n_rows = round_up(inputs.rows, kByteTile);
  rounded.words.grow(n_rows * layout_.row_words);
  rounded.roundings.grow(n_rows);
  with_kernels<T>([&](auto kernels) {
    kernels.round_inputs(inputs, mean_.data(), rounded.words.data(), rounded.roundings.data());
    kernels.multiply(panels_.data(), rounded.words.data(), rounded.roundings.data(), inputs.cols, table,
                     ahead);
  });
}

template class ByteCells<float>;
template class ByteCells<double>;

}  // namespace fewatoms::detail
