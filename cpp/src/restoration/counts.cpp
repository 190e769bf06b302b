#include "restoration/counts.hpp"

#include <cmath>
#include <limits>
#include <optional>
#include <utility>

namespace fewatoms::detail {
namespace {

// Whether the finest detail varies as counts of this `step` do: a − b − c + d has the variance a + b + c + d.
bool varies_as_counts(MatrixView<const float> patches, const Sheet& sheet, float zero, double step) {
  constexpr std::size_t kFewestPatches = 32;
  const Index below = sheet.height > 1 ? sheet.width : 2;
  std::vector<double> ratios;
  double total = 0;
  double too_smooth = 0;
  for (Index i = 0; i < patches.rows; ++i) {
    double squares = 0;
    double counts = 0;
    for (Index j = 0; j + below + 1 < sheet.size(); ++j) {
      if ((j + 1) % sheet.width == 0) continue;
      const auto at = [&](Index offset) { return (patches(i, j + offset) - zero) / step; };
      squares += std::pow(at(0) - at(1) - at(below) + at(below + 1), 2);
      counts += at(0) + at(1) + at(below) + at(below + 1);
    }
    if (counts == 0) continue;
    ratios.push_back(squares / counts);
    total += counts;
    too_smooth += squares < counts / 3 ? counts : 0;
  }
  // Shadows that clip can look like counts, but the bright parts of such a picture are far too smooth.
  if (ratios.size() < kFewestPatches || too_smooth > total / 8) return false;
  const double ratio = median(std::move(ratios));
  return ratio > 0.75 && ratio < 1.33;
}

std::optional<Growth> growth_of_channel(MatrixView<const float> patches, const Sheet& sheet, float zero) {
  double step = std::numeric_limits<double>::max();
  double sum = 0;
  Index n_zeros = 0;
  for (Index i = 0; i < patches.rows; ++i) {
    for (Index j = 0; j < patches.cols; ++j) {
      const double value = patches(i, j) - zero;
      if (value > 0) step = std::min(step, value);
      n_zeros += value > 0 ? 0 : 1;
      sum += value;
    }
  }
  const Index n_values = patches.rows * patches.cols;
  if (n_zeros < n_values / 4 || !varies_as_counts(patches, sheet, zero, step)) return {};
  return Growth{false, step, zero, Growth::kAnscombe * step * step,
                std::sqrt(step * sum / static_cast<double>(n_values))};
}

}  // namespace

std::vector<Growth> growth_of_counts(const Picture& picture, const Sheet& sheet, Job& job) {
  constexpr Index kPatches = 2048;
  const Matrix<float> patches =
      picture.sample(sheet.window, kPatches, [](const float*) { return true; }, job);
  std::vector<Growth> growths;
  for (Index c = 0; c < picture.channels(); ++c) {
    const auto growth = growth_of_channel(patches.view().middle_cols(c * sheet.size(), sheet.size()), sheet,
                                          picture.lowest(c));
    if (!growth) return {};
    growths.push_back(*growth);
  }
  return growths;
}

}  // namespace fewatoms::detail
