// The ratio test of every active-set method here. Vector code uses it too, so it is inlined.
#pragma once

#include "fewatoms/views.hpp"

namespace fewatoms::detail {

/// How far to go along a direction, and the position of the coefficient that reaches zero there, if any.
template <class T>
struct Stop {
  T length;
  Index leaving = -1;
};

/// The first of `count` coefficients to reach zero before `limit`. Each has a size(i), and falls at a
/// rate(i). Rates up to `least_rate` count as none.
template <class T, class Size, class Rate>
[[gnu::always_inline]] inline Stop<T> first_zero(Index count, T limit, T least_rate, const Size& size,
                                                 const Rate& rate) {
  Stop<T> first{limit};
  for (Index i = 0; i < count; ++i) {
    if (!(rate(i) > least_rate)) continue;
    const T reach = size(i) > 0 ? size(i) / rate(i) : 0;
    if (reach < first.length) first = {reach, i};
  }
  return first;
}

}  // namespace fewatoms::detail
