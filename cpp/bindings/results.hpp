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

/// Calls work(view) without the GIL, with a view of the result as one of the types `T`.
template <class... T, class Work>
void fill(const py::array& result, const Work& work) {
  const auto call = [&](auto output) {
    without_gil([&, target = view_of(output)] { work(target); });
    return true;
  };
  if (!((py::isinstance<Output<T>>(result) && call(Output<T>(result))) || ...)) {
    throw py::type_error("the result is not a contiguous array of a supported type");
  }
}

}  // namespace fewatoms::python
