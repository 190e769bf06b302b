#include "restoration/spectrum.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>
#include <vector>

#include "linalg/decompositions.hpp"
#include "linalg/product.hpp"
#include "restoration/sheet.hpp"

namespace fewatoms::detail {
namespace {

using Bands = Spectrum::Bands;

// Where each band starts, among the axes from the strongest to the weakest.
constexpr Index kEdges[Spectrum::kBands + 1] = {0, 2, 6, 12, 20, 34, 48, kSpectrumSide * kSpectrumSide - 1};

double band_size(Index band) { return static_cast<double>(kEdges[band + 1] - kEdges[band]); }

// Each row's sum over the columns [first, end).
std::vector<double> row_sums(const Matrix<float>& squares, Index first, Index end) {
  std::vector<double> sums(squares.rows);
  for (Index i = 0; i < squares.rows; ++i)
    sums[i] = std::accumulate(squares.row(i) + first, squares.row(i) + end, 0.0F);
  return sums;
}

// The squared coefficients of the patches, less their means, on their principal axes. Some patches find the
// axes and the others are measured, since axes look weaker than they are on the patches that chose them.
Matrix<float> principal_squares(Matrix<float>& patches, Job& job) {
  const Index size = patches.cols;
  for (Index i = 0; i < patches.rows; ++i) {
    const float mean = std::accumulate(patches.row(i), patches.row(i + 1), 0.0F) / static_cast<float>(size);
    for (Index j = 0; j < size; ++j) patches(i, j) -= mean;
  }
  Matrix<double> choosers(std::min<Index>(patches.rows / 2, 4096), size);
  std::copy_n(patches.row(0), choosers.values.size(), choosers.row(0));
  Matrix<double> scatter(size, size);
  multiply_by_transpose<double>(transposed(choosers.view()), scatter.view(), job);
  const Matrix<float> axes = symmetric_eigenpairs<float>(scatter.view(), size - 1, job).vectors;
  Matrix<float> squares(patches.rows - choosers.rows, axes.rows);
  multiply<float>(patches.view().middle_rows(choosers.rows, squares.rows), transposed(axes.view()),
                  squares.view(), job);
  for (float& value : squares.values) value *= value;
  return squares;
}

// Patches far smoother than most, such as those of a painted background, lack the noise.
void drop_smooth(Matrix<float>& squares) {
  const std::vector<double> fine = row_sums(squares, squares.cols / 4, squares.cols);
  const double least = median(fine) / 16;
  Index count = 0;
  for (Index i = 0; i < squares.rows; ++i) {
    if (fine[i] < least) continue;
    if (count < i) std::copy_n(squares.row(i), squares.cols, squares.row(count));
    ++count;
  }
  squares.rows = count;
  squares.values.resize(count * squares.cols);
}

// The variance along `count` axes, in the quieter half of the patches. They are chosen by the other axes,
// whose noise is independent.
double quiet_variance(const Matrix<float>& squares, Index first, Index count) {
  const std::vector<double> measured = row_sums(squares, first, first + count);
  std::vector<double> others = row_sums(squares, 0, squares.cols);
  std::transform(others.begin(), others.end(), measured.begin(), others.begin(), std::minus<>());
  const double most = median(others);
  std::vector<double> quiet;
  for (Index i = 0; i < squares.rows; ++i) {
    if (others[i] <= most) quiet.push_back(measured[i]);
  }
  // The median of chi-squared, as Wilson and Hilferty approximate it.
  const auto degrees = static_cast<double>(count);
  return median(std::move(quiet)) / (degrees * std::pow(1 - 2 / (9 * degrees), 3));
}

// The mean variance in each band, of the patches ranked from the quietest up.
struct Strata {
  Bands quietest = {};  ///< The first 3%.
  Bands quiet = {};     ///< From 10% to 20%.
  Bands middling = {};  ///< From 30% to 40%.
};

// Even axes rank the patches in which odd ones are measured, and the reverse, so that ranking does not favour
// weak noise.
Strata strata_of(const Matrix<float>& squares) {
  std::vector<float> weights(squares.cols);
  for (Index band = 0; band < Spectrum::kBands; ++band) {
    const double typical = median(row_sums(squares, kEdges[band], kEdges[band + 1])) / band_size(band);
    std::fill(weights.begin() + kEdges[band], weights.begin() + kEdges[band + 1],
              typical > 0 ? static_cast<float>(1 / std::sqrt(typical)) : 0);
  }
  Strata result;
  std::vector<std::pair<float, Index>> ranking(squares.rows);
  const Index tenth = squares.rows / 10;
  for (Index parity = 0; parity < 2; ++parity) {
    for (Index i = 0; i < squares.rows; ++i) {
      ranking[i] = {0, i};
      for (Index j = 1 - parity; j < squares.cols; j += 2) ranking[i].first += weights[j] * squares(i, j);
    }
    auto end = ranking.end();
    for (const Index cut : {4 * tenth, 3 * tenth, 2 * tenth, tenth, 3 * tenth / 10}) {
      std::nth_element(ranking.begin(), ranking.begin() + cut, end);
      end = ranking.begin() + cut;
    }
    const auto add = [&](Index first, Index count, Bands& bands) {
      for (Index band = 0; band < Spectrum::kBands; ++band) {
        double sum = 0;
        for (Index i = first; i < first + count; ++i) {
          for (Index j = kEdges[band] + parity; j < kEdges[band + 1]; j += 2)
            sum += squares(ranking[i].second, j);
        }
        bands[band] += sum / (static_cast<double>(count) * band_size(band));
      }
    };
    add(0, 3 * tenth / 10, result.quietest);
    add(tenth, tenth, result.quiet);
    add(3 * tenth, tenth, result.middling);
  }
  return result;
}

// A scene's variance falls at least as the square of the frequency, which is the rank of an axis. Whatever
// falls more slowly is noise.
double level_part(double coarse, double fine, double fall) { return (fine - fall * coarse) / (1 - fall); }

double ratio_of_ranks(Index coarse, Index fine) {
  return static_cast<double>(kEdges[coarse] + kEdges[coarse + 1]) /
         static_cast<double>(kEdges[fine] + kEdges[fine + 1]);
}

double level_part(const Bands& bands) {
  double most = 0;
  for (const auto& [coarse, fine] : {std::pair{2, 4}, {3, 5}, {4, 6}, {5, 6}})
    most = std::max(most, level_part(bands[coarse], bands[fine], ratio_of_ranks(coarse, fine)));
  return most;
}

// From quieter patches to busier ones the noise stays, so the rise of their bands shows how the scene's
// variance falls. This is what the finest detail holds besides.
double steady_part(const Bands& quieter, const Bands& busier) {
  const double rise = busier[3] - quieter[3];
  if (rise <= 0) return quieter[6];
  // A small rise shows little.
  const double fall = (busier[6] - quieter[6]) * rise / (rise * rise + quieter[3] * quieter[3] / 16);
  return std::max(0.0, level_part(quieter[3], quieter[6], std::clamp(fall, 0.0, ratio_of_ranks(3, 6))));
}

// Whether the fall at fine detail exceeds that in the middle to the `exponent`. On a scene with white noise
// it is slower, and a Gaussian blur has 1.5.
bool steepens(const Bands& bands, double exponent) {
  return bands[4] > bands[6] * std::max(2.0, std::pow(bands[2] / bands[4], exponent));
}

// Noise is as strong in the quietest patches as in the next ones, while texture comes and goes. Returns how
// far they behave as noise, from 0 to 1.
double steadiness(const Bands& quietest, const Bands& quiet) {
  constexpr double kMostForNoise = 1.3;
  constexpr double kLeastForTexture = 1.6;
  double lower = 0;
  double upper = 0;
  for (Index band = 2; band < Spectrum::kBands; ++band) {
    lower += band_size(band) * quietest[band];
    upper += band_size(band) * quiet[band];
  }
  if (upper >= kLeastForTexture * lower) return 0;
  return std::min(1.0, (kLeastForTexture - upper / lower) / (kLeastForTexture - kMostForNoise));
}

}  // namespace

Spectrum::Spectrum(Matrix<float> patches, Job& job) {
  constexpr Index kFewestPatches = 500;
  Matrix<float> squares = principal_squares(patches, job);
  drop_smooth(squares);
  const Index fifth = (squares.cols + 4) / 5;
  const Index weakest = squares.cols - fifth;
  white_ = most_white_ = quiet_variance(squares, weakest, fifth);
  least_white_ = level_part(quiet_variance(squares, (weakest - fifth / 2) / 2, fifth), most_white_, 0.5);
  if (squares.cols < kEdges[kBands] || squares.rows < kFewestPatches) return;
  const auto [quietest, quiet, middling] = strata_of(squares);
  // Fine texture reaches even the weakest axes.
  white_ = std::min(white_, std::max(steady_part(quietest, middling), steady_part(quiet, middling)));
  // Noise that is as strong at the finest detail as in the middle of the spectrum has not been smoothed.
  if (quietest[4] > 1.3 * quietest[6]) quiet_ = quiet;
  steepens_ = steepens(quietest, 1);
  if (!steepens(quietest, 1.5) || !steepens(quiet, 1.5)) return;
  // Smoothed noise levels off towards coarse detail, so a rise that steepens there is the scene's.
  const double rise = quietest[3] / quietest[4];
  const double steady = std::min(quietest[1], quietest[3] * rise * rise);
  plateau_ = std::max(level_part(quiet), steadiness(quietest, quiet) * steady);
}

void Spectrum::doubt_white() { white_ = std::clamp(least_white_, 0.0, white_); }

void Spectrum::expect_white(double variance) { white_ = std::max(white_, std::min(most_white_, variance)); }

void Spectrum::expect_smoothed(double variance) { plateau_ = std::max(plateau_, variance); }

void Spectrum::raise_to(double variance) { white_ = std::max(white_, variance); }

void Spectrum::replace_by_white(double variance) {
  white_ = variance;
  plateau_ = 0;
}

double Spectrum::noise_in(Index band) const { return std::max(white_, std::min(quiet_[band], plateau_)); }

double Spectrum::moment(double exponent) const {
  double sum = 0;
  for (Index band = 0; band < kBands; ++band) sum += band_size(band) * std::pow(noise_in(band), exponent);
  return sum / static_cast<double>(kEdges[kBands]);
}

}  // namespace fewatoms::detail
