// What the bindings of the bidirectional network, with a local layer and without, share.
#pragma once

#include "adapter.hpp"
#include "fewatoms/bidirectional.hpp"
#include "streaming.hpp"

namespace fewatoms::python {

using LabelArray = std::optional<py::array_t<std::int32_t, py::array::c_style>>;
using WeightArray = std::optional<py::array_t<double, py::array::c_style>>;

inline Labels labels_of(const LabelArray& y, Index n_classes, const WeightArray& weights = {}) {
  if (weights && (!y || weights->size() != y->size())) throw py::value_error("each label needs one weight");
  return y ? Labels{y->data(), y->size(), n_classes, weights ? weights->data() : nullptr} : Labels{};
}

inline double count_weights(Index n_features, const std::vector<Grid>& grids) {
  double weights = 0;
  auto width = static_cast<double>(n_features);
  for (const Grid grid : grids) {
    weights += static_cast<double>(grid.cells()) * width;
    width = static_cast<double>(grid.cells());
  }
  return weights;
}

/// Binds all but the ways to begin. is_quick(model, X) says whether to learn X in place.
template <class T, class Model, class IsQuick>
py::class_<Shared<Model>> bind_network(py::module_& module, const std::string& name, IsQuick is_quick) {
  using Self = Shared<Model>;
  return bind_model<T, Model>(module, name)
      .def("partial_fit",
           [=](Self& self, const Samples& X, const LabelArray& y, Index n_classes, const WeightArray& weights,
               const py::tuple& run) {
             const auto learn = [&, labels = labels_of(y, n_classes, weights)](Model& model,
                                                                               const Execution& how) {
               model.partial_fit(X, labels, how);
             };
             is_quick(self.model(), X) ? self.change_briefly(run, learn) : self.change(run, learn);
           })
      .def("forget_samples",
           [](Self& self, const py::tuple& run) {
             self.change(run, [](Model& model, const Execution& how) { model.forget_samples(how); });
           })
      .def("predict",
           [](const Self& self, const Samples& X, const LabelArray& ranks, const Execution& how) {
             const Labels given = labels_of(ranks, 0);
             return reading(&Model::predict)(self, X, how, {given.values, given.values + given.size});
           })
      .def("predict_proba", reading(&Model::predict_proba))
      .def("errors", reading(&Model::errors, &MapErrors::quantization, &MapErrors::topographic))
      .def("winners", reading(&Model::winners, &Winners<T>::cells, &Winners<T>::cosines))
      .def("imagine",
           [](const Self& self, const LabelArray& y, std::uint64_t seed, const Execution& how) {
             return reading(&Model::imagine)(self, labels_of(y, 0), seed, how);
           })
      .def("weights", reading(&Model::weights))
      .def("top_down_weights", reading(&Model::top_down_weights))
      .def("summary", reading(&Model::summary, &CellSummary::updates, &CellSummary::classes,
                              &CellSummary::class_probabilities, &CellSummary::entropies))
      .def("grids",
           [](const Self& self) {
             py::list grids;
             for (const Grid grid : self.model().grids()) grids.append(py::make_tuple(grid.rows, grid.cols));
             return grids;
           })
      .def("options", [](const Self& self) { return to_dict(self.model().options().state()); })
      .def("n_classes", [](const Self& self) { return self.model().n_classes(); })
      .def("n_samples_seen", [](const Self& self) { return self.model().n_samples_seen(); });
}

}  // namespace fewatoms::python
