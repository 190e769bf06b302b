#include "restoration/noise.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "linalg/decompositions.hpp"
#include "restoration/ceiling.hpp"
#include "restoration/counts.hpp"
#include "restoration/spectrum.hpp"
#include "runtime/check.hpp"

namespace fewatoms::detail {
namespace {

constexpr Index kMostSamples = 16384;
constexpr Index kPatchesPerValue = 32;
constexpr double kFaintest = 1e-5;  // Fainter noise is lost in the rounding of the arithmetic.

// The largest patches of which the picture has enough without gaps.
Sheet measuring_sheet(const Picture& picture, Job& job) {
  const auto n_whole = [&](const Sheet& sheet, Index wanted) {
    if (!picture.has_gaps()) return volume(count_places(sheet.window, picture.size()));
    return picture.sample(sheet.window, wanted, [](const float*) { return true; }, job).rows;
  };
  for (Index side = kSpectrumSide; side > 2; --side) {
    const Sheet sheet = sheet_of(picture.size(), side);
    // Asking for more widens the search, so that a small part with data is found.
    if (n_whole(sheet, kMostSamples) >= kPatchesPerValue * sheet.size()) return sheet;
  }
  const Sheet least = sheet_of(picture.size(), 2);
  require(n_whole(least, kMostSamples) > 0,
          "image has too few neighbouring pixels with data to measure its noise: give sigma");
  return least;
}

// Patches without flat spots, from which the noise is gone.
Matrix<float> noisy_patches(const Picture& picture, const Sheet& sheet, Job& job) {
  Index n_edges = 0;
  const auto is_noisy = [&](const float* patch) {
    if (!has_flat_spot(patch, sheet, picture.channels())) return true;
    bool varies = false;
    for (Index c = 0; c < picture.channels(); ++c, patch += sheet.size())
      varies = varies || !std::equal(patch + 1, patch + sheet.size(), patch);
    n_edges += varies ? 1 : 0;
    return false;
  };
  Matrix<float> patches = picture.sample(sheet.window, kMostSamples, is_noisy, job);
  // In a drawing, nearly all that varies is an edge between flat areas, and the rest is where edges crowd.
  if (patches.rows <= n_edges / 8) return {};
  return patches;
}

// Makes the noise of the picture, and of these patches of it, as strong at any brightness.
void even_out(Picture& picture, Matrix<float>& patches, Job& job) {
  const Index size = patches.cols / picture.channels();
  for (Index c = 0; c < picture.channels(); ++c) {
    const MatrixView<float> planes = patches.view().middle_cols(c * size, size);
    const Growth growth = measure_growth(planes, picture.lowest(c), picture.highest(c), job);
    picture.even_out(c, growth);
    for (Index i = 0; i < planes.rows; ++i) {
      for (Index j = 0; j < size; ++j) planes(i, j) = static_cast<float>(growth.even_out(planes(i, j)));
    }
  }
}

// Clipping weakens the noise. Strong noise clips some pixels of most patches, so enough of the least clipped
// always stay. Returns the share of their values that are clipped.
double drop_clipped(const Picture& picture, Matrix<float>& patches) {
  const Index size = patches.cols / picture.channels();
  std::vector<Index> n_clipped(patches.rows);
  for (Index c = 0; c < picture.channels(); ++c) {
    const auto is_clipped = [lowest = picture.lowest(c), highest = picture.highest(c)](float value) {
      return value <= lowest || value >= highest;
    };
    for (Index i = 0; i < patches.rows; ++i)
      n_clipped[i] += std::count_if(&patches(i, c * size), &patches(i, c * size) + size, is_clipped);
  }
  std::vector<Index> sorted = n_clipped;
  const auto last = sorted.begin() + std::min(patches.rows, kPatchesPerValue * size) - 1;
  std::nth_element(sorted.begin(), last, sorted.end());
  Index count = 0;
  Index n_left = 0;
  for (Index i = 0; i < patches.rows; ++i) {
    if (n_clipped[i] > *last) continue;
    n_left += n_clipped[i];
    if (count < i) std::copy_n(patches.row(i), patches.cols, patches.row(count));
    ++count;
  }
  patches.rows = count;
  patches.values.resize(count * patches.cols);
  return static_cast<double>(n_left) / static_cast<double>(patches.values.size());
}

// Whether nearly every larger patch has a flat spot, so that small ones only lack it by chance.
bool is_flat_throughout(const Picture& picture, Job& job) {
  const Sheet sheet = sheet_of(picture.size(), 2 * kSpectrumSide);
  Index n_tried = 0;
  const auto is_noisy = [&](const float* patch) {
    ++n_tried;
    return !has_flat_spot(patch, sheet, picture.channels());
  };
  const Index n_noisy = picture.sample(sheet.window, 32, is_noisy, job).rows;
  return 16 * n_noisy < n_tried;
}

// The principal axes of colour in the finest detail, strongest first. Every patch has the same say, so that
// edges do not decide.
Matrix<double> colour_axes(const Matrix<float>& patches, const Sheet& sheet, Index channels, Job& job) {
  constexpr Index kMostPatches = 2048;
  const Index width = sheet.width;
  const Index right = width > 1 ? 1 : 0;
  const Index below = sheet.height > 1 ? width : 0;
  Matrix<double> total(channels, channels);
  for (Index i = 0; i < std::min(patches.rows, channels > 1 ? kMostPatches : 0); ++i) {
    double products[kMostChannels][kMostChannels] = {};
    double trace = 0;
    for (Index j = 0; j + below < sheet.size(); ++j) {
      if (j % width + right == width) continue;
      double detail[kMostChannels];
      for (Index c = 0; c < channels; ++c) {
        const float* pixel = patches.row(i) + c * sheet.size() + j;
        const auto slope = [&](const float* at) { return right > 0 ? at[1] - at[0] : at[0]; };
        detail[c] = below > 0 ? slope(pixel + below) - slope(pixel) : slope(pixel);
        trace += detail[c] * detail[c];
        for (Index k = 0; k <= c; ++k) products[k][c] += detail[k] * detail[c];
      }
    }
    for (Index c = 0; c < channels && trace > 0; ++c) {
      for (Index k = 0; k <= c; ++k) total(k, c) += products[k][c] / trace;
    }
  }
  return symmetric_eigenpairs<double>(total.view(), channels, job).vectors;
}

std::vector<Spectrum> spectra_along(const Matrix<double>& axes, const Matrix<float>& patches, Job& job) {
  const Index channels = axes.rows;
  std::vector<Spectrum> spectra;
  spectra.reserve(channels);
  for (Index k = 0; k < channels; ++k) spectra.emplace_back(along_axis(patches, axes.row(k), channels), job);
  // Texture can hide the noise of the brightness or pass for it, but seldom that of the colours. They have no
  // say if they hold next to none.
  double white = channels > 1 ? std::numeric_limits<double>::max() : 0;
  for (const Spectrum& spectrum : spectra) white = std::min(white, spectrum.most_white());
  for (Spectrum& spectrum : spectra) {
    if (spectrum.most_white() < 256 * white) spectrum.doubt_white();
  }
  for (const Spectrum& spectrum : spectra) white = std::max(white, spectrum.white());
  // In grey that was smoothed, the finest detail is the only sign of how much noise the texture hides.
  if (channels == 1 && spectra[0].is_steepening()) white = spectra[0].most_white();
  for (Spectrum& spectrum : spectra) spectrum.expect_white(white);
  // Noise whose finest detail is grey has had its colour smoothed, as by JPEG. What is left of the colour
  // noise is too coarse to tell from the scene, but it began as strong as that of the brightness.
  const double greyness = std::accumulate(axes.row(0), axes.row(1), 0.0) / std::sqrt(channels);
  if (greyness > 0.9) {
    for (Index k = 1; k < channels; ++k) spectra[k].expect_smoothed(spectra[0].variance());
  }
  return spectra;
}

// Evens out the picture too.
Noise counting_noise(Picture& picture, const std::vector<Growth>& growths) {
  Noise noise = white_noise(picture, 0);
  for (Index c = 0; c < picture.channels(); ++c) {
    picture.even_out(c, growths[c]);
    noise.levels[c] = growths[c].typical;
    noise.sigma = std::hypot(noise.sigma, picture.unit(c) * noise.levels[c] / std::sqrt(picture.channels()));
  }
  return noise;
}

}  // namespace

bool Noise::is_negligible() const {
  return std::all_of(levels.begin(), levels.end(), [](double level) { return level <= kFaintest; });
}

Matrix<double> Noise::mixing(double exponent) const {
  Matrix<double> result(axes.cols, axes.cols);
  for (Index k = 0; k < axes.rows; ++k) {
    const double scale = std::pow(std::max(levels[k], kFaintest), exponent);
    for (Index i = 0; i < result.rows; ++i) {
      for (Index j = 0; j < result.cols; ++j) result(i, j) += scale * axes(k, i) * axes(k, j);
    }
  }
  return result;
}

Noise white_noise(const Picture& picture, double sigma) {
  Noise noise{sigma, Matrix<double>(picture.channels(), picture.channels()), {}};
  for (Index c = 0; c < picture.channels(); ++c) {
    noise.axes(c, c) = 1;
    noise.levels.push_back(std::min(sigma / picture.unit(c), 1e3));
  }
  return noise;
}

Noise measure_noise(Picture& picture, Job& job) {
  const Index channels = picture.channels();
  if (channels == 0) return {};
  const Sheet sheet = measuring_sheet(picture, job);
  if (const std::vector<Growth> growths = growth_of_counts(picture, sheet, job); !growths.empty())
    return counting_noise(picture, growths);
  Matrix<float> patches = noisy_patches(picture, sheet, job);
  if (patches.rows < 2) return {};
  even_out(picture, patches, job);
  // In small print, the paper shows at one end of the range in even the most crowded patches.
  if (drop_clipped(picture, patches) > 0.125 && is_flat_throughout(picture, job)) return {};

  Noise noise{0, colour_axes(patches, sheet, channels, job), {}, 0, 0};
  std::vector<Spectrum> spectra = spectra_along(noise.axes, patches, job);
  keep_under_ceiling(spectra, noise.axes, picture, patches, sheet, job);
  double strongest = 0;
  for (const Spectrum& spectrum : spectra) strongest = std::max(strongest, spectrum.variance());
  if (strongest == 0) return {};
  std::vector<double> variances(channels);
  for (Index k = 0; k < channels; ++k) {
    // Evening out an axis without noise would magnify it without end.
    spectra[k].raise_to(strongest / 1024);
    const double variance = spectra[k].variance();
    noise.levels.push_back(std::sqrt(variance));
    const double power = spectra[k].moment(1);
    noise.power += power / variance / static_cast<double>(channels);
    noise.squared_power += spectra[k].moment(2) / (variance * variance) / static_cast<double>(channels);
    for (Index c = 0; c < channels; ++c) variances[c] += power * noise.axes(k, c) * noise.axes(k, c);
  }
  for (Index c = 0; c < channels; ++c) {
    noise.sigma =
        std::hypot(noise.sigma, picture.unit(c) * std::sqrt(variances[c] / static_cast<double>(channels)));
  }
  return noise;
}

}  // namespace fewatoms::detail
