#include "fewatoms/whitening.hpp"

#include "results.hpp"
#include "streaming.hpp"

namespace fewatoms::python {
namespace {

template <class T>
Whitening<T> whitening_of(const Shared<Whitener<T>>& self, const py::tuple& run) {
  return self.read(run, [](const Whitener<T>& model, const Execution& how) { return model.whitening(how); });
}

template <class T>
void bind_precision(py::module_& module) {
  using Model = Whitener<T>;
  using Self = Shared<Model>;
  bind_model<T, Model>(module, "Whitener")
      .def(py::init([](bool pca, std::optional<Index> n_components, double regularization, double power) {
        const WhiteningMethod method = pca ? WhiteningMethod::kPca : WhiteningMethod::kZca;
        return std::make_unique<Self>(Model({method, n_components, regularization, power}));
      }))
      .def("fit", changing(&Model::fit))
      .def("partial_fit", changing(&Model::partial_fit))
      .def("statistics", reading(&Model::measure))
      .def("update",
           [](Self& self, const Moments& moments, const py::tuple& run) {
             self.change(run, [&](Model& model, const Execution&) { model.update(moments); });
           })
      .def("apply",
           [](const Self& self, const py::array& X, bool inverse, const py::tuple& run) {
             const Whitening<T> whitening = whitening_of(self, run);
             const Samples x = samples_of(X);
             Output<T> result({x.rows, inverse ? whitening.n_features() : whitening.n_outputs()});
             without_gil(run, [&, target = view_of(result)](const Execution& how) {
               inverse ? whitening.inverse_transform(x, target, how) : whitening.transform(x, target, how);
             });
             return result;
           })
      .def("parts",
           [](const Self& self, const py::tuple& run) {
             const Whitening<T> whitening = whitening_of(self, run);
             return py::make_tuple(to_array(whitening.mean()), to_array(whitening.matrix()),
                                   to_array(whitening.components()), to_array(whitening.variances()));
           })
      .def("summary", [](const Self& self) {
        return self.read([](const Model& model) {
          const bool pca = model.options().method == WhiteningMethod::kPca;
          const auto n_features = static_cast<Index>(model.moments().mean.size());
          return std::tuple(model.moments().count, pca,
                            pca ? model.options().n_components.value_or(n_features) : n_features);
        });
      });
}

void bind(py::module_& module) {
  bind_statistics<Moments>(module, "Moments");
  bind_precision<float>(module);
  bind_precision<double>(module);
}

const Area area("whitening", bind);

}  // namespace
}  // namespace fewatoms::python
