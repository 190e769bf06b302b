// Weights in place of the copies of a row. The objective stays the same.
#pragma once

#include <vector>

#include "learning/kept_rows.hpp"

namespace fewatoms::detail {

/// Each different row once, in an order that depends only on the values. `weights`, which the result's source
/// points to, gets the sums over their copies.
template <class T>
KeptRows merge_copies(const KeptRows& rows, std::vector<double>& weights, Job& job);

/// If a few rows' copies are the great majority, they would fill every batch, and the atoms that the other
/// rows need would pass for unused. Then about as many copies stay as there are other rows.
template <class T>
KeptRows thin_copies(const KeptRows& rows, Job& job);

}  // namespace fewatoms::detail
