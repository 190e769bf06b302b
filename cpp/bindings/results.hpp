// Results that NumPy allocates and the core fills.
#pragma once

#include "adapter.hpp"

namespace fewatoms::python {

template <class T>
using Output = py::array_t<T, py::array::c_style>;

template <class T>
MatrixView<T> view_of(Output<T>& array) {
  return {array.mutable_data(), array.shape(0), array.shape(1)};
}

}  // namespace fewatoms::python
