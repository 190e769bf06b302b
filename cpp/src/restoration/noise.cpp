#include "restoration/noise.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "linalg/decompositions.hpp"
#include "restoration/spectrum.hpp"
#include "runtime/check.hpp"

namespace fewatoms::detail {
namespace {

constexpr Index kMostSamples = 16384;
constexpr Index kPatchesPerValue = 32;
constexpr double kFaintest = 1e-5;  // Fainter noise is lost in the rounding of the arithmetic.

// Whether 3 × 3 pixels are alike, as in a plain background, or three whole lines or columns, as in a graded
// one. Noise allows neither.
bool has_flat_spot(const float* patch, const PatchGrid& grid, Index channels) {
  const Index height = grid.down.window;
  const Index width = grid.across.window;
  // Whether each pixel of a rectangle equals the one `step` further on.
  const auto repeats = [&](const float* corner, Index rows, Index cols, Index step) {
    for (Index c = 0; c < channels; ++c, corner += grid.patch_size()) {
      for (Index y = 0; y < rows; ++y) {
        for (Index x = 0; x < cols; ++x) {
          if (corner[y * width + x] != corner[y * width + x + step]) return false;
        }
      }
    }
    return true;
  };
  const Index rows = std::min<Index>(3, height);
  const Index cols = std::min<Index>(3, width);
  for (Index y = 0; y + rows <= height; ++y) {
    if (rows > 1 && repeats(patch + y * width, rows - 1, width, width)) return true;
    for (Index x = 0; x + cols <= width; ++x) {
      const float* corner = patch + y * width + x;
      if (y == 0 && cols > 1 && repeats(corner, height, cols - 1, 1)) return true;
      if (repeats(corner, rows, cols - 1, 1) && repeats(corner, rows - 1, 1, width)) return true;
    }
  }
  return false;
}

// The largest patches of which the picture has enough without gaps.
Index measuring_side(const Picture& picture, Job& job) {
  const auto n_whole = [&](Index side, Index wanted) {
    if (!picture.has_gaps()) return picture.grid(side, 1).n_patches();
    return picture.sample(side, wanted, [](const float*) { return true; }, job).rows;
  };
  for (Index side = kSpectrumSide; side > 2; --side) {
    const Index wanted = kPatchesPerValue * picture.grid(side, 1).patch_size();
    // Asking for more widens the search, so that a small part with data is found.
    if (n_whole(side, std::max(wanted, kMostSamples)) >= wanted) return side;
  }
  require(n_whole(2, kMostSamples) > 0,
          "image has too few neighbouring pixels with data to measure its noise: give sigma");
  return 2;
}

// Patches that hold the noise in full: it is gone from flat areas, and weakened in clipped ones.
Matrix<float> noisy_patches(const Picture& picture, Index side, Job& job) {
  const PatchGrid grid = picture.grid(side, 1);
  const Index size = grid.patch_size();
  Index n_edges = 0;
  std::vector<Index> n_clipped;
  const auto is_noisy = [&](const float* patch) {
    const bool has_flat = has_flat_spot(patch, grid, picture.channels());
    bool varies = false;
    Index clipped = 0;
    for (Index c = 0; c < picture.channels(); ++c, patch += size) {
      varies = varies || !std::equal(patch + 1, patch + size, patch);
      for (Index i = 0; i < size; ++i) clipped += picture.is_clipped(c, patch[i]) ? 1 : 0;
    }
    if (!has_flat) n_clipped.push_back(clipped);
    n_edges += has_flat && varies ? 1 : 0;
    return !has_flat;
  };
  Matrix<float> patches = picture.sample(side, kMostSamples, is_noisy, job);
  // In a drawing, nearly all that varies is an edge between flat areas, and the rest is where edges crowd.
  if (patches.rows <= n_edges / 8) return {};

  // Strong noise clips some pixels of most patches, so enough of the least clipped always stay.
  std::vector<Index> sorted = n_clipped;
  const auto last = sorted.begin() + std::min(patches.rows, kPatchesPerValue * size) - 1;
  std::nth_element(sorted.begin(), last, sorted.end());
  Index count = 0;
  for (Index i = 0; i < patches.rows; ++i) {
    if (n_clipped[i] > *last) continue;
    if (count < i) std::copy_n(patches.row(i), patches.cols, patches.row(count));
    ++count;
  }
  patches.rows = count;
  patches.values.resize(count * patches.cols);
  return patches;
}

// The principal axes of colour in the finest detail, strongest first. Every patch has the same say, so that
// edges do not decide.
Matrix<double> colour_axes(const Matrix<float>& patches, const PatchGrid& grid, Index channels, Job& job) {
  constexpr Index kMostPatches = 2048;
  const Index width = grid.across.window;
  const Index right = width > 1 ? 1 : 0;
  const Index below = grid.down.window > 1 ? width : 0;
  Matrix<double> total(channels, channels);
  for (Index i = 0; i < std::min(patches.rows, channels > 1 ? kMostPatches : 0); ++i) {
    double products[kMostChannels][kMostChannels] = {};
    double trace = 0;
    for (Index j = 0; j + below < grid.patch_size(); ++j) {
      if (j % width + right == width) continue;
      double detail[kMostChannels];
      for (Index c = 0; c < channels; ++c) {
        const float* pixel = patches.row(i) + c * grid.patch_size() + j;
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

Matrix<float> along_axis(const Matrix<float>& patches, const double* axis, Index channels) {
  Matrix<float> planes(patches.rows, patches.cols / channels);
  for (Index i = 0; i < planes.rows; ++i) {
    for (Index c = 0; c < channels; ++c) {
      const auto weight = static_cast<float>(axis[c]);
      for (Index j = 0; j < planes.cols; ++j) planes(i, j) += weight * patches(i, c * planes.cols + j);
    }
  }
  return planes;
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

Noise measure_noise(const Picture& picture, Job& job) {
  const Index channels = picture.channels();
  if (channels == 0) return {};
  const Index side = measuring_side(picture, job);
  const Matrix<float> patches = noisy_patches(picture, side, job);
  if (patches.rows < 2) return {};

  Noise noise{0, colour_axes(patches, picture.grid(side, 1), channels, job), {}, 0, 0};
  std::vector<Spectrum> spectra = spectra_along(noise.axes, patches, job);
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
