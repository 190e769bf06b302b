// The strength of one channel's noise, from coarse detail to fine.
#pragma once

#include <array>

#include "fewatoms/views.hpp"
#include "runtime/job.hpp"

namespace fewatoms::detail {

/// Smaller patches than this only measure white noise.
constexpr Index kSpectrumSide = 8;

/// The principal axes of the patches stand in for frequencies, so that a regular pattern fills only a few.
class Spectrum {
 public:
  /// One flattened patch per row, in random order: at least two, of at least two values.
  Spectrum(Matrix<float> patches, Job& job);

  /// Counts only the white noise that no scene could account for.
  void doubt_white();
  /// These two take other channels' word for a variance, as far as the patches have room for it: of white
  /// noise, and of noise before it was smoothed.
  void expect_white(double variance);
  void expect_smoothed(double variance);
  /// Counts at least this variance at every frequency.
  void raise_to(double variance);
  void replace_by_white(double variance);

  /// The noise's variance at the finest detail.
  double white() const { return white_; }
  /// What the finest detail holds, noise and scene.
  double most_white() const { return most_white_; }
  /// The part of that which no scene could account for.
  double least_white() const { return least_white_; }
  /// Whether it falls ever faster, so that no white noise would show as a level part.
  bool is_steepening() const { return steepens_; }
  /// The noise's variance at the coarsest detail.
  double variance() const { return noise_in(0); }
  /// The mean over all frequencies of the noise's variance to the `exponent`.
  double moment(double exponent) const;

  static constexpr Index kBands = 7;
  using Bands = std::array<double, kBands>;

 private:
  double noise_in(Index band) const;

  double white_ = 0;
  double least_white_ = 0;
  double most_white_ = 0;
  bool steepens_ = false;
  double plateau_ = 0;  ///< The variance before smoothing, as far as it shows.
  Bands quiet_ =
      {};  ///< What the quiet patches hold, noise and scene. Zero unless it falls like smoothed noise.
};

}  // namespace fewatoms::detail
