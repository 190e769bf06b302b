#include "fewatoms/bidirectional.hpp"

#include "network.hpp"

namespace fewatoms::python {
namespace {

template <class T>
void bind_bidirectional_in(py::module_& module) {
  using Model = BidirectionalNetwork<T>;
  using Self = Shared<Model>;
  const auto is_quick = [](const Model& model, const Samples& X) {
    return is_brief(X, count_weights(X.cols, model.grids()));
  };
  bind_network<T, Model>(module, "BidirectionalNetwork", is_quick)
      .def(py::init([](Index n_features, const py::dict& options) {
        return Self(Model(n_features, options_of<BidirectionalOptions>(options)));
      }))
      .def_static("fit",
                  [](const Samples& X, const LabelArray& y, Index n_classes, const WeightArray& weights,
                     const py::dict& entries, const Execution& how) {
                    const auto options = options_of<BidirectionalOptions>(entries);
                    return Self(calling(&Model::fit)(X, labels_of(y, n_classes, weights), options, how));
                  })
      .def("encode", reading(&Model::encode));
}

void bind_bidirectional(py::module_& module) {
  bind_bidirectional_in<float>(module);
  bind_bidirectional_in<double>(module);
}

const Area bidirectional_area("bidirectional", bind_bidirectional);

}  // namespace
}  // namespace fewatoms::python
