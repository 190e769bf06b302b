#include "fewatoms/coding.hpp"

#include "adapter.hpp"

namespace fewatoms::python {
namespace {

using OptionalArray = std::optional<py::array>;

void bind_options(py::module_& module) {
  py::class_<OmpOptions>(module, "OmpOptions")
      .def(py::init([](std::optional<Index> n_nonzero, std::optional<double> max_squared_error, bool positive,
                       bool by_residual) {
        const OmpOptions options{n_nonzero, max_squared_error, positive,
                                 by_residual ? Selection::kResidual : Selection::kCorrelation};
        validate(options);
        return options;
      }));
  py::class_<LassoOptions>(module, "LassoOptions").def(py::init([](double alpha, double l2, bool positive) {
    const LassoOptions options{alpha, l2, positive};
    validate(options);
    return options;
  }));
}

template <class T>
void bind_precision(py::module_& module, const char* encode_name) {
  module.def(encode_name, [](const py::array& X, const py::array& D, const Coder& coder,
                             const OptionalArray& known, const py::tuple& run) {
    return to_tuple(without_gil(
        run, [&, x = samples_of(X), d = samples_of(D), mask = known_of(known)](const Execution& how) {
          return encode<T>(x, d, coder, mask, how);
        }));
  });

  using Model = SparseEncoder<T>;
  bind_model<T, Model>(module, "SparseEncoder")
      .def(py::init([](const py::array& D, const Coder& coder, const py::tuple& run) {
        return without_gil(run, [&, d = samples_of(D)](const Execution& how) {
          return std::make_unique<Shared<Model>>(Model(d, coder, how));
        });
      }))
      .def("encode", [](const Shared<Model>& self, const py::array& X, const OptionalArray& known,
                        const py::tuple& run) {
        return to_tuple(self.read(
            run, [x = samples_of(X), mask = known_of(known)](const Model& model, const Execution& how) {
              return model.encode(x, mask, how);
            }));
      });
}

void bind(py::module_& module) {
  bind_options(module);
  bind_precision<float>(module, "encode32");
  bind_precision<double>(module, "encode64");
  module.def("lasso_path", [](const py::array& x, const py::array& D, const LassoOptions& options,
                              const OptionalArray& known, const py::tuple& run) {
    LassoPath path =
        without_gil(run, [&, signal = samples_of(x), d = samples_of(D), mask = known_of(known)](
                             const Execution& how) { return lasso_path(signal, d, options, mask, how); });
    return py::make_tuple(to_array(std::move(path.alphas)), to_tuple(std::move(path.codes)));
  });
}

const Area area("coding", bind);

}  // namespace
}  // namespace fewatoms::python
