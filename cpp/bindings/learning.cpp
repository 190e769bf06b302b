#include "adapter.hpp"
#include "fewatoms/dictionary_learning.hpp"
#include "streaming.hpp"

namespace fewatoms::python {
namespace {

using OptionalArray = std::optional<py::array>;

LearnerOptions options_of(const py::kwargs& given) {
  LearnerOptions options;
  options.n_atoms = given["n_atoms"].cast<std::optional<Index>>();
  options.coder = given["coder"].cast<Coder>();
  options.method = given["ksvd"].cast<bool>() ? LearningMethod::kKsvd : LearningMethod::kOnline;
  options.batch_size = given["batch_size"].cast<std::optional<Index>>();
  options.n_epochs = given["n_epochs"].cast<Index>();
  options.max_batches = given["max_batches"].cast<std::optional<Index>>();
  options.tol = given["tol"].cast<double>();
  options.forgetting = given["forgetting"].cast<double>();
  options.positive_atoms = given["positive_atoms"].cast<bool>();
  options.replace_atoms = given["replace_atoms"].cast<bool>();
  options.shuffle = given["shuffle"].cast<bool>();
  options.seed = given["seed"].cast<std::uint64_t>();
  return options;
}

// A learner's copies share its trained state, so they are cheap.
template <class Model>
Model snapshot(const Shared<Model>& self) {
  return self.read([](const Model& model) { return model; });
}

template <class T>
void bind_precision(py::module_& module) {
  using Model = DictionaryLearner<T>;
  using Self = Shared<Model>;
  using Statistics = BlockStatistics<T>;
  bind_statistics<Statistics>(module, "BlockStatistics" + std::to_string(8 * sizeof(T)));
  bind_model<T, Model>(module, "DictionaryLearner")
      .def(py::init([](const OptionalArray& initial, const py::kwargs& given) {
        const LearnerOptions options = options_of(given);
        return std::make_unique<Self>(initial ? Model(options, samples_of(*initial)) : Model(options));
      }))
      .def("fit", changing(&Model::fit))
      .def("partial_fit", changing(&Model::partial_fit))
      .def("start", changing(&Model::start))
      .def("statistics", reading(&Model::statistics))
      .def("objective", reading(&Model::objective))
      .def("update",
           [](Self& self, const Statistics& statistics, std::optional<Index> epoch_rows,
              const py::tuple& run) {
             self.change(
                 run, [&](Model& model, const Execution& how) { model.update(statistics, epoch_rows, how); });
           })
      .def("check_convergence",
           [](Self& self, const py::array& probe, Index epoch_rows, StoppingRecord& record,
              const py::tuple& run) {
             return self.change(run, [&, x = samples_of(probe)](Model& model, const Execution& how) {
               return model.check_convergence(x, epoch_rows, record, how);
             });
           })
      .def_static("find_blank",
                  [](const py::array& X, Index least_rows, const py::tuple& run) {
                    BlankRows<T> blank = without_gil(run, [&, x = samples_of(X)](const Execution& how) {
                      return BlankRows<T>::find(x, least_rows, how);
                    });
                    return py::make_tuple(blank.floor, blank.faint_detail,
                                          to_array(std::move(blank.backgrounds)));
                  })
      .def_static(
          "other_rows",
          [](const py::array& X, double floor, const py::array_t<T, py::array::c_style>& backgrounds,
             const py::tuple& run) {
            BlankRows<T> blank{floor, 0, {backgrounds.shape(0), backgrounds.shape(1)}};
            std::copy_n(backgrounds.data(), blank.backgrounds.values.size(), blank.backgrounds.values.data());
            return to_array(without_gil(
                run, [&, x = samples_of(X)](const Execution& how) { return blank.other_rows(x, how); }));
          })
      .def("outweighs",
           [](const Self& self, double faint_detail) { return snapshot(self).outweighs(faint_detail); })
      .def("is_started", [](const Self& self) { return snapshot(self).is_started(); })
      .def("encode",
           [](const Self& self, const py::array& X, const OptionalArray& known, const py::tuple& run) {
             return to_tuple(self.read(
                 run, [x = samples_of(X), mask = known_of(known)](const Model& model, const Execution& how) {
                   return model.encode(x, mask, how);
                 }));
           })
      .def("top_samples",
           [](const Self& self, const py::array& X, Index count, const py::tuple& run) {
             TopSamples<T> top =
                 self.read(run, [&, x = samples_of(X)](const Model& model, const Execution& how) {
                   return model.top_samples(x, count, how);
                 });
             return py::make_tuple(to_array(std::move(top.rows)), to_array(std::move(top.coefficients)));
           })
      .def("dictionary", [](const Self& self) { return to_array(snapshot(self).dictionary()); })
      .def("usage", [](const Self& self) { return to_array(snapshot(self).usage()); })
      .def("history",
           [](const Self& self) {
             LearningHistory history = snapshot(self).history();
             return py::make_tuple(to_array(std::move(history.rows_seen)),
                                   to_array(std::move(history.objective)),
                                   to_array(std::move(history.nonzeros)));
           })
      .def("progress", [](const Self& self) {
        const Model model = snapshot(self);
        return py::make_tuple(model.n_rows_seen(), model.n_batches(), model.n_replaced(), model.converged());
      });
}

void bind(py::module_& module) {
  py::class_<StoppingRecord>(module, "StoppingRecord").def(py::init());
  bind_precision<float>(module);
  bind_precision<double>(module);
}

const Area area("learning", bind);

}  // namespace
}  // namespace fewatoms::python
