// Optional scalars in a State, where an unset one has no entry.
#pragma once

#include <optional>
#include <string>

#include "fewatoms/state.hpp"

namespace fewatoms::detail {

template <class Stored, class Value>
void put_optional(State& state, const std::string& name, const std::optional<Value>& value) {
  if (value) state.put_scalar<Stored>(name, *value);
}

template <class Stored>
std::optional<Stored> optional_of(const State& state, const std::string& name) {
  if (!state.has(name)) return {};
  return state.scalar<Stored>(name);
}

}  // namespace fewatoms::detail
