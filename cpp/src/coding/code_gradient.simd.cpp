#include "coding/code_gradient.hpp"

#include <cmath>
#include <limits>

#include "simd/vector.simd.hpp"

namespace fewatoms::detail {
namespace {

// Factors the support's Gram matrix as UᵀU, with g as one more column, which then comes out as U⁻ᵀg.
// An atom that depends on the earlier ones gets a row of zeros, and so no share of the gradient.
template <class T>
void factor_support(const GramDictionary<T>& dictionary, const CodedSignal<T>& coded, MatrixView<T> factor) {
  constexpr T kLeastPivot = 64 * std::numeric_limits<T>::epsilon();
  const Index size = coded.n_nonzero;
  for (Index i = 0; i < size; ++i) {
    T* row = factor.row(i);
    const T* products = dictionary.gram.row(coded.atoms[i]);
    const Index start = i / kLanes<T> * kLanes<T>;
    for (Index j = start; j < size; ++j) row[j] = products[coded.atoms[j]];
    row[size] = coded.gradient[i];
    for (Index j = size + 1; j < factor.cols; ++j) row[j] = 0;
    row[i] += dictionary.l2;
    const T diagonal = row[i];
    for (Index j = start; j <= size; j += kLanes<T>) {
      Vec<T> sums[2] = {load(row + j), {}};
      Index k = 0;
      for (; k + 2 <= i; k += 2)
        unroll<2>([&](auto u) { sums[u] -= factor(k + u, i) * load(&factor(k + u, j)); });
      if (k < i) sums[0] -= factor(k, i) * load(&factor(k, j));
      store(row + j, sums[0] + sums[1]);
    }
    const T scale = row[i] > kLeastPivot * diagonal ? static_cast<T>(1 / std::sqrt(double{row[i]})) : 0;
    for (Index j = start; j <= size; j += kLanes<T>) store(row + j, scale * load(row + j));
  }
}

template <class T>
constexpr Index factor_stride(Index size) {
  return round_up(size + 1, kLanes<T>);
}

// `room` holds the factor: a row of factor_stride for each atom of the support.
template <class T>
void solve_adjoint(const GramDictionary<T>& dictionary, const CodedSignal<T>& coded,
                   const Adjoint<T>& adjoint, T* room) {
  const Index size = coded.n_nonzero;
  const Index length = dictionary.atoms.cols;
  const MatrixView<T> factor(room, size, factor_stride<T>(size));
  T* solution = adjoint.solution;

  factor_support(dictionary, coded, factor);
  for (Index i = size - 1; i >= 0; --i) {
    const T* row = factor.row(i);
    solution[i] = row[i] > 0 ? (row[size] - dot(row + i + 1, solution + i + 1, size - i - 1)) / row[i] : 0;
  }

  std::memcpy(adjoint.residual, coded.signal, length * sizeof(T));
  std::memset(adjoint.signal_gradient, 0, length * sizeof(T));
  for (Index i = 0; i < size; ++i) {
    const T* atom = dictionary.atoms.row(coded.atoms[i]);
    add_scaled(adjoint.residual, -coded.values[i], atom, length);
    add_scaled(adjoint.signal_gradient, solution[i], atom, length);
  }
}

template <class T, class Sum>
void add_share(const Adjoint<T>& adjoint, Index place, T value, Index length, Sum* __restrict atom_gradient) {
  const T weight = adjoint.solution[place];
  const T* residual = adjoint.residual;
  const T* signal_gradient = adjoint.signal_gradient;
  for (Index j = 0; j < length; ++j) {
    atom_gradient[j] += static_cast<Sum>(weight * residual[j] - value * signal_gradient[j]);
  }
}

template <class T>
void copy_known(const T* source, const double* known, Index length, double* __restrict target) {
  for (Index j = 0; j < length; ++j) target[j] = source[j];
  if (known == nullptr) return;
  for (Index j = 0; j < length; ++j) target[j] = known[j] != 0 ? target[j] : 0;
}

}  // namespace

template <class Level, class T>
void CodeGradientKernels<Level, T>::differentiate(const GramDictionary<T>& dictionary,
                                                  const CodedSignal<T>& coded, T* signal_gradient,
                                                  MatrixView<T> atoms_gradient, Buffer<T>& scratch) {
  const Index size = coded.n_nonzero;
  const Index length = dictionary.atoms.cols;
  const Index stride = factor_stride<T>(size);
  T* room = scratch.reserve((size + 1) * stride + length);
  const Adjoint<T> adjoint{room + size * stride, room + (size + 1) * stride, signal_gradient};
  solve_adjoint(dictionary, coded, adjoint, room);
  for (Index i = 0; i < size; ++i) {
    add_share(adjoint, i, coded.values[i], length, atoms_gradient.row(coded.atoms[i]));
  }
}

template <class Level, class T>
bool CodeGradientKernels<Level, T>::find_adjoint(MatrixView<const T> atoms, double l2,
                                                 const CodedSignal<double>& coded, const double* known,
                                                 const Adjoint<double>& adjoint, Buffer<double>& scratch,
                                                 Buffer<std::int32_t>& places) {
  constexpr double kLargestSquare = 1e280;  // With room for the inverse of the least pivot.
  const Index size = coded.n_nonzero;
  const Index length = atoms.cols;
  const Index stride = factor_stride<double>(size);
  double* signal = scratch.reserve((size + 1) * padded<double>(length) + 2 * size * stride);
  const MatrixView<double> support(signal + padded<double>(length), size, length, padded<double>(length));
  const MatrixView<double> gram(support.row(size), size, size, stride);

  places.reserve(size);
  copy_known(coded.signal, known, length, signal);
  for (Index i = 0; i < size; ++i) {
    places[i] = static_cast<std::int32_t>(i);
    copy_known(atoms.row(coded.atoms[i]), known, length, support.row(i));
    for (Index j = 0; j <= i; ++j) gram(i, j) = gram(j, i) = dot(support.row(i), support.row(j), length);
    if (gram(i, i) > kLargestSquare || gram(i, i) < 1 / kLargestSquare) return false;
  }
  solve_adjoint<double>({support, gram, l2}, {signal, places.data(), coded.values, coded.gradient, size},
                        adjoint, gram.row(size));
  return true;
}

template <class Level, class T>
void CodeGradientKernels<Level, T>::add_to_atom(const Adjoint<double>& adjoint, Index place, double value,
                                                Index length, T* atom_gradient) {
  add_share(adjoint, place, value, length, atom_gradient);
}

template struct CodeGradientKernels<ThisLevel, float>;
template struct CodeGradientKernels<ThisLevel, double>;

}  // namespace fewatoms::detail
