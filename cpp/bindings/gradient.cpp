#include "fewatoms/gradient.hpp"

#include <algorithm>

#include "adapter.hpp"

namespace fewatoms::python {
namespace {

template <class T>
using Vector = py::array_t<T, py::array::c_style | py::array::forcecast>;

template <class T>
void assign(GrowingArray<T>& target, const Vector<T>& source) {
  target.resize(source.size());
  std::copy_n(source.data(), source.size(), target.data());
}

template <class T>
py::tuple gradients_of(const Samples& X, const Samples& D, const Vector<T>& values,
                       const Vector<std::int32_t>& atoms, const Vector<std::int64_t>& starts,
                       const Vector<double>& by_values, double l2, bool by_atoms, const Known& known,
                       const Execution& how) {
  SparseCodes<T> codes;
  codes.n_atoms = D.rows;
  assign(codes.values, values);
  assign(codes.atoms, atoms);
  assign(codes.starts, starts);
  const std::vector<double> gradient(by_values.data(), by_values.data() + by_values.size());
  using Result = CodeGradients<T>;
  Result result =
      without_gil([&] { return differentiate(X, D, codes, gradient, {l2, by_atoms}, known, how); });
  return to_python(std::move(result), &Result::signals, &Result::atoms, &Result::penalties);
}

void bind_gradient(py::module_& module) {
  module.def("differentiate32", gradients_of<float>);
  module.def("differentiate64", gradients_of<double>);
}

const Area gradient_area("gradient", bind_gradient);

}  // namespace
}  // namespace fewatoms::python
