#include "search/winner.hpp"

#include "simd/scans.simd.hpp"

namespace fewatoms::detail {
namespace {

static_assert(kCellGroups % kLanes<float> == 0, "the groups are whole vectors");

template <class T>
constexpr T kLowest = -1e30F;

template <int Rows, class T>
[[gnu::always_inline]] inline void dot_rows(const T* const (&rows)[Rows], const T* x, Index size,
                                            T* products) {
  constexpr Index kStep = kLanes<T>;
  Vec<T> sums[Rows][4];
  unroll<4 * Rows>([&](auto n) { sums[n / 4][n % 4] = Vec<T>{}; });
  const auto add = [&](Index at, auto v) {
    const Vec<T> part = pinned(load(x + at));
    unroll<Rows>([&](auto r) { sums[r][v] += load(rows[r] + at) * part; });
  };
  Index i = 0;
  for (; i + 4 * kStep <= size; i += 4 * kStep) unroll<4>([&](auto v) { add(i + v * kStep, v); });
  for (; i + kStep <= size; i += kStep) add(i, std::integral_constant<int, 0>{});
  unroll<Rows>([&](auto r) {
    T total = lane_sum((sums[r][0] + sums[r][1]) + (sums[r][2] + sums[r][3]));
    // Left to itself, the compiler could round these last terms differently for each number of rows.
    for (Index j = i; j < size; ++j) total = pinned(total + rows[r][j] * x[j]);
    products[r] = total;
  });
}

}  // namespace

template <class Level, class T>
T WinnerKernels<Level, T>::dot(const T* a, const T* b, Index size) {
  T product = 0;
  dot_rows<1>({a}, b, size, &product);
  return product;
}

template <class Level, class T>
void WinnerKernels<Level, T>::dots(MatrixView<const T> rows, const Cell* cells, Index count, const T* x,
                                   T* products) {
  const auto row = [&](Index i) { return rows.row(cells[i]); };
  Index i = 0;
  for (; i + 3 <= count; i += 3) dot_rows<3>({row(i), row(i + 1), row(i + 2)}, x, rows.cols, products + i);
  if (count - i == 2) dot_rows<2>({row(i), row(i + 1)}, x, rows.cols, products + i);
  if (count - i == 1) dot_rows<1>({row(i)}, x, rows.cols, products + i);
}

template <class Level, class T>
void WinnerKernels<Level, T>::combine(MatrixView<const T> rows, const Cell* cells, const T* factors,
                                      Index count, T* sum) {
  sum_rows(rows, cells, factors, count, sum, [](Index /*col*/, auto total) { return total; });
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
[[gnu::flatten]] void WinnerKernels<Level, T>::normalize(MatrixView<T> rows, double* lengths) {
  // In two passes, so that no row waits for its own sum.
  for (Index i = 0; i < rows.rows; ++i) lengths[i] = dot(rows.row(i), rows.row(i), rows.cols);
  for (Index i = 0; i < rows.rows; ++i)
    lengths[i] = make_unit(rows.row(i), rows.cols, static_cast<T>(lengths[i]));
}

template <class Level, class T>
void WinnerKernels<Level, T>::bound(const T* cosines, const Contest<T>& contest, Index count, T* bounds,
                                    Cell* leaders) {
  const T gain = contest.gain;
  const T* const bias = contest.bias;
  const Cell* const owners = contest.owners;
  const LaneInt<T> label = contest.label;
  const LaneInt<T> left_out = contest.own ? 0 : -1;  // As the result of owner == label.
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
      Vec<T> value = gain * load(cosines + at) + (bias != nullptr ? load(bias + at) : Vec<T>{});
      if (owners != nullptr) {
        const auto same = generate<LaneInt<T>>([&](int lane) { return owners[at + lane]; }) == label;
        value = same == left_out ? broadcast(kExcluded<T>) : value;
      }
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
    if (owners != nullptr && (owners[i] == label) != contest.own) bounds[i] = kExcluded<T>;
    if (leaders[g] < 0 || bounds[i] > bounds[leaders[g]]) leaders[g] = static_cast<Cell>(i);
  }
}

template <class Level, class T>
Cell WinnerKernels<Level, T>::largest(const T* values, Index count) {
  constexpr Index kStep = kLanes<T>;
  if (count < 2 * kStep) {
    Cell best = 0;
    for (Cell i = 1; i < count; ++i) best = values[i] > values[best] ? i : best;
    return best;
  }
  Vec<T> best[2] = {broadcast(kLowest<T>), broadcast(kLowest<T>)};
  Vec<LaneInt<T>> starts[2] = {};
  const auto take = [&](Index first) {
    unroll<2>([&](auto v) {
      const Vec<T> part = load(values + first + v * kStep);
      starts[v] = part > best[v] ? broadcast(static_cast<LaneInt<T>>(first)) : starts[v];
      best[v] = maximum(part, best[v]);
    });
  };
  for (Index i = 0; i + 2 * kStep < count; i += 2 * kStep) take(i);
  take(count - 2 * kStep);
  const Vec<T> both = maximum(best[0], best[1]);
  const auto places = (best[1] > best[0] ? starts[1] + kStep : starts[0]) + lane_numbers<LaneInt<T>>();
  return static_cast<Cell>(places[__builtin_ctz(lane_bits(both == lane_max(both)))]);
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
  const auto list = [&](Index first, unsigned bits) {
    // Most runs have one such cell or none, and no branch could predict which.
    cells[found] = static_cast<Cell>(first + __builtin_ctz(bits | 1U << 31U));
    found += bits != 0 ? 1 : 0;
    while ((bits &= bits - 1) != 0) cells[found++] = static_cast<Cell>(first + __builtin_ctz(bits));
  };
  Index i = 0;
  for (; i + 32 <= count; i += 32) {
    unsigned bits = 0;
    unroll<32 / kLanes<T>>(
        [&](auto v) { bits |= lane_bits(load(bounds + i + v * kLanes<T>) >= threshold) << (v * kLanes<T>); });
    list(i, bits);
  }
  if (i + kLanes<T> <= count) {
    const Index first = i;
    unsigned bits = 0;
    for (; i < count; i += kLanes<T>) {
      const Index at = minimum(i, count - kLanes<T>);  // The last vector overlaps the one before.
      bits |= lane_bits(load(bounds + at) >= threshold) << (at - first);
    }
    list(first, bits);
  }
  for (; i < count; ++i) {
    cells[found] = static_cast<Cell>(i);
    found += bounds[i] >= threshold ? 1 : 0;
  }
  return found;
}

template struct WinnerKernels<ThisLevel, float>;
template struct WinnerKernels<ThisLevel, double>;

}  // namespace fewatoms::detail
