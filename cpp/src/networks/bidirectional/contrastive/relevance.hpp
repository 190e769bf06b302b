// How much each feature should count in a distance. Every sample is classified by the votes of the others,
// and the features' factors descend the log loss of that (Goldberger et al., neighbourhood components
// analysis).
#pragma once

#include <vector>

#include "fewatoms/views.hpp"
#include "runtime/job.hpp"

namespace fewatoms::detail::bidirectional {

/// For samples in random order, whose features have like scales. Without evidence a factor stays near 1.
template <class T>
std::vector<double> relevance_of(MatrixView<const T> samples, const std::int32_t* labels, Job& job);

}  // namespace fewatoms::detail::bidirectional
