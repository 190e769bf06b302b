#include "fewatoms/coding.hpp"

#include "adapter.hpp"

namespace fewatoms::python {

// The dict keeps the arrays alive.
inline PerSignal per_signal_of(const py::dict& arrays) {
  if (arrays.empty()) return {};
  const auto entry = [&](const char* name) {
    return arrays.contains(name) ? Known(samples_of(py::array(arrays[name]))) : Known();
  };
  return {entry("weights"),           entry("exclude"), entry("alpha"),
          entry("max_squared_error"), entry("max_l1"),  entry("n_nonzero")};
}

}  // namespace fewatoms::python

template <>
struct pybind11::detail::type_caster<fewatoms::PerSignal>
    : fewatoms::python::Argument<fewatoms::PerSignal, dict, fewatoms::python::per_signal_of> {};

namespace fewatoms::python {
namespace {

template <class T>
void bind_coding_in(py::module_& module, const char* encode_name) {
  using Model = SparseEncoder<T>;
  module.def(encode_name, calling(&encode<T>));
  bind_model<T, Model>(module, "SparseEncoder")
      .def(py::init([](const Samples& D, const Coder& coder, const Execution& how) {
        return Shared(without_gil([&] { return Model(D, coder, how); }));
      }))
      .def("encode", reading(&Model::encode));
}

// Only the lasso has a path.
LassoPath path_of(const Samples& x, const Samples& D, const Coder& coder, const Known& known,
                  const Execution& how) {
  return lasso_path(x, D, std::get<LassoOptions>(coder), known, how);
}

void bind_coding(py::module_& module) {
  bind_coding_in<float>(module, "encode32");
  bind_coding_in<double>(module, "encode64");
  module.def("lasso_path", calling(path_of, &LassoPath::alphas, &LassoPath::codes));
}

const Area coding_area("coding", bind_coding);

}  // namespace
}  // namespace fewatoms::python
