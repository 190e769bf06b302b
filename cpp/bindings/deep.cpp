#include "fewatoms/deep.hpp"

#include <array>
#include <string>

#include "adapter.hpp"

namespace fewatoms::python {

// X is rows, or the steps of series of unequal length and their starts.
Inputs inputs_of(const py::object& X) {
  if (!py::isinstance<py::tuple>(X)) return samples_of(X.cast<py::array>());
  const auto parts = X.cast<py::tuple>();
  return {samples_of(parts[0].cast<py::array>()), parts[1].cast<std::vector<Index>>()};
}

// y is the values, the number of classes, and the weights.
Targets targets_of(const py::tuple& y) {
  return {samples_of(y[0].cast<py::array>()), y[1].cast<Index>(), y[2].cast<std::vector<double>>()};
}

}  // namespace fewatoms::python

namespace pybind11::detail {

template <>
struct type_caster<fa::Inputs> : fa::python::Argument<fa::Inputs, object, fa::python::inputs_of> {};
template <>
struct type_caster<fa::Targets> : fa::python::Argument<fa::Targets, tuple, fa::python::targets_of> {};

}  // namespace pybind11::detail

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

py::object pair_of(const ColumnScale& scale) {
  if (scale.gains.empty()) return py::none();
  return py::make_tuple(to_array(scale.offsets), to_array(scale.gains));
}

template <class T>
py::dict dict_of(const Preprocessing<T>& steps) {
  py::dict entries("epsilon"_a = steps.epsilon, "mean"_a = py::none(), "matrix"_a = py::none(),
                   "scale"_a = steps.scale, "channels"_a = pair_of(steps.channels),
                   "level_channels"_a = pair_of(steps.level_channels),
                   "level_measures"_a = pair_of(steps.level_measures));
  if (steps.whitening) {
    entries["mean"] = to_python(steps.whitening->mean());
    entries["matrix"] = to_python(steps.whitening->matrix());
  }
  return entries;
}

template <class T>
py::list list_of(std::vector<Matrix<T>> matrices) {
  py::list arrays;
  for (Matrix<T>& matrix : matrices) arrays.append(to_python(std::move(matrix)));
  return arrays;
}

template <class T>
py::dict describe(const DeepSparseNetwork<T>& network) {
  const FinetuneHistory& history = network.history();
  return py::dict("n_features"_a = network.n_features(), "best_epoch"_a = history.best_epoch,
                  "flip"_a = history.flip, "shift"_a = history.shift,
                  "training_loss"_a = to_python(history.training_loss),
                  "validation_loss"_a = to_python(history.validation_loss),
                  "validation_accuracy"_a = to_python(history.validation_accuracy));
}

template <class T>
void bind_deep_in(py::module_& module) {
  using Network = DeepSparseNetwork<T>;
  using Self = Shared<Network>;
  bind_model<T, Network>(module, "DeepSparseNetwork")
      .def(py::init([](const Inputs& X, const std::optional<Targets>& y, const py::dict& entries,
                       py::handle store, const Execution& how) {
        const auto options = options_of<DeepOptions>(entries);
        return Self(y ? calling(&Network::fit)(X, *y, options, checkpoints_of(store), how)
                      : calling(&Network::pretrain)(X, options, checkpoints_of(store), how));
      }))
      .def("finetuned",
           [](const Self& self, const Inputs& X, const Targets& y, const py::dict& entries, py::handle store,
              const Execution& how) {
             const auto options = options_of<FinetuneOptions>(entries);
             return Self(reading(&Network::finetuned)(self, X, y, options, checkpoints_of(store), how));
           })
      .def("gradient",
           [](const Self& self, const Inputs& X, const Targets& y, const Execution& how) {
             LossGradient<T> gradient = reading(&Network::gradient)(self, X, y, how);
             return py::make_tuple(gradient.loss, list_of(std::move(gradient.dictionaries)));
           })
      .def("transform", reading(&Network::transform))
      .def("scores", reading(&Network::scores))
      .def("precise_scores", reading(&Network::precise_scores))
      .def("probabilities", reading(&Network::probabilities))
      .def("options", [](const Self& self) { return to_dict(self.model().options().state()); })
      .def("describe", [](const Self& self) { return describe(self.model()); })
      .def("dictionary", reading(&Network::dictionary))
      .def("patterns", reading(&Network::patterns))
      .def("kernels", [](const Self& self) { return list_of(self.model().kernels()); })
      .def("preprocessing",
           [](const Self& self, Index layer) { return dict_of(self.model().preprocessing(layer)); })
      .def("head",
           reading(&Network::head, &LinearHead<T>::weights, &LinearHead<T>::bias, &LinearHead<T>::ridge));
}

void bind_deep(py::module_& module) {
  module.def("guess_layout", [](const Samples& X, Index first, Index second) {
    const Layout layout = calling(&guess_layout)(X, {first, second});
    return std::array{"image", "time_first", "time_last"}.at(static_cast<std::size_t>(layout));
  });
  bind_deep_in<float>(module);
  bind_deep_in<double>(module);
  module.def("paper_options", [](bool omp) {
    DeepOptions options;
    options.layers = paper_layers(omp ? PaperCoder::kOmp : PaperCoder::kLars);
    return to_dict(options.state());
  });
}

const Area deep_area("deep", bind_deep);

}  // namespace
}  // namespace fewatoms::python
