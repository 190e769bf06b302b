// Each patch less its mean is coded until its error is what the noise explains, and the overlapping estimates
// are averaged (Elad and Aharon). Estimates from fewer atoms carry less noise, and weigh more.
#include "fewatoms/denoise.hpp"

#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>
#include <utility>

#include "fewatoms/dictionary_learning.hpp"
#include "kernels/atom_updates.hpp"
#include "kernels/overlap.hpp"
#include "kernels/patches.hpp"
#include "kernels/results.hpp"
#include "kernels/samples.hpp"
#include "models/denoising/picture.hpp"
#include "models/encoder.hpp"
#include "runtime/buffer.hpp"
#include "runtime/level.hpp"

namespace fewatoms {
namespace detail {
namespace {

constexpr double kPi = 3.14159265358979323846;

// `count` cosines along an axis, of evenly spaced frequencies. All but the first have mean zero.
Matrix<double> cosines(Index count, Index size) {
  Matrix<double> waves(size > 1 ? count : 1, size);
  for (Index k = 0; k < waves.rows; ++k) {
    const double frequency = kPi * static_cast<double>(k) / static_cast<double>(count);
    double* wave = waves.row(k);
    for (Index i = 0; i < size; ++i) wave[i] = std::cos(frequency * (static_cast<double>(i) + 0.5));
    const double mean = k > 0 ? std::accumulate(wave, wave + size, 0.0) / static_cast<double>(size) : 0;
    for (Index i = 0; i < size; ++i) wave[i] -= mean;
  }
  return waves;
}

// The discrete cosine basis without its flat atoms. Brightness, which holds most detail, gets extra
// frequencies.
Matrix<float> cosine_atoms(const PatchGrid& grid, Index channels) {
  const Matrix<double> colours = cosines(channels, channels);
  Matrix<float> atoms(0, grid.patch_size() * channels);
  for (Index colour = 0; colour < channels; ++colour) {
    const auto waves = [&](Index size) { return cosines(colour == 0 ? 2 * size : size, size); };
    const Matrix<double> down = waves(grid.down.window);
    const Matrix<double> across = waves(grid.across.window);
    for (Index k = 1; k < down.rows * across.rows; ++k, ++atoms.rows) {
      for (Index j = 0; j < atoms.cols; ++j) {
        const Index place = j % grid.patch_size();
        atoms.values.push_back(static_cast<float>(colours(colour, j / grid.patch_size()) *
                                                  down(k / across.rows, place / across.cols) *
                                                  across(k % across.rows, place % across.cols)));
      }
    }
  }
  return atoms;
}

float center(const float* patch, Index channels, Index plane_size, float* centered, float* means) {
  return dispatch([&](auto level) {
    return OverlapKernels<decltype(level)>::center(patch, channels, plane_size, centered, means);
  });
}

Matrix<float> learn_atoms(const Picture& picture, const PatchGrid& grid, Index side, const OmpOptions& coder,
                          const Execution& execution, Job& job) {
  Matrix<float> atoms = cosine_atoms(grid, picture.channels());
  std::vector<float> means(picture.channels());
  // Patches that hold only noise have empty codes, and teach nothing.
  const auto has_detail = [&](float* patch) {
    return center(patch, picture.channels(), grid.patch_size(), patch, means.data()) >
           *coder.max_squared_error;
  };
  const Matrix<float> patches = picture.sample(side, 100 * atoms.rows, has_detail, job);
  // From fewer patches, atoms would learn the noise.
  if (patches.rows < 8 * atoms.rows) return atoms;
  LearnerOptions options;
  options.coder = coder;
  options.batch_size = 2 * atoms.rows;
  options.n_epochs = 1;
  options.tol = 0;
  options.replace_atoms = false;
  DictionaryLearner<float> learner(options, atoms);
  learner.fit(patches, execution);
  return learner.dictionary();
}

// The weighted sums of the estimates over some lines: one plane per channel, and last the weights.
struct Band {
  Index top = 0;
  Index height = 0;
  Index width = 0;
  std::vector<float> sums;

  float* line(Index plane, Index y) { return sums.data() + (plane * height + y - top) * width; }
};

struct Plan {
  const Picture& picture;
  PatchGrid grid;
  double error;
  Matrix<float> atoms;
  Encoder<float> encoder;
  std::vector<float> taper;
};

// One thread's share of the work: a tile of patches at a time.
class TileCleaner {
 public:
  explicit TileCleaner(const Plan& plan)
      : plan_(plan),
        channels_(plan.picture.channels()),
        patches_(kTile, plan.atoms.cols),
        means_(kTile, channels_),
        detail_(plan.atoms.cols),
        zeros_(plan.atoms.cols) {}

  // Fills the band that the rows of patches [first, first + count) cover.
  void clean(Index first, Index count, Band& band, Job& job) {
    PatchGrid grid = plan_.grid;
    band.top = grid.down.start(first);
    band.height = grid.down.size = grid.down.start(first + count - 1) + grid.down.window - band.top;
    band.width = grid.across.size;
    band.sums.assign((channels_ + 1) * grid.image_size(), 0);
    planes_.resize(channels_ * grid.image_size());
    plan_.picture.read(band.top, 0, band.height, band.width, planes_.data(), scratch_);
    for (Index start = 0; start < grid.n_patches(); start += kTile) {
      const Index size = std::min(kTile, grid.n_patches() - start);
      clean_tile(grid, start, size, band, job);
      job.advance(size);
      job.checkpoint();
    }
  }

 private:
  static constexpr Index kTile = 192;

  void clean_tile(const PatchGrid& grid, Index first, Index count, Band& band, Job& job) {
    const Index plane_size = grid.patch_size();
    for (Index c = 0; c < channels_; ++c) {
      copy_patches(planes_.data() + c * grid.image_size(), grid, first,
                   patches_.view().middle_rows(0, count).middle_cols(c * plane_size, plane_size));
    }
    // Patches that hold more than noise move to the front, and only they are coded.
    Index code_of[kTile];
    Index n_coded = 0;
    for (Index i = 0; i < count; ++i) {
      const float square =
          center(patches_.row(i), channels_, plane_size, patches_.row(n_coded), means_.row(i));
      code_of[i] = square > plan_.error ? n_coded++ : -1;
    }
    codes_.clear();
    plan_.encoder.append_codes(patches_.view().middle_rows(0, n_coded), workspace_, codes_, job);

    const Index across = grid.across.count();
    dispatch([&](auto level) {
      using Level = decltype(level);
      for (Index i = 0; i < count; ++i) {
        const Index start = code_of[i] < 0 ? 0 : codes_.starts[code_of[i]];
        const Index n_used = code_of[i] < 0 ? 0 : codes_.starts[code_of[i] + 1] - start;
        AtomKernels<Level, float>::combine(
            0, zeros_.data(), 1, {codes_.atoms.data() + start, codes_.values.data() + start, n_used},
            plan_.atoms.view(), detail_.data());
        const float weight = 1 / static_cast<float>(1 + n_used);
        const Index y = band.top + grid.down.start((first + i) / across);
        const Index x = grid.across.start((first + i) % across);
        for (Index c = 0; c <= channels_; ++c) {
          const bool is_pixel = c < channels_;
          OverlapKernels<Level>::add(is_pixel ? detail_.data() + c * plane_size : zeros_.data(),
                                     is_pixel ? means_(i, c) : 1, weight, plan_.taper.data(),
                                     {band.line(c, y) + x, grid.down.window, grid.across.window, band.width});
        }
      }
    });
  }

  const Plan& plan_;
  Index channels_;
  Matrix<float> patches_;
  Matrix<float> means_;
  std::vector<float> detail_;
  std::vector<float> zeros_;
  std::vector<float> planes_;
  std::vector<double> scratch_;
  Encoder<float>::Workspace workspace_;
  SparseCodes<float> codes_;
};

// A patch's estimate is best in its middle.
std::vector<float> taper_of(const PatchGrid& grid) {
  const auto height = [](Index i, Index size) {
    return std::sin(kPi * static_cast<double>(i + 1) / static_cast<double>(size + 1));
  };
  std::vector<float> taper(grid.patch_size());
  for (Index j = 0; j < grid.patch_size(); ++j) {
    taper[j] = static_cast<float>(height(j / grid.across.window, grid.down.window) *
                                  height(j % grid.across.window, grid.across.window));
  }
  return taper;
}

template <class Pixel>
Pixel to_pixel(double value) {
  if constexpr (std::is_integral_v<Pixel>) {
    return static_cast<Pixel>(std::lrint(std::clamp<double>(value, 0, std::numeric_limits<Pixel>::max())));
  } else {
    return static_cast<Pixel>(value);
  }
}

// Adds what the band above left unfinished, and writes the lines before `end`.
template <class Pixel>
void finish_band(const Picture& picture, Band& above, Band& band, Index end, MatrixView<Pixel> result) {
  const Index channels = picture.channels();
  for (Index y = band.top; y < above.top + above.height; ++y) {
    for (Index c = 0; c <= channels; ++c) {
      std::transform(above.line(c, y), above.line(c, y) + band.width, band.line(c, y), band.line(c, y),
                     std::plus<>());
    }
  }
  for (Index y = band.top; y < end; ++y) {
    const float* weights = band.line(channels, y);
    for (Index c = 0; c < channels; ++c) {
      const float* sums = band.line(c, y);
      for (Index x = 0; x < band.width; ++x)
        result(y, x * channels + c) = to_pixel<Pixel>(picture.restore(sums[x] / weights[x]));
    }
  }
}

// Threads clean bands side by side, which are then joined from the top, so the order of summing is fixed.
template <class Pixel>
void clean_picture(const Plan& plan, MatrixView<Pixel> result, Job& job) {
  const PatchAxis& down = plan.grid.down;
  const Index band_rows = std::max<Index>(8, 2048 / plan.grid.across.count());
  std::vector<Band> bands(Index{4} * job.threads());
  std::vector<TileCleaner> cleaners;
  cleaners.reserve(job.threads());
  for (int worker = 0; worker < job.threads(); ++worker) cleaners.emplace_back(plan);
  Band above;
  job.begin("denoising", plan.grid.n_patches());
  const Index round_rows = band_rows * static_cast<Index>(bands.size());
  for (Index start = 0; start < down.count(); start += round_rows) {
    const Index rows = std::min(round_rows, down.count() - start);
    const double flops = 2 * static_cast<double>(rows * plan.grid.across.count()) *
                         static_cast<double>(plan.atoms.values.size());
    job.parallel_blocks(rows, band_rows, flops, [&](Index first, Index count, int worker) {
      cleaners[worker].clean(start + first, count, bands[first / band_rows], job);
    });
    for (Index i = 0; i < ceil_div(rows, band_rows); ++i) {
      const Index next = start + (i + 1) * band_rows;
      finish_band(plan.picture, above, bands[i], next < down.count() ? down.start(next) : down.size, result);
      std::swap(above, bands[i]);
    }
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

  const auto n_values = static_cast<double>(grid.patch_size() * channels);
  const double level = std::min(sigma / picture.unit(), 1e3);
  OmpOptions coder;
  // The squared length of pure noise: its mean, plus one standard deviation.
  coder.max_squared_error = level * level * (n_values + std::sqrt(2 * n_values));
  Matrix<float> atoms = detail::learn_atoms(picture, grid, side, coder, execution, job);
  const detail::Encoder<float> encoder(atoms, coder, static_cast<double>(grid.n_patches()), job);
  detail::clean_picture(
      {picture, grid, *coder.max_squared_error, std::move(atoms), encoder, detail::taper_of(grid)}, result,
      job);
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
