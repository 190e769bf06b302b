#include "restoration/ceiling.hpp"

#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "linalg/product.hpp"

namespace fewatoms::detail {
namespace {

// What the quiet parts hold.
struct Room {
  double mean;   ///< The variance over all frequencies, which bounds noise of any spectrum.
  double white;  ///< That of a typical frequency.
};

// The patches less their means, but for those too plain to hold the noise in question, as a painted or
// clipped background is.
Matrix<float> busy_patches(Matrix<float> patches, double variance) {
  const auto size = static_cast<double>(patches.cols);
  Index count = 0;
  for (Index i = 0; i < patches.rows; ++i) {
    const auto mean = static_cast<float>(std::accumulate(patches.row(i), patches.row(i + 1), 0.0) / size);
    float* kept = patches.row(count);
    std::transform(patches.row(i), patches.row(i + 1), kept, [mean](float value) { return value - mean; });
    if (std::inner_product(kept, kept + patches.cols, kept, 0.0) > size * variance / 2) ++count;
  }
  patches.rows = count;
  patches.values.resize(count * patches.cols);
  return patches;
}

// Unit rows: evenly spaced frequencies under a Hann window, which keeps a tone from leaking far.
Matrix<float> tapered_waves(Index size) {
  constexpr Index kMostWaves = 512;
  const double pi = std::acos(-1.0);
  std::vector<double> taper(size);
  for (Index i = 0; i < size; ++i)
    taper[i] = std::pow(std::sin(pi * (static_cast<double>(i) + 0.5) / static_cast<double>(size)), 2);
  Matrix<float> waves(std::min(size, kMostWaves), size);
  std::vector<double> wave(size);
  for (Index k = 0; k < waves.rows; ++k) {
    const double frequency = pi * static_cast<double>(k) / static_cast<double>(waves.rows);
    const double twice = 2 * std::cos(frequency);
    double value = std::cos(frequency / 2);
    double before = value;
    for (Index i = 0; i < size; ++i) {
      wave[i] = taper[i] * value;
      before = std::exchange(value, twice * value - before);
    }
    const double scale = 1 / std::sqrt(std::inner_product(wave.begin(), wave.end(), wave.begin(), 0.0));
    for (Index i = 0; i < size; ++i) waves(k, i) = static_cast<float>(scale * wave[i]);
  }
  return waves;
}

// Long windows: the median of each band over its frequencies and all places, which sweeps and tones leave be.
std::optional<Room> room_between_tones(const Matrix<float>& windows, const Sheet& sheet, Job& job) {
  constexpr Index kFewestWindows = 8;
  constexpr double kMedianOfSquares = 0.455;
  if (windows.rows < kFewestWindows) return {};
  const Matrix<float> across = tapered_waves(sheet.width);
  const Matrix<float> down = tapered_waves(sheet.height);
  Matrix<float> lines(windows.rows * sheet.height, across.rows);
  multiply<float>(MatrixView<const float>(windows.row(0), lines.rows, sheet.width), transposed(across.view()),
                  lines.view(), job);
  const Index n_down = std::min<Index>(8, down.rows);
  const Index n_across = std::min<Index>(n_down > 1 ? 8 : 16, across.rows);
  std::vector<std::vector<double>> bands(n_down * n_across);
  for (Index i = 0; i < windows.rows; ++i) {
    for (Index y = 0; y < down.rows; ++y) {
      for (Index x = 0; x < across.rows; ++x) {
        float sum = 0;
        for (Index j = 0; j < sheet.height; ++j) sum += down(y, j) * lines(i * sheet.height + j, x);
        bands[y * n_down / down.rows * n_across + x * n_across / across.rows].push_back(sum * sum);
      }
    }
  }
  // The coarsest band is the scene's.
  std::vector<double> variances(bands.size() - 1);
  std::transform(bands.begin() + 1, bands.end(), variances.begin(),
                 [](const std::vector<double>& band) { return median(band) / kMedianOfSquares; });
  const double sum = std::accumulate(variances.begin(), variances.end(), 0.0);
  return Room{sum / static_cast<double>(variances.size()), median(variances)};
}

// Blocks of nine values, which fit between strokes. The part of a block that a half turn keeps and the part
// that it negates have independent noise, even if that was smoothed. So each is measured where, in its patch,
// the other is quietest.
std::optional<Room> room_between_strokes(const Matrix<float>& patches, const Sheet& sheet, Job& job) {
  constexpr Index kFewestPatches = 64;
  constexpr Index kMostPatches = 1024;
  constexpr double kMedianOfFourSquares = 3.357;
  const Index rows = sheet.height > 1 ? 3 : 1;
  const Index cols = 9 / rows;
  if (patches.rows < kFewestPatches || sheet.height < rows || sheet.width < cols) return {};
  std::vector<double> kept_parts;
  std::vector<double> negated_parts;
  for (Index i = 0; i < std::min(patches.rows, kMostPatches); ++i) {
    std::pair<double, double> by_kept{HUGE_VAL, 0};
    std::pair<double, double> by_negated = by_kept;
    for (Index y = 0; y + rows <= sheet.height; ++y) {
      for (Index x = 0; x + cols <= sheet.width; ++x) {
        double block[9];
        for (Index j = 0; j < 9; ++j) block[j] = patches(i, (y + j / cols) * sheet.width + x + j % cols);
        const double mean = std::accumulate(block, block + 9, 0.0) / 9;
        double kept = 0;
        double negated = 0;
        for (Index j = 0; j < 9; ++j) {
          kept += std::pow((block[j] + block[8 - j]) / 2 - mean, 2);
          negated += std::pow((block[j] - block[8 - j]) / 2, 2);
        }
        by_kept = std::min(by_kept, {kept, negated});
        by_negated = std::min(by_negated, {negated, kept});
      }
    }
    negated_parts.push_back(by_kept.second);
    kept_parts.push_back(by_negated.second);
  }
  job.checkpoint();
  const double kept = median(std::move(kept_parts)) / kMedianOfFourSquares;
  const double negated = median(std::move(negated_parts)) / kMedianOfFourSquares;
  return Room{(kept + negated) / 2, std::min(kept, negated)};
}

// Short windows follow sweeps, and long ones part tones. A signal's have the square of these sides.
std::vector<Index> sides_of_windows(const Point& size) {
  if (count_axes(size) == 1) return {8, 16, 45};
  return {16, 45};
}

}  // namespace

void keep_under_ceiling(std::vector<Spectrum>& spectra, const Matrix<double>& axes, const Picture& picture,
                        const Matrix<float>& patches, const Sheet& sheet, Job& job) {
  constexpr double kSlack = 3;  // Noise that was clipped, rounded or smoothed is not quite even.
  constexpr Index kMostValues = 0x8000;
  const Index channels = picture.channels();
  const auto lower = [&](Index k, const Matrix<float>& all, const Sheet& shape, const auto& find_room) {
    const double variance = spectra[k].moment(1);
    const auto room = find_room(busy_patches(along_axis(all, axes.row(k), channels), variance), shape, job);
    if (!room || variance <= kSlack * room->mean) return false;
    spectra[k].replace_by_white(std::min(variance, room->white));
    return true;
  };
  // Compression leaves the colours flat in places, so they only follow the strongest axis.
  if (lower(0, patches, sheet, room_between_strokes)) {
    for (Index k = 1; k < channels; ++k) lower(k, patches, sheet, room_between_strokes);
  }
  for (const Index side : sides_of_windows(picture.size())) {
    const Sheet wide = sheet_of(picture.size(), side);
    if (wide.size() < kSpectrumSide * kSpectrumSide) continue;
    const auto is_noisy = [&](const float* patch) { return !has_flat_spot(patch, wide, channels); };
    const Matrix<float> windows = picture.sample(wide.window, kMostValues / wide.size(), is_noisy, job);
    for (Index k = 0; k < channels; ++k) lower(k, windows, wide, room_between_tones);
  }
}

}  // namespace fewatoms::detail
