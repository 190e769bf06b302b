// A coder's answer for one unit atom alone, with which K-SVD refits a coefficient.
#pragma once

namespace fewatoms::detail {

/// The best coefficient is the atom's correlation, less `threshold` in magnitude, times `factor`.
struct Shrinkage {
  double threshold = 0;
  double factor = 1;
  bool positive = false;
};

}  // namespace fewatoms::detail
