#include "fewatoms/denoise.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "linalg/decompositions.hpp"
#include "restoration/coding_pass.hpp"
#include "restoration/cosines.hpp"
#include "restoration/ridge_pass.hpp"
#include "restoration/tiles.hpp"
#include "runtime/check.hpp"

namespace fewatoms {
namespace detail {
namespace {

// The sizes for a signal, an image and a volume, chosen on other data than the manual's figures. Stacks go
// from large patches, which match reliably, to small ones, which keep detail.
struct Plan {
  Index grey_side;
  Index colour_side;
  Index longest_side;
  Index margin;
  Stacking stackings[3];
};
constexpr Plan kPlans[kAxes] = {
    {48, 32, 256, 1024, {{96, 24, 32, 1024}, {48, 24, 32, 1024}, {24, 12, 32, 1024}}},
    {8, 6, 16, 24, {{11, 7, 32, 20}, {8, 6, 48, 20}, {6, 4, 64, 20}}},
    {4, 4, 8, 8, {{6, 4, 48, 4}, {5, 4, 48, 4}, {4, 3, 48, 4}}},
};

// Each round starts from the last estimate plus a share of what that removed, and takes this share of the
// noise's variance for its ridge: an estimate understates the signal.
constexpr float kReturned[] = {1, 0.8F, 0.65F};
constexpr Ridge kRidge{0.62F};

// The codes keep a say in the result: they know textures that have no like patches nearby.
constexpr float kShareOfCodes = 0.1F;

Field blend(Field field, const Field& other, float share) {
  return combined(std::move(field), other,
                  [share](float own, float others) { return own + share * (others - own); });
}

Field refine(const Field& noisy, const Field& coded, const Plan& plan, Job& job) {
  Field estimate = coded;
  for (std::size_t round = 0; round < std::size(kReturned); ++round) {
    estimate =
        ridge_pass(blend(estimate, noisy, kReturned[round]), estimate, plan.stackings[round], kRidge, job);
    job.advance(1);
  }
  return blend(std::move(estimate), coded, kShareOfCodes);
}

double denoise_picture(Picture& picture, const DenoiseOptions& options, const Write& write, Job& job) {
  const Plan& plan = kPlans[count_axes(picture.size()) - 1];
  const Index side = options.patch_size.value_or(picture.channels() > 1 ? plan.colour_side : plan.grey_side);
  require(side >= 2 && side <= plan.longest_side, "patch_size must be from 2 to ", plan.longest_side,
          ", got ", side);
  require(options.stride >= 1 && options.stride <= side, "stride must be from 1 to the patch size of ", side,
          ", got ", options.stride);
  require(options.sigma.value_or(0) >= 0 && std::isfinite(options.sigma.value_or(0)),
          "sigma must be finite and not negative, got ", options.sigma.value_or(0));
  const Noise noise = options.sigma ? white_noise(picture, *options.sigma) : measure_noise(picture, job);
  if (noise.is_negligible() || volume(picture.size()) == 1) {
    restore_tiles(picture, 0, "denoising", 0, nullptr, write, job);
    return noise.sigma;
  }
  const Matrix<double> colours = opponent_colours(picture.channels());
  picture.mix(product<double>(colours.view(), noise.mixing(-1).view(), job),
              product<double>(noise.mixing(1).view(), transposed(colours.view()), job));
  // A guide is better for keeping faint detail, with some noise.
  const CodingPass coding(picture, side, options.stride, noise, options.refine ? 0.3 : 1.2, job);
  const auto restore = [&](const Box& box) {
    const Field noisy = picture.read(box);
    Field estimate = coding.run(noisy, job);
    job.advance(1);
    return options.refine ? refine(noisy, estimate, plan, job) : std::move(estimate);
  };
  const Index steps = 1 + (options.refine ? std::size(kReturned) : 0);
  restore_tiles(picture, plan.margin, "denoising", steps, restore, write, job);
  return noise.sigma;
}

}  // namespace
}  // namespace detail

double estimate_noise(const Samples& image, const ImageLayout& layout, const Execution& execution) {
  detail::Job job(execution);
  detail::Picture picture({image, layout}, job);
  return detail::measure_noise(picture, job).sigma;
}

template <class Pixel>
double denoise(const Samples& image, const ImageLayout& layout, const DenoiseOptions& options,
               MatrixView<Pixel> result, const Execution& execution) {
  detail::Job job(execution);
  detail::Picture picture({image, layout}, job);
  return detail::denoise_picture(picture, options, detail::writer_of(result, image), job);
}

#define FEWATOMS_INSTANTIATE(Pixel)                                                                     \
  template double denoise(const Samples&, const ImageLayout&, const DenoiseOptions&, MatrixView<Pixel>, \
                          const Execution&);
FEWATOMS_INSTANTIATE(std::uint8_t)
FEWATOMS_INSTANTIATE(std::uint16_t)
FEWATOMS_INSTANTIATE(float)
FEWATOMS_INSTANTIATE(double)
#undef FEWATOMS_INSTANTIATE

}  // namespace fewatoms
