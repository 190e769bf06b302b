// The learner's atoms in a State.
#pragma once

#include "fewatoms/dictionary_learning.hpp"

namespace fewatoms::detail {

/// The entry `name`, which must hold atoms of unit length, as many as the options say.
template <class T>
Matrix<T> atoms_from_state(const State& state, const char* name, const LearnerOptions& options);

}  // namespace fewatoms::detail
