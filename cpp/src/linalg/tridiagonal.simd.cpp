#include "linalg/tridiagonal.hpp"

#include "simd/vector.simd.hpp"

namespace fewatoms::detail {
namespace {

constexpr Index kStep = kLanes<double>;
constexpr int kStripVectors = kStripWidth<double> / kStep;

constexpr int kRowsAtOnce = 4;
static_assert(kRowGroup % kStep == 0 && kRowGroup % kRowsAtOnce == 0);

[[gnu::flatten]] void reduce_some(MatrixView<double> a, Index top, ReductionPass pass) {
  double* const rows = a.row(top);
  const Index diagonal = top / kRowGroup * kRowGroup;
  Vec<double> sums[kRowsAtOnce] = {};
  Vec<double> row_v[kRowsAtOnce];
  Vec<double> row_w[kRowsAtOnce];
  Vec<double> row_u[kRowsAtOnce];
  unroll<kRowsAtOnce>([&](auto i) {
    row_v[i] = broadcast(pass.v[top + i]);
    row_w[i] = broadcast(pass.w[top + i]);
    row_u[i] = broadcast(pass.u[top + i]);
  });
  for (Index j = diagonal; j < a.cols; j += kStep) {
    const Vec<double> v = load(pass.v + j);
    const Vec<double> w = load(pass.w + j);
    const Vec<double> u = load(pass.u + j);
    Vec<double> mirrored = load(pass.p + j);
    unroll<kRowsAtOnce>([&](auto i) {
      const Vec<double> entry = load(rows + i * a.stride + j) - row_v[i] * w - row_w[i] * v;
      store(rows + i * a.stride + j, entry);
      sums[i] += entry * u;
      mirrored += entry * row_u[i];
    });
    if (j >= diagonal + kRowGroup) store(pass.p + j, mirrored);
  }
  unroll<kRowsAtOnce>([&](auto i) { pass.p[top + i] += lane_sum(sums[i]); });
}

}  // namespace

template <class Level>
void ReductionKernels<Level>::reduce_rows(MatrixView<double> a, Index first, Index last,
                                          const ReductionPass& pass) {
  for (Index top = first; top < last; top += kRowsAtOnce) reduce_some(a, top, pass);
}

template <class Level, class T>
[[gnu::flatten]] void StripKernels<Level, T>::rotate(const Rotation<T>* rotations, Index count, T* strip) {
  Vec<T> carried[kStripVectors];
  unroll<kStripVectors>([&](auto v) { carried[v] = load(strip + v * kLanes<T>); });
  for (Index i = 0; i < count; ++i, strip += kStripWidth<T>) {
    const Vec<T> cosine = broadcast(rotations[i].cosine);
    const Vec<T> sine = broadcast(rotations[i].sine);
    unroll<kStripVectors>([&](auto v) {
      const Vec<T> next = load(strip + kStripWidth<T> + v * kLanes<T>);
      store(strip + v * kLanes<T>, cosine * carried[v] + sine * next);
      carried[v] = cosine * next - sine * carried[v];
    });
  }
  unroll<kStripVectors>([&](auto v) { store(strip + v * kLanes<T>, carried[v]); });
}

template <class Level, class T>
[[gnu::flatten]] void StripKernels<Level, T>::reflect(const double* u, Index count, T* strip) {
  Vec<T> sums[kStripVectors] = {};
  for (Index i = 0; i < count; ++i) {
    unroll<kStripVectors>(
        [&](auto v) { sums[v] += static_cast<T>(u[i]) * load(strip + i * kStripWidth<T> + v * kLanes<T>); });
  }
  for (Index i = 0; i < count; ++i) {
    const Vec<T> factor = broadcast(static_cast<T>(u[i]));
    T* row = strip + i * kStripWidth<T>;
    unroll<kStripVectors>(
        [&](auto v) { store(row + v * kLanes<T>, load(row + v * kLanes<T>) - factor * sums[v]); });
  }
}

template struct ReductionKernels<ThisLevel>;
template struct StripKernels<ThisLevel, float>;
template struct StripKernels<ThisLevel, double>;

}  // namespace fewatoms::detail
