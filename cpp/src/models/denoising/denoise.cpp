#include "fewatoms/denoise.hpp"

#include <cmath>
#include <cstdint>
#include <limits>

#include "kernels/results.hpp"
#include "kernels/samples.hpp"
#include "models/denoising/passes.hpp"

namespace fewatoms {
namespace detail {
namespace {

template <class Pixel>
Pixel to_pixel(double value) {
  if constexpr (std::is_integral_v<Pixel>) {
    return static_cast<Pixel>(std::lrint(std::clamp<double>(value, 0, std::numeric_limits<Pixel>::max())));
  } else {
    return static_cast<Pixel>(value);
  }
}

// Runs `pass` to its end, and its guide, if it has one, just ahead of it. Lines are dropped once written.
template <class Pixel>
void write_pass(const Picture& picture, Pass& pass, Pass* guide, MatrixView<Pixel> result, Job& job) {
  job.begin("denoising", picture.height());
  Matrix<float> line(picture.channels(), picture.width());
  for (Index y = 0; !pass.is_done();) {
    while (guide != nullptr && guide->n_final() < pass.next_end()) guide->step(job);
    pass.step(job);
    job.advance(pass.n_final() - y);
    for (; y < pass.n_final(); ++y) {
      pass.read(y, 1, line.row(0));
      for (Index c = 0; c < line.rows; ++c) {
        for (Index x = 0; x < line.cols; ++x)
          result(y, x * line.rows + c) = to_pixel<Pixel>(picture.restore(line(c, x)));
      }
    }
    pass.drop_above(y);
    if (guide != nullptr) guide->drop_above(y);
  }
}

template <class Pixel>
void copy_image(const Samples& image, MatrixView<Pixel> result) {
  Matrix<double> line(1, image.cols);
  for (Index y = 0; y < image.rows; ++y) {
    read_rows(image, y, line.view(), "image");
    std::transform(line.values.begin(), line.values.end(), result.row(y), to_pixel<Pixel>);
  }
}

}  // namespace
}  // namespace detail

double estimate_noise(const Samples& image, Index channels, const Execution& execution) {
  detail::Job job(execution);
  const detail::Picture picture(image, channels, job);
  return detail::noise_level(picture, execution.n_threads, job) * picture.unit();
}

template <class Pixel>
double denoise(const Samples& image, Index channels, const DenoiseOptions& options, MatrixView<Pixel> result,
               const Execution& execution) {
  using detail::require;
  const Index side = options.patch_size.value_or(channels == 1 ? 8 : 6);
  require(side >= 2 && side <= 16, "patch_size must be from 2 to 16, got ", side);
  require(options.stride >= 1 && options.stride <= side, "stride must be from 1 to the patch size of ", side,
          ", got ", options.stride);
  require(options.sigma.value_or(0) >= 0 && std::isfinite(options.sigma.value_or(0)),
          "sigma must be finite and not negative, got ", options.sigma.value_or(0));
  detail::Job job(execution);
  const detail::Picture picture(image, channels, job);
  detail::require_shape(result, image.rows, image.cols, "result");
  const double sigma = options.sigma
                           ? *options.sigma
                           : detail::noise_level(picture, execution.n_threads, job) * picture.unit();
  const PatchGrid grid = picture.grid(side, options.stride);
  // Fainter noise than this is lost in the rounding of the arithmetic.
  if (sigma <= 1e-5 * picture.unit() || picture.unit() == 0 || grid.patch_size() == 1) {
    detail::copy_image(image, result);
    return sigma;
  }

  const double level = std::min(sigma / picture.unit(), 1e3);
  detail::Pass coding = detail::coding_pass(picture, side, options.stride, level, job);
  if (options.refine) {
    detail::Pass grouping = detail::grouping_pass(picture, side, level, coding, job);
    detail::write_pass(picture, grouping, &coding, result, job);
  } else {
    detail::write_pass(picture, coding, nullptr, result, job);
  }
  return sigma;
}

#define FEWATOMS_INSTANTIATE(Pixel) \
  template double denoise(const Samples&, Index, const DenoiseOptions&, MatrixView<Pixel>, const Execution&);
FEWATOMS_INSTANTIATE(std::uint8_t)
FEWATOMS_INSTANTIATE(std::uint16_t)
FEWATOMS_INSTANTIATE(float)
FEWATOMS_INSTANTIATE(double)
#undef FEWATOMS_INSTANTIATE

}  // namespace fewatoms
