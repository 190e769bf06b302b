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

}  // namespace

template <class Level, class T>
void CodeGradientKernels<Level, T>::differentiate(const GramDictionary<T>& dictionary,
                                                  const CodedSignal<T>& coded, T* signal_gradient,
                                                  MatrixView<T> atoms_gradient, Buffer<T>& scratch) {
  const Index size = coded.n_nonzero;
  const Index length = dictionary.atoms.cols;
  const Index stride = round_up(size + 1, kLanes<T>);
  const MatrixView<T> factor(scratch.reserve((size + 1) * stride + length), size, stride);
  T* solution = factor.row(size);
  T* residual = solution + stride;

  factor_support(dictionary, coded, factor);
  for (Index i = size - 1; i >= 0; --i) {
    const T* row = factor.row(i);
    solution[i] = row[i] > 0 ? (row[size] - dot(row + i + 1, solution + i + 1, size - i - 1)) / row[i] : 0;
  }

  std::memcpy(residual, coded.signal, length * sizeof(T));
  std::memset(signal_gradient, 0, length * sizeof(T));
  for (Index i = 0; i < size; ++i) {
    const T* atom = dictionary.atoms.row(coded.atoms[i]);
    add_scaled(residual, -coded.values[i], atom, length);
    add_scaled(signal_gradient, solution[i], atom, length);
  }
  for (Index i = 0; i < size; ++i) {
    T* atom_gradient = atoms_gradient.row(coded.atoms[i]);
    add_scaled(atom_gradient, solution[i], residual, length);
    add_scaled(atom_gradient, -coded.values[i], signal_gradient, length);
  }
}

template struct CodeGradientKernels<ThisLevel, float>;
template struct CodeGradientKernels<ThisLevel, double>;

}  // namespace fewatoms::detail
