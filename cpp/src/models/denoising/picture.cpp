#include "models/denoising/picture.hpp"

#include <cmath>
#include <limits>
#include <numeric>

#include "fewatoms/whitening.hpp"
#include "kernels/samples.hpp"
#include "runtime/check.hpp"
#include "runtime/shuffle.hpp"

namespace fewatoms::detail {

Picture::Picture(const Samples& image, Index channels, Job& job) : image_(image), channels_(channels) {
  constexpr Index kMostChannels = 4;
  require(channels >= 1 && channels <= kMostChannels, "image must have from 1 to 4 channels, got ", channels);
  require(image.rows > 0 && image.cols > 0, "image is empty");
  require_valid(image, "image");
  require(image.cols % channels == 0, "image has lines of ", image.cols,
          " values, which are not whole pixels");
  lowest_ = std::numeric_limits<double>::max();
  highest_ = -lowest_;
  Matrix<double> line(1, image.cols);
  for (Index y = 0; y < image.rows; ++y) {
    read_rows(image, y, line.view(), "image");
    double lowest = lowest_;
    double highest = highest_;
    for (const double value : line.values) {
      lowest = std::min(lowest, value);
      highest = std::max(highest, value);
    }
    lowest_ = lowest;
    highest_ = highest;
    job.checkpoint();
  }
  middle_ = lowest_ / 2 + highest_ / 2;
  unit_ = highest_ / 2 - lowest_ / 2;
}

PatchGrid Picture::grid(Index side, Index stride) const {
  const auto axis = [&](Index size) { return PatchAxis{size, std::min(side, size), stride, true}; };
  return {axis(height()), axis(width()), 1};
}

void Picture::read(Index top, Index left, Index rows, Index cols, float* planes,
                   std::vector<double>& scratch) const {
  Samples region = image_.middle_rows(top, rows);
  region.data = static_cast<const char*>(region.data) + left * channels_ * region.col_bytes;
  region.cols = cols * channels_;
  scratch.resize(rows * region.cols);
  read_rows(region, 0, MatrixView<double>(scratch.data(), rows, region.cols), "image");
  const double scale = 1 / std::max(unit_, std::numeric_limits<double>::min());
  for (Index c = 0; c < channels_; ++c) {
    for (Index i = 0; i < rows * cols; ++i)
      *planes++ = static_cast<float>((scratch[i * channels_ + c] - middle_) * scale);
  }
}

Matrix<float> Picture::sample(Index side, Index wanted, const std::function<bool(float*)>& accept,
                              Job& job) const {
  constexpr Index kTriesPerPatch = 16;
  const PatchGrid places = grid(side, 1);
  Matrix<float> patches(std::min(wanted, places.n_patches()), places.patch_size() * channels_);
  Random random;
  const Shuffle order(places.n_patches(), random);
  std::vector<double> scratch;
  Index count = 0;
  for (Index i = 0; i < std::min(places.n_patches(), kTriesPerPatch * wanted) && count < patches.rows; ++i) {
    const Index place = order[i];
    read(place / places.across.count(), place % places.across.count(), places.down.window,
         places.across.window, patches.row(count), scratch);
    if (accept(patches.row(count))) ++count;
    if (i % 1024 == 0) job.checkpoint();
  }
  patches.rows = count;
  patches.values.resize(count * patches.cols);
  return patches;
}

// Along their weakest principal axes, patches hold little but noise. One half of the patches finds the axes
// and the other is measured, since axes look weaker than they are on the patches that chose them. The median
// ignores edges.
double noise_level(const Picture& picture, int n_threads, Job& job) {
  constexpr Index kMostPatches = 16384;
  constexpr Index kPatchesPerValue = 32;
  const auto n_values = [&](Index side) { return picture.grid(side, 1).patch_size() * picture.channels(); };
  Index side = picture.channels() == 1 ? 7 : 5;
  while (side > 2 && picture.grid(side, 1).n_patches() < kPatchesPerValue * n_values(side)) --side;
  const Index size = n_values(side);
  // Saturated areas have lost their noise.
  const auto varies = [&](const float* patch) { return !std::equal(patch + 1, patch + size, patch); };
  const Matrix<float> patches = picture.sample(side, kMostPatches, varies, job);
  const Index half = patches.rows / 2;
  if (half == 0) return 0;

  const Execution silent{n_threads, {}};
  const Whitening<double> rotation(Moments::of<double>(patches.view().middle_rows(0, half), silent),
                                   {WhiteningMethod::kPca, {}, 0, 0}, silent);
  Matrix<double> rotated(half, size);
  rotation.transform(patches.view().middle_rows(half, half), rotated.view(), silent);
  const Index n_weak = (size + 4) / 5;
  std::vector<double> squares(half);
  for (Index i = 0; i < half; ++i) {
    const double* weak = rotated.row(i) + size - n_weak;
    squares[i] = std::inner_product(weak, weak + n_weak, weak, 0.0);
  }
  std::nth_element(squares.begin(), squares.begin() + half / 2, squares.end());
  // The median of chi-squared, as Wilson and Hilferty approximate it.
  const auto degrees = static_cast<double>(n_weak);
  return std::sqrt(squares[half / 2] / (degrees * std::pow(1 - 2 / (9 * degrees), 3)));
}

}  // namespace fewatoms::detail
