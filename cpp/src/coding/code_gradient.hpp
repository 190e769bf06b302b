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

template <class Level, class T>
struct CodeGradientKernels {
  static void differentiate(const GramDictionary<T>& dictionary, const CodedSignal<T>& coded,
                            T* signal_gradient, MatrixView<T> atoms_gradient, Buffer<T>& scratch);
};

/// With b = (D_A D_Aᵀ + l2·I)⁻¹ g, sets signal_gradient to b D_A, and adds bᵀ(x − yD) − y_Aᵀ(b D_A) to the
/// rows A of atoms_gradient.
template <class T>
void differentiate_code(const GramDictionary<T>& dictionary, const CodedSignal<T>& coded, T* signal_gradient,
                        MatrixView<T> atoms_gradient, Buffer<T>& scratch) {
  dispatch([&](auto level) {
    CodeGradientKernels<decltype(level), T>::differentiate(dictionary, coded, signal_gradient, atoms_gradient,
                                                           scratch);
  });
}

}  // namespace fewatoms::detail
