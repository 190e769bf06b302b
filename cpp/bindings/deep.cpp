#include "fewatoms/deep.hpp"

#include <array>
#include <string>

#include "adapter.hpp"

namespace fewatoms::python {
namespace {

using namespace py::literals;

// Options cross as dicts, with the keys of fewatoms._networks.deep.layer. An enumeration is the index of its
// name.
template <class Value>
void get(const py::dict& entries, const char* key, Value& value) {
  if constexpr (std::is_enum_v<Value>) {
    value = static_cast<Value>(entries[key].cast<std::uint8_t>());
  } else if constexpr (std::is_same_v<Value, Extent>) {
    const auto sizes = entries[key].cast<std::array<Index, 2>>();
    value = {sizes[0], sizes[1]};
  } else {
    value = entries[key].cast<Value>();
  }
}

py::tuple tuple_of(Extent extent) { return py::make_tuple(extent.height, extent.width); }

LayerOptions layer_of(const py::dict& entries) {
  LayerOptions layer;
  get(entries, "window", layer.window);
  get(entries, "stride", layer.stride);
  get(entries, "blocks", layer.blocks);
  get(entries, "contrast_floor", layer.contrast_floor);
  if (!entries["whiten"].is_none()) {
    WhiteningOptions& whitening = layer.whitening.emplace(WhiteningOptions{});
    get(entries, "whiten", whitening.method);
    get(entries, "n_components", whitening.n_components);
    get(entries, "whiten_power", whitening.power);
    get(entries, "whiten_regularization", whitening.regularization);
  }
  get(entries, "n_atoms", layer.n_atoms);
  get(entries, "coder", layer.coder);
  get(entries, "pooling", layer.pooling);
  get(entries, "pool", layer.pool);
  get(entries, "sqrt", layer.sqrt);
  if (!entries["readout"].is_none()) get(entries, "readout", layer.readout.emplace(Extent{}));
  get(entries, "n_windows", layer.n_windows);
  return layer;
}

py::dict dict_of(const Coder& coder) {
  if (const auto* lasso = std::get_if<LassoOptions>(&coder)) {
    return py::dict("alpha"_a = lasso->alpha, "l2"_a = lasso->l2, "positive"_a = lasso->positive);
  }
  const auto& omp = std::get<OmpOptions>(coder);
  return py::dict("n_nonzero"_a = omp.n_nonzero, "max_squared_error"_a = omp.max_squared_error,
                  "positive"_a = omp.positive,
                  "select"_a = omp.select == Selection::kResidual ? "residual" : "correlation");
}

py::list list_of(const std::vector<LayerOptions>& layers) {
  py::list result;
  for (const LayerOptions& layer : layers) {
    const py::dict entries("window"_a = tuple_of(layer.window), "stride"_a = tuple_of(layer.stride),
                           "blocks"_a = tuple_of(layer.blocks), "contrast_floor"_a = layer.contrast_floor,
                           "n_atoms"_a = layer.n_atoms, "coder"_a = dict_of(layer.coder),
                           "pooling"_a = static_cast<int>(layer.pooling), "pool"_a = tuple_of(layer.pool),
                           "sqrt"_a = layer.sqrt, "n_windows"_a = layer.n_windows);
    if (layer.readout) entries["readout"] = tuple_of(*layer.readout);
    if (const auto& whitening = layer.whitening) {
      entries["whiten"] = static_cast<int>(whitening->method);
      entries["n_components"] = whitening->n_components;
      entries["whiten_power"] = whitening->power;
      entries["whiten_regularization"] = whitening->regularization;
    }
    result.append(entries);
  }
  return result;
}

DeepOptions options_of(const py::dict& entries) {
  DeepOptions options;
  const auto input = entries["input"].cast<std::array<Index, 3>>();
  options.input = {input[0], input[1], input[2]};
  for (const py::handle layer : entries["layers"]) options.layers.push_back(layer_of(layer.cast<py::dict>()));
  get(entries, "mirror", options.mirror);
  get(entries, "ridge", options.ridge);
  get(entries, "seed", options.seed);
  return options;
}

FinetuneOptions finetune_options_of(const py::dict& entries) {
  FinetuneOptions options;
  get(entries, "rule", options.rule);
  get(entries, "n_epochs", options.n_epochs);
  get(entries, "validation_fraction", options.validation_fraction);
  get(entries, "learning_rate", options.learning_rate);
  get(entries, "head_rate", options.head_rate);
  get(entries, "batch_size", options.batch_size);
  get(entries, "flip", options.flip);
  get(entries, "shift", options.shift);
  return options;
}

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
    entries["mean"] = to_array(steps.whitening->mean());
    entries["matrix"] = to_array(steps.whitening->matrix());
  }
  return entries;
}

template <class T>
py::dict describe(const DeepSparseNetwork<T>& network) {
  const FinetuneHistory& history = network.history();
  return py::dict("layers"_a = list_of(network.options().layers), "mirror"_a = network.options().mirror,
                  "n_features"_a = network.n_features(), "best_epoch"_a = history.best_epoch,
                  "training_loss"_a = to_array(history.training_loss),
                  "validation_loss"_a = to_array(history.validation_loss),
                  "validation_accuracy"_a = to_array(history.validation_accuracy));
}

template <class T>
void bind_precision(py::module_& module) {
  using Network = DeepSparseNetwork<T>;
  using Self = Shared<Network>;
  // A network never changes, and a copy shares its contents.
  static constexpr auto kNetworkOf = [](const Self& self) {
    return self.read([](const Network& network) { return network; });
  };
  const auto by_rows = [](auto method) {
    return [method](const Self& self, const py::array& X, const py::tuple& run) {
      return to_array(
          self.read(run, [method, x = samples_of(X)](const Network& network, const Execution& how) {
            return (network.*method)(x, how);
          }));
    };
  };
  bind_model<T, Network>(module, "DeepSparseNetwork")
      .def(py::init([](const py::array& X, const std::optional<py::array>& y, Index n_classes,
                       const py::dict& entries, py::handle store, const py::tuple& run) {
        return without_gil(run, [n_classes, x = samples_of(X), values = known_of(y),
                                 options = options_of(entries),
                                 checkpoints = checkpoints_of(store)](const Execution& how) {
          return std::make_unique<Self>(values
                                            ? Network::fit(x, {*values, n_classes}, options, checkpoints, how)
                                            : Network::pretrain(x, options, checkpoints, how));
        });
      }))
      .def("finetuned",
           [](const Self& self, const py::array& X, const py::array& y, Index n_classes,
              const py::dict& entries, py::handle store, const py::tuple& run) {
             return self.read(
                 run, [x = samples_of(X), targets = Targets{samples_of(y), n_classes},
                       options = finetune_options_of(entries),
                       checkpoints = checkpoints_of(store)](const Network& network, const Execution& how) {
                   return std::make_unique<Self>(network.finetuned(x, targets, options, checkpoints, how));
                 });
           })
      .def("gradient",
           [](const Self& self, const py::array& X, const py::array& y, Index n_classes,
              const py::tuple& run) {
             LossGradient<T> gradient =
                 self.read(run, [x = samples_of(X), targets = Targets{samples_of(y), n_classes}](
                                    const Network& network, const Execution& how) {
                   return network.gradient(x, targets, how);
                 });
             py::list atoms_gradient;
             for (Matrix<T>& matrix : gradient.dictionaries)
               atoms_gradient.append(to_array(std::move(matrix)));
             return py::make_tuple(gradient.loss, atoms_gradient);
           })
      .def("transform", by_rows(&Network::transform))
      .def("scores", by_rows(&Network::scores))
      .def("precise_scores", by_rows(&Network::precise_scores))
      .def("probabilities", by_rows(&Network::probabilities))
      .def("describe", [](const Self& self) { return describe(kNetworkOf(self)); })
      .def("dictionary",
           [](const Self& self, Index layer) { return to_array(kNetworkOf(self).dictionary(layer)); })
      .def("patterns",
           [](const Self& self, Index layer) { return to_array(kNetworkOf(self).patterns(layer)); })
      .def("preprocessing",
           [](const Self& self, Index layer) { return dict_of(kNetworkOf(self).preprocessing(layer)); })
      .def("head", [](const Self& self) {
        LinearHead<T> head = kNetworkOf(self).head();
        return py::make_tuple(to_array(std::move(head.weights)), to_array(std::move(head.bias)), head.ridge);
      });
}

void bind(py::module_& module) {
  bind_precision<float>(module);
  bind_precision<double>(module);
  module.def("paper_layers",
             [](bool omp) { return list_of(paper_layers(omp ? PaperCoder::kOmp : PaperCoder::kLars)); });
}

const Area area("deep", bind);

}  // namespace
}  // namespace fewatoms::python
