#include "fewatoms/whitening.hpp"

#include "results.hpp"
#include "streaming.hpp"

namespace fewatoms::python {
namespace {

template <class T>
void bind_whitening_in(py::module_& module) {
  using Model = Whitener<T>;
  using Self = Shared<Model>;
  bind_model<T, Model>(module, "Whitener")
      .def(py::init([](const py::dict& options) {
        return std::make_unique<Self>(Model(options_of<WhiteningOptions>(options)));
      }))
      .def("fit", changing(&Model::fit))
      .def("partial_fit", changing(&Model::partial_fit))
      .def("statistics", reading(&Model::measure))
      .def("update",
           [](Self& self, const Moments& moments, const py::tuple& run) {
             self.change(run, [&](Model& model, const Execution&) { model.update(moments); });
           })
      .def("apply",
           [](const Self& self, const Samples& X, bool inverse, const Execution& how) {
             const Whitening<T> whitening = reading(&Model::whitening)(self, how);
             Output<T> result({X.rows, inverse ? whitening.n_features() : whitening.n_outputs()});
             without_gil([&, target = view_of(result)] {
               inverse ? whitening.inverse_transform(X, target, how) : whitening.transform(X, target, how);
             });
             return result;
           })
      .def("parts",
           [](const Self& self, const Execution& how) {
             const Whitening<T> whitening = reading(&Model::whitening)(self, how);
             return py::make_tuple(to_python(whitening.mean()), to_python(whitening.matrix()),
                                   to_python(whitening.components()), to_python(whitening.variances()));
           })
      .def("options", [](const Self& self) { return to_dict(self.model().options().state()); })
      .def("n_samples_seen", [](const Self& self) { return self.model().moments().count; });
}

void bind_whitening(py::module_& module) {
  bind_statistics<Moments>(module, "Moments");
  bind_whitening_in<float>(module);
  bind_whitening_in<double>(module);
}

const Area whitening_area("whitening", bind_whitening);

}  // namespace
}  // namespace fewatoms::python
