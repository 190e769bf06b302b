#include "fewatoms/denoise.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "input/results.hpp"
#include "input/samples.hpp"
#include "restoration/passes.hpp"
#include "runtime/check.hpp"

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

// Copies line y of the image, with `planes` in place of its noisy values if they are given.
template <class Pixel>
void write_line(const Picture& picture, Index y, const Matrix<float>* planes, Matrix<double>& line,
                MatrixView<Pixel> result) {
  read_rows(picture.image(), y, line.view(), "image");
  if (planes != nullptr) picture.restore(planes->view(), line.row(0));
  std::transform(line.values.begin(), line.values.end(), result.row(y), to_pixel<Pixel>);
}

// Runs `pass` to its end, and its guide, if it has one, just ahead of it. Lines are dropped once written.
template <class Pixel>
void write_pass(const Picture& picture, Estimator& pass, Estimator* guide, MatrixView<Pixel> result,
                Job& job) {
  job.begin("denoising", picture.height());
  Matrix<float> planes(picture.channels(), picture.width());
  Matrix<double> line(1, result.cols);
  for (Index y = 0; !pass.is_done();) {
    while (guide != nullptr && guide->n_final() < pass.next_end()) guide->step(job);
    pass.step(job);
    job.advance(pass.n_final() - y);
    for (; y < pass.n_final(); ++y) {
      pass.read(y, 1, planes.row(0));
      write_line(picture, y, &planes, line, result);
    }
    pass.drop_above(y);
    if (guide != nullptr) guide->drop_above(y);
  }
}

}  // namespace
}  // namespace detail

double estimate_noise(const Samples& image, Index channels, const Execution& execution) {
  detail::Job job(execution);
  const detail::Picture picture(image, channels, job);
  return detail::measure_noise(picture, job).sigma;
}

template <class Pixel>
double denoise(const Samples& image, Index channels, const DenoiseOptions& options, MatrixView<Pixel> result,
               const Execution& execution) {
  using detail::require;
  detail::Job job(execution);
  detail::Picture picture(image, channels, job);
  const Index side = options.patch_size.value_or(picture.channels() > 1 ? 6 : 8);
  require(side >= 2 && side <= 16, "patch_size must be from 2 to 16, got ", side);
  require(options.stride >= 1 && options.stride <= side, "stride must be from 1 to the patch size of ", side,
          ", got ", options.stride);
  require(options.sigma.value_or(0) >= 0 && std::isfinite(options.sigma.value_or(0)),
          "sigma must be finite and not negative, got ", options.sigma.value_or(0));
  detail::require_shape(result, image.rows, image.cols, "result");
  const detail::Noise noise =
      options.sigma ? detail::white_noise(picture, *options.sigma) : detail::measure_noise(picture, job);
  if (noise.is_negligible() || picture.grid(side, 1).patch_size() == 1) {
    Matrix<double> line(1, image.cols);
    for (Index y = 0; y < image.rows; ++y) detail::write_line(picture, y, nullptr, line, result);
    return noise.sigma;
  }

  picture.mix(noise.mixing(-1), noise.mixing(1));
  detail::Estimator coding = detail::coding_pass(picture, side, options.stride, noise, job);
  if (options.refine) {
    detail::Estimator grouping = detail::grouping_pass(picture, side, coding, job);
    detail::write_pass(picture, grouping, &coding, result, job);
  } else {
    detail::write_pass(picture, coding, nullptr, result, job);
  }
  return noise.sigma;
}

#define FEWATOMS_INSTANTIATE(Pixel) \
  template double denoise(const Samples&, Index, const DenoiseOptions&, MatrixView<Pixel>, const Execution&);
FEWATOMS_INSTANTIATE(std::uint8_t)
FEWATOMS_INSTANTIATE(std::uint16_t)
FEWATOMS_INSTANTIATE(float)
FEWATOMS_INSTANTIATE(double)
#undef FEWATOMS_INSTANTIATE

}  // namespace fewatoms
