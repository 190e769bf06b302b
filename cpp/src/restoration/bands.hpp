// Averaging overlapping estimates of patches, from the top of an image down, in bounded memory.
#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "fewatoms/patches.hpp"
#include "runtime/job.hpp"

namespace fewatoms::detail {

/// The weighted sums of the estimates over some lines.
class Band {
 public:
  /// `grid` is that of one channel of the whole image.
  Band(const PatchGrid& grid, Index channels);

  Index top() const { return top_; }
  Index height() const { return height_; }
  void reset(Index top, Index height);
  /// Adds the estimate `patch`, plus each channel's mean if given, with its corner at (y, x) of the image.
  void add(Index y, Index x, const float* patch, const float* means, float weight);

 private:
  friend class Estimator;

  Index window_height_;
  Index window_width_;
  Index width_;
  Index channels_;
  std::vector<float> taper_;
  std::vector<float> ones_;
  Index top_ = 0;
  Index height_ = 0;
  std::vector<float> sums_;  ///< Per line: each channel, then the weights.
};

/// One pass over the image. Threads fill bands side by side, which are then added from the top, so the order
/// of summing is fixed.
class Estimator {
 public:
  /// Fills `band` from the rows of patches [first, first + count).
  using Fill = std::function<void(Index first, Index count, Band& band, int worker)>;

  /// Estimates land at most `reach` lines from the patch that they are made for.
  Estimator(const PatchGrid& grid, Index channels, Index reach, Fill fill, const Job& job);

  bool is_done() const { return next_row_ == grid_.down.count(); }
  /// The lines above this one are final.
  Index n_final() const;
  /// The next step works on lines above this one.
  Index next_end() const;
  void step(Job& job);
  /// Copies final lines into `planes`, channel after channel.
  void read(Index top, Index rows, float* planes) const;
  void drop_above(Index line);

 private:
  Index step_rows() const;

  PatchGrid grid_;
  Index channels_;
  Index reach_;
  Fill fill_;
  Index band_rows_;
  std::vector<Band> bands_;
  Index next_row_ = 0;
  Index top_ = 0;
  std::deque<std::vector<float>> lines_;
};

}  // namespace fewatoms::detail
