#include "fewatoms/local_network.hpp"
#include "network.hpp"

namespace fewatoms::python {
namespace {

LocalOptions local_options_of(const py::dict& entries) {
  return options_of<LocalOptions>(entries["local"].cast<py::dict>());
}

template <class T>
void bind_local_in(py::module_& module) {
  using Model = LocalNetwork<T>;
  using Self = Shared<Model>;
  const auto is_quick = [](const Model& model, const Samples& X) {
    constexpr double kProductsPerValue = 1e4;  // Those of a local layer, at most.
    const double products =
        kProductsPerValue * static_cast<double>(X.cols) + count_weights(X.cols, model.grids());
    return !model.relearns_within(X.rows) && is_brief(X, products);
  };
  bind_network<T, Model>(module, "LocalNetwork", is_quick)
      .def(py::init([](Index /*n_features*/, const py::dict& entries) {
        return Self(Model(local_options_of(entries), options_of<BidirectionalOptions>(entries)));
      }))
      .def_static("fit",
                  [](const Samples& X, const LabelArray& y, Index n_classes, const WeightArray& weights,
                     const py::dict& entries, const Execution& how) {
                    const auto options = options_of<BidirectionalOptions>(entries);
                    const Labels labels = labels_of(y, n_classes, weights);
                    return Self(calling(&Model::fit)(X, labels, local_options_of(entries), options, how));
                  })
      .def("features", reading(&Model::features))
      .def("filters", [](const Self& self) -> std::optional<py::array> {
        if (!self.model().is_local()) return {};
        LocalFilters filters = self.model().filters();
        const MapShape window = filters.window;
        return to_array(std::move(filters.weights.values),
                        {filters.grid.rows, filters.grid.cols, window.height, window.width, window.channels});
      });
}

void bind_local(py::module_& module) {
  bind_local_in<float>(module);
  bind_local_in<double>(module);
  module.def("allows_layer",
             [](const py::dict& local) { return options_of<LocalOptions>(local).allows_layer(); });
}

const Area local_area("local", bind_local);

}  // namespace
}  // namespace fewatoms::python
