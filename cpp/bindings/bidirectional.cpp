#include "fewatoms/bidirectional.hpp"

#include "adapter.hpp"
#include "streaming.hpp"

namespace fewatoms::python {
namespace {

using LabelArray = std::optional<py::array_t<std::int32_t, py::array::c_style>>;

Labels labels_of(const LabelArray& y, Index n_classes) {
  return y ? Labels{y->data(), y->size(), n_classes} : Labels{};
}

// Options cross as a state, which validates them.
BidirectionalOptions options_of(const py::dict& entries) {
  return BidirectionalOptions::from_state(state_of(entries));
}

double count_weights(Index n_features, const std::vector<Grid>& grids) {
  double weights = 0;
  auto width = static_cast<double>(n_features);
  for (const Grid grid : grids) {
    weights += static_cast<double>(grid.cells()) * width;
    width = static_cast<double>(grid.cells());
  }
  return weights;
}

template <class T>
void bind_learning(py::class_<Shared<BidirectionalNetwork<T>>>& bound) {
  using Model = BidirectionalNetwork<T>;
  using Self = Shared<Model>;
  bound
      .def(py::init([](Index n_features, const py::dict& options) {
        return std::make_unique<Self>(Model(n_features, options_of(options)));
      }))
      .def_static("fit",
                  [](const py::array& X, const LabelArray& y, Index n_classes, const py::dict& options,
                     const py::tuple& run) {
                    return without_gil(run, [x = samples_of(X), labels = labels_of(y, n_classes),
                                             chosen = options_of(options)](const Execution& how) {
                      return std::make_unique<Self>(Model::fit(x, labels, chosen, how));
                    });
                  })
      .def("partial_fit",
           [](Self& self, const py::array& X, const LabelArray& y, Index n_classes, const py::tuple& run) {
             const Samples x = samples_of(X);
             const auto learn = [&, labels = labels_of(y, n_classes)](Model& model, const Execution& how) {
               model.partial_fit(x, labels, how);
             };
             const bool brief = is_brief(x, count_weights(x.cols, self.model().grids()));
             brief ? self.change_briefly(run, learn) : self.change(run, learn);
           });
}

template <class T>
void bind_precision(py::module_& module) {
  using Model = BidirectionalNetwork<T>;
  using Self = Shared<Model>;
  const auto answer = [](const Self& self, const py::array& X, const py::tuple& run, auto method) {
    return self.read(run, [&, x = samples_of(X)](const Model& model, const Execution& how) {
      return (model.*method)(x, how);
    });
  };
  const auto describe = [](const Self& self, auto method, auto... arguments) {
    return self.read([&](const Model& model) { return (model.*method)(arguments...); });
  };
  auto bound = bind_model<T, Model>(module, "Network");
  bind_learning(bound);
  bound
      .def("predict_proba",
           [=](const Self& self, const py::array& X, const py::tuple& run) {
             return to_array(answer(self, X, run, &Model::predict_proba));
           })
      .def("encode", [=](const Self& self, const py::array& X,
                         const py::tuple& run) { return to_tuple(answer(self, X, run, &Model::encode)); })
      .def("errors",
           [=](const Self& self, const py::array& X, const py::tuple& run) {
             const MapErrors errors = answer(self, X, run, &Model::errors);
             return py::make_tuple(errors.quantization, errors.topographic);
           })
      .def("winners",
           [](const Self& self, const py::array& X, Index count, Index layer, const py::tuple& run) {
             Winners<T> winners =
                 self.read(run, [&, x = samples_of(X)](const Model& model, const Execution& how) {
                   return model.winners(x, count, layer, how);
                 });
             return py::make_tuple(to_array(std::move(winners.cells)), to_array(std::move(winners.cosines)));
           })
      .def("imagine",
           [](const Self& self, const LabelArray& y, std::uint64_t seed, const py::tuple& run) {
             return to_array(
                 self.read(run, [&, labels = labels_of(y, 0)](const Model& model, const Execution& how) {
                   return model.imagine(labels, seed, how);
                 }));
           })
      .def("weights",
           [=](const Self& self, Index layer) { return to_array(describe(self, &Model::weights, layer)); })
      .def("top_down_weights",
           [=](const Self& self, Index layer) {
             return to_array(describe(self, &Model::top_down_weights, layer));
           })
      .def("summary",
           [=](const Self& self, Index layer) {
             CellSummary cells = describe(self, &Model::summary, layer);
             return py::make_tuple(to_array(std::move(cells.updates)), to_array(std::move(cells.classes)),
                                   to_array(std::move(cells.class_probabilities)),
                                   to_array(std::move(cells.entropies)));
           })
      .def("grids",
           [](const Self& self) {
             py::list grids;
             for (const Grid grid : self.model().grids()) grids.append(py::make_tuple(grid.rows, grid.cols));
             return grids;
           })
      .def("n_classes", [](const Self& self) { return self.model().n_classes(); })
      .def("n_samples_seen", [](const Self& self) { return self.model().n_samples_seen(); });
}

void bind(py::module_& module) {
  bind_precision<float>(module);
  bind_precision<double>(module);
}

const Area area("bidirectional", bind);

}  // namespace
}  // namespace fewatoms::python
