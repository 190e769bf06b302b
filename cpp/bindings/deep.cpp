#include "fewatoms/deep.hpp"

#include <string>

#include "adapter.hpp"

namespace fewatoms::python {
namespace {

using namespace py::literals;

// `store` is None, or has the methods save(name, entries) and load(name). It must outlive the result.
Checkpoints checkpoints_of(py::handle store) {
  if (store.is_none()) return {};
  PyThreadState* const thread = PyThreadState_Get();
  const auto save = [store, thread](const std::string& name, State state) {
    const GilHeld held(thread);
    call_python(store.attr("save"), py::make_tuple(name, to_dict(std::move(state))));
  };
  const auto load = [store, thread](const std::string& name) -> std::optional<State> {
    const GilHeld held(thread);
    const py::object entries = call_python(store.attr("load"), py::make_tuple(name));
    if (entries.is_none()) return {};
    return state_of(entries.cast<py::dict>());
  };
  return {save, load};
}

template <class T>
py::dict dict_of(const Preprocessing<T>& steps) {
  py::dict entries("epsilon"_a = steps.epsilon, "mean"_a = py::none(), "matrix"_a = py::none(),
                   "scale"_a = steps.scale);
  if (steps.whitening) {
    entries["mean"] = to_python(steps.whitening->mean());
    entries["matrix"] = to_python(steps.whitening->matrix());
  }
  return entries;
}

template <class T>
py::dict describe(const DeepSparseNetwork<T>& network) {
  const FinetuneHistory& history = network.history();
  return py::dict("n_features"_a = network.n_features(), "best_epoch"_a = history.best_epoch,
                  "training_loss"_a = to_python(history.training_loss),
                  "validation_loss"_a = to_python(history.validation_loss),
                  "validation_accuracy"_a = to_python(history.validation_accuracy));
}

template <class T>
void bind_precision(py::module_& module) {
  using Network = DeepSparseNetwork<T>;
  using Self = Shared<Network>;
  bind_model<T, Network>(module, "DeepSparseNetwork")
      .def(py::init([](const Samples& X, const std::optional<Samples>& y, Index n_classes,
                       const py::dict& entries, py::handle store, const Execution& how) {
        const auto options = options_of<DeepOptions>(entries);
        return Self(y ? calling(&Network::fit)(X, {*y, n_classes}, options, checkpoints_of(store), how)
                      : calling(&Network::pretrain)(X, options, checkpoints_of(store), how));
      }))
      .def("finetuned",
           [](const Self& self, const Samples& X, const Samples& y, Index n_classes, const py::dict& entries,
              py::handle store, const Execution& how) {
             const auto options = options_of<FinetuneOptions>(entries);
             return Self(
                 reading(&Network::finetuned)(self, X, {y, n_classes}, options, checkpoints_of(store), how));
           })
      .def("gradient",
           [](const Self& self, const Samples& X, const Samples& y, Index n_classes, const Execution& how) {
             LossGradient<T> gradient = reading(&Network::gradient)(self, X, {y, n_classes}, how);
             py::list matrices;
             for (Matrix<T>& matrix : gradient.dictionaries) matrices.append(to_python(std::move(matrix)));
             return py::make_tuple(gradient.loss, matrices);
           })
      .def("transform", reading(&Network::transform))
      .def("scores", reading(&Network::scores))
      .def("precise_scores", reading(&Network::precise_scores))
      .def("probabilities", reading(&Network::probabilities))
      .def("options", [](const Self& self) { return to_dict(self.model().options().state()); })
      .def("describe", [](const Self& self) { return describe(self.model()); })
      .def("dictionary", reading(&Network::dictionary))
      .def("patterns", reading(&Network::patterns))
      .def("preprocessing",
           [](const Self& self, Index layer) { return dict_of(self.model().preprocessing(layer)); })
      .def("head",
           reading(&Network::head, &LinearHead<T>::weights, &LinearHead<T>::bias, &LinearHead<T>::ridge));
}

void bind(py::module_& module) {
  bind_precision<float>(module);
  bind_precision<double>(module);
  module.def("paper_options", [](bool omp) {
    DeepOptions options;
    options.layers = paper_layers(omp ? PaperCoder::kOmp : PaperCoder::kLars);
    return to_dict(options.state());
  });
}

const Area area("deep", bind);

}  // namespace
}  // namespace fewatoms::python
