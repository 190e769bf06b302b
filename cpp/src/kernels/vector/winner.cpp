#include "kernels/winner.hpp"

#include "kernels/vector/simd.hpp"

namespace fewatoms::detail {
namespace {

template <class T>
constexpr T kLowest = -1e30F;

}  // namespace

template <class Level, class T>
T WinnerKernels<Level, T>::dot(const T* a, const T* b, Index size) {
  return detail::dot(a, b, size);
}

template <class Level, class T>
T WinnerKernels<Level, T>::blend(T* w, T keep, T add, const T* x, Index size) {
  constexpr Index kStep = kLanes<T>;
  Vec<T> squares[4] = {};
  const auto blend_vector = [&](Index at, Vec<T>& sum) {
    const Vec<T> blended = keep * load(w + at) + add * load(x + at);
    store(w + at, blended);
    sum += blended * blended;
  };
  Index i = 0;
  for (; i + 4 * kStep <= size; i += 4 * kStep) {
    unroll<4>([&](auto v) { blend_vector(i + v * kStep, squares[v]); });
  }
  for (; i + kStep <= size; i += kStep) blend_vector(i, squares[0]);
  T total = lane_sum((squares[0] + squares[1]) + (squares[2] + squares[3]));
  for (; i < size; ++i) {
    w[i] = keep * w[i] + add * x[i];
    total += w[i] * w[i];
  }
  return total;
}

template <class Level, class T>
void WinnerKernels<Level, T>::scale(T* w, T factor, Index size) {
  constexpr T kNegligible = sizeof(T) == 4 ? 1e-15 : 1e-100;
  Index i = 0;
  for (; i + kLanes<T> <= size; i += kLanes<T>) {
    const Vec<T> scaled = factor * load(w + i);
    store<T>(w + i, magnitude(scaled) < kNegligible ? Vec<T>{} : scaled);
  }
  for (; i < size; ++i) {
    const T scaled = factor * w[i];
    w[i] = maximum(scaled, -scaled) < kNegligible ? 0 : scaled;
  }
}

template <class Level, class T>
void WinnerKernels<Level, T>::mask(const Cell* owners, Cell label, bool wanted, T excluded, Index count,
                                   T* bias) {
  const T same = wanted ? 0 : excluded;
  const T other = wanted ? excluded : 0;
  for (Index i = 0; i < count; ++i) bias[i] = owners[i] == label ? same : other;
}

template <class Level, class T>
void WinnerKernels<Level, T>::bound(const T* cosines, T gain, const T* bias, Index count, T* bounds,
                                    Cell* leaders) {
  constexpr int kVectors = kCellGroups / kLanes<T>;
  Vec<T> best[kVectors];
  Vec<LaneInt<T>> starts[kVectors];
  unroll<kVectors>([&](auto v) {
    best[v] = broadcast(kLowest<T>);
    starts[v] = broadcast<LaneInt<T>>(-1);
  });
  Index i = 0;
  for (; i + kCellGroups <= count; i += kCellGroups) {
    const auto start = broadcast(static_cast<LaneInt<T>>(i));
    unroll<kVectors>([&](auto v) {
      const Index at = i + v * kLanes<T>;
      const Vec<T> value = gain * load(cosines + at) + (bias != nullptr ? load(bias + at) : Vec<T>{});
      store(bounds + at, value);
      starts[v] = value > best[v] ? start : starts[v];
      best[v] = maximum(value, best[v]);
    });
  }
  LaneInt<T> start_of[kCellGroups];
  unroll<kVectors>([&](auto v) { store(start_of + v * kLanes<T>, starts[v]); });
  for (Index g = 0; g < kCellGroups; ++g) {
    leaders[g] = static_cast<Cell>(start_of[g] < 0 ? -1 : start_of[g] + g);
  }
  for (Index g = 0; i < count; ++i, ++g) {
    bounds[i] = gain * cosines[i] + (bias != nullptr ? bias[i] : 0);
    if (leaders[g] < 0 || bounds[i] > bounds[leaders[g]]) leaders[g] = static_cast<Cell>(i);
  }
}

template <class Level, class T>
T WinnerKernels<Level, T>::ranked(const T* values, Index count) {
  T cut = -kLowest<T>;
  for (Index taken = 0; taken < minimum(count, kCellGroups); ++taken) {
    Vec<T> next = broadcast(kLowest<T>);
    unroll<kCellGroups / kLanes<T>>([&](auto v) {
      const Vec<T> part = load(values + v * kLanes<T>);
      next = part < cut ? maximum(part, next) : next;
    });
    cut = lane_max(next);
  }
  return cut;
}

template <class Level, class T>
Index WinnerKernels<Level, T>::collect(const T* bounds, Index count, T threshold, Cell* cells) {
  Index found = 0;
  Index i = 0;
  for (; i + 32 <= count; i += 32) {
    unsigned bits = 0;
    unroll<32 / kLanes<T>>(
        [&](auto v) { bits |= lane_bits(load(bounds + i + v * kLanes<T>) >= threshold) << (v * kLanes<T>); });
    for (; bits != 0; bits &= bits - 1) cells[found++] = static_cast<Cell>(i + __builtin_ctz(bits));
  }
  for (; i < count; ++i) {
    if (bounds[i] >= threshold) cells[found++] = static_cast<Cell>(i);
  }
  return found;
}

template struct WinnerKernels<ThisLevel, float>;
template struct WinnerKernels<ThisLevel, double>;

}  // namespace fewatoms::detail
