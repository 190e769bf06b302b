// The learner's options and atoms in a State.
#pragma once

#include "fewatoms/dictionary_learning.hpp"

namespace fewatoms::detail {

State options_state(const LearnerOptions& options);
/// The learner's constructor checks their ranges.
LearnerOptions options_from_state(const State& state);

/// The entry `name`, which must hold atoms of unit length, as many as the options say.
template <class T>
Matrix<T> atoms_from_state(const State& state, const char* name, const LearnerOptions& options);

}  // namespace fewatoms::detail
