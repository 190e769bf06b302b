#include "fewatoms/map.hpp"

#include "adapter.hpp"
#include "streaming.hpp"

namespace fewatoms::python {
namespace {

void require_first(Index layer) {
  if (layer != 0) throw std::invalid_argument("layer must be from 0 to 0, got " + std::to_string(layer));
}

// A map answers as a network of one layer does, since one estimator holds either.
template <class T>
void bind_map_in(py::module_& module) {
  using Model = SelfOrganizingMap<T>;
  using Self = Shared<Model>;
  bind_model<T, Model>(module, "SelfOrganizingMap")
      .def(py::init([](Index n_features, const py::dict& options) {
        return Self(Model(n_features, options_of<MapOptions>(options)));
      }))
      .def_static("fit",
                  [](const Samples& X, const py::dict& options, const Execution& how) {
                    return Self(calling(&Model::fit)(X, options_of<MapOptions>(options), how));
                  })
      .def("partial_fit",
           [](Self& self, const Samples& X, const py::tuple& run) {
             const auto learn = [&](Model& model, const Execution& how) { model.partial_fit(X, how); };
             const bool brief = X.rows < self.model().samples_until_update() && is_brief(X, X.cols);
             brief ? self.change_briefly(run, learn) : self.change(run, learn);
           })
      .def("encode", reading(&Model::encode))
      .def("errors", reading(&Model::errors, &MapErrors::quantization, &MapErrors::topographic))
      .def("winners",
           [](const Self& self, const Samples& X, Index count, Index layer, const Execution& how) {
             require_first(layer);
             return reading(&Model::best_cells, &BestCells<T>::cells, &BestCells<T>::scores)(self, X, count,
                                                                                             how);
           })
      .def("weights",
           [](const Self& self, Index layer) {
             require_first(layer);
             return reading(&Model::weights)(self);
           })
      .def("summary",
           [](const Self& self, Index layer) {
             require_first(layer);
             return py::make_tuple(reading(&Model::wins)(self));
           })
      .def("grids",
           [](const Self& self) {
             const Grid grid = self.model().options().grid;
             return std::vector{std::pair(grid.rows, grid.cols)};
           })
      .def("is_euclidean",
           [](const Self& self) { return self.model().options().metric == Metric::kEuclidean; })
      .def("n_samples_seen", [](const Self& self) { return self.model().n_samples_seen(); });
}

void bind_map(py::module_& module) {
  bind_map_in<float>(module);
  bind_map_in<double>(module);
  module.def("u_matrix", [](const Samples& weights, Index rows, Index cols, const Execution& how) {
    return calling(&u_matrix)(weights, {rows, cols}, how);
  });
}

const Area map_area("map", bind_map);

}  // namespace
}  // namespace fewatoms::python
