// How much say the cells and the planes have in a prediction. Both descend the log loss of samples that
// neither has learned, so the probabilities are calibrated, and whichever fits the noise is ignored.
#pragma once

#include <array>
#include <vector>

#include "fewatoms/views.hpp"

namespace fewatoms::detail::bidirectional {

/// What speaks for one class: the log of its cells' votes, and its plane's score.
using Evidence = std::array<double, 2>;

/// The evidence for some classes about a sample that is not learned yet.
struct Trial {
  std::vector<Evidence> evidence;
  Index truth = 0;  ///< The place of the sample's own class.
};

struct Calibration {
  static constexpr double kMostSay = 10;

  double logit(const Evidence& evidence) const { return say[0] * evidence[0] + say[1] * evidence[1]; }

  /// One Newton step, for a stream.
  void update(const Trial& trial);
  void fit(const std::vector<Trial>& trials);

  std::array<double, 2> say{1, 0};
  std::array<double, 3> curvature{};  ///< The upper triangle of the loss's second derivatives.
};

}  // namespace fewatoms::detail::bidirectional
