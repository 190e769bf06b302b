#include "adapter.hpp"
#include "fewatoms/dictionary_learning.hpp"
#include "streaming.hpp"

namespace fewatoms::python {
namespace {

using Weights = std::optional<py::array_t<double, py::array::c_style>>;

TrainingRows rows_of(const Samples& X, const Known& known, const Weights& weights) {
  if (weights && weights->size() != X.rows) throw py::value_error("sample_weight needs one value per row");
  return {X, known, weights ? weights->data() : nullptr};
}

template <class Model>
auto training(void (Model::*method)(const TrainingRows&, const Execution&)) {
  return [method](Shared<Model>& self, const Samples& X, const Known& known, const Weights& weights,
                  const py::tuple& run) {
    const TrainingRows rows = rows_of(X, known, weights);
    self.change(run, [&](Model& model, const Execution& how) { (model.*method)(rows, how); });
  };
}

template <class T>
void bind_learning_in(py::module_& module) {
  using Model = DictionaryLearner<T>;
  using Self = Shared<Model>;
  using Blank = BlankRows<T>;
  using Statistics = BlockStatistics<T>;
  bind_statistics<Statistics>(module, "BlockStatistics" + std::to_string(8 * sizeof(T)));
  bind_model<T, Model>(module, "DictionaryLearner")
      .def(py::init([](const std::optional<Samples>& initial, const py::dict& entries) {
        const auto options = options_of<LearnerOptions>(entries);
        return std::make_unique<Self>(initial ? Model(options, *initial) : Model(options));
      }))
      .def("fit", training(&Model::fit))
      .def("partial_fit", training(&Model::partial_fit))
      .def("start",
           [](Self& self, const Samples& X, const py::tuple& run) {
             self.change(run, [&](Model& model, const Execution& how) { model.start(X, how); });
           })
      .def("statistics", reading(&Model::statistics))
      .def("objective",
           [](const Self& self, const Samples& X, const Known& known, const Weights& weights,
              const Execution& how) {
             const TrainingRows rows = rows_of(X, known, weights);
             return self.read([&](const Model& model) { return model.objective(rows, how); });
           })
      .def("update",
           [](Self& self, const Statistics& statistics, std::optional<Index> epoch_rows,
              const py::tuple& run) {
             self.change(
                 run, [&](Model& model, const Execution& how) { model.update(statistics, epoch_rows, how); });
           })
      .def("check_convergence",
           [](Self& self, const Samples& probe, Index epoch_rows, StoppingRecord& record,
              const py::tuple& run) {
             return self.change(run, [&](Model& model, const Execution& how) {
               return model.check_convergence(probe, epoch_rows, record, how);
             });
           })
      .def_static("find_blank",
                  calling(&Blank::find, &Blank::floor, &Blank::faint_detail, &Blank::backgrounds))
      .def_static("other_rows",
                  [](const Samples& X, double floor, const py::array_t<T, py::array::c_style>& backgrounds,
                     const Execution& how) {
                    Blank blank{floor, 0, {backgrounds.shape(0), backgrounds.shape(1)}};
                    std::copy_n(backgrounds.data(), blank.backgrounds.values.size(),
                                blank.backgrounds.values.data());
                    return to_python(without_gil([&] { return blank.other_rows(X, how); }));
                  })
      .def("outweighs", reading(&Model::outweighs))
      .def("is_started", [](const Self& self) { return self.model().is_started(); })
      .def("encode", reading(&Model::encode))
      .def("top_samples", reading(&Model::top_samples, &TopSamples<T>::rows, &TopSamples<T>::coefficients))
      .def("dictionary", reading(&Model::dictionary))
      .def("usage", reading(&Model::usage))
      .def("history", reading(&Model::history, &LearningHistory::rows_seen, &LearningHistory::objective,
                              &LearningHistory::nonzeros))
      .def("progress", [](const Self& self) {
        const Model& model = self.model();
        return std::tuple(model.n_rows_seen(), model.n_batches(), model.n_replaced(), model.converged());
      });
}

void bind_learning(py::module_& module) {
  py::class_<StoppingRecord>(module, "StoppingRecord").def(py::init());
  bind_learning_in<float>(module);
  bind_learning_in<double>(module);
}

const Area learning_area("learning", bind_learning);

}  // namespace
}  // namespace fewatoms::python
