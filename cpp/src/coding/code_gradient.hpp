// The exact derivative through sparse codes, which holds wherever their supports and signs stay the same.
#pragma once

#include <cstdint>

#include "fewatoms/views.hpp"
#include "runtime/buffer.hpp"
#include "simd/level.hpp"

namespace fewatoms::detail {

/// One signal x, its code y on the support A, and g, the derivative of a loss by y_A.
template <class T>
struct CodedSignal {
  const T* signal;
  const std::int32_t* atoms;
  const T* values;
  const T* gradient;
  Index n_nonzero;
};

template <class T>
struct GramDictionary {
  MatrixView<const T> atoms;
  MatrixView<const T> gram;  ///< atoms · atomsᵀ
  T l2;
};

/// What every derivative through one code is made of.
template <class T>
struct Adjoint {
  T* solution;         ///< b = (D_A D_Aᵀ + l2·I)⁻¹ g
  T* residual;         ///< x − yD
  T* signal_gradient;  ///< b D_A
};

template <class Level, class T>
struct CodeGradientKernels {
  static void differentiate(const GramDictionary<T>& dictionary, const CodedSignal<T>& coded,
                            T* signal_gradient, MatrixView<T> atoms_gradient, Buffer<T>& scratch);

  /// From the support's own products, in double: it needs no Gram matrix, and tells similar atoms apart.
  /// `known` is null, or nonzero at the features that count. False if an atom's squared length is out of
  /// the range of a double.
  static bool find_adjoint(MatrixView<const T> atoms, double l2, const CodedSignal<double>& coded,
                           const double* known, const Adjoint<double>& adjoint, Buffer<double>& scratch,
                           Buffer<std::int32_t>& places);
  /// Adds the share of the support's atom number `place`, whose coefficient is `value`.
  static void add_to_atom(const Adjoint<double>& adjoint, Index place, double value, Index length,
                          T* atom_gradient);
};

template <class T>
struct CodeGradientKernels<Avx512, T> : CodeGradientKernels<Avx2, T> {};

/// Sets signal_gradient to b D_A, and adds bᵀ(x − yD) − y_Aᵀ(b D_A) to the rows A of atoms_gradient.
template <class T>
void differentiate_code(const GramDictionary<T>& dictionary, const CodedSignal<T>& coded, T* signal_gradient,
                        MatrixView<T> atoms_gradient, Buffer<T>& scratch) {
  dispatch([&](auto level) {
    CodeGradientKernels<decltype(level), T>::differentiate(dictionary, coded, signal_gradient, atoms_gradient,
                                                           scratch);
  });
}

}  // namespace fewatoms::detail
