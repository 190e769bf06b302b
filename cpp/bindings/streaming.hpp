// What the bindings of the models that learn from a stream share.
#pragma once

#include <string>

#include "adapter.hpp"
#include "fewatoms/whitening.hpp"

namespace fewatoms::python {

/// Whether to learn X in place, in a model that takes `weights` products for each row. Whatever its size, a
/// copy of the model costs as much as some hundred rows. Other threads must not wait long for the GIL.
inline bool is_brief(const Samples& X, double weights) {
  constexpr Index kMostRows = 1024;
  constexpr double kMostProducts = 4e9;
  return X.rows <= kMostRows && weights * static_cast<double>(X.rows) <= kMostProducts;
}

// A learner's copies share its trained state, but a whitener's do not share its covariance.
template <class Model>
constexpr bool kCostlyToCopy = false;
template <class T>
inline constexpr bool kCostlyToCopy<Whitener<T>> = true;

/// Binds model.method(X, execution) as method(X, run).
template <class Model>
auto changing(void (Model::*method)(const Samples&, const Execution&)) {
  return [method](Shared<Model>& self, const Samples& x, const py::tuple& run) {
    const auto work = [&](Model& model, const Execution& how) { (model.*method)(x, how); };
    const bool brief = kCostlyToCopy<Model> && method == &Model::partial_fit &&
                       is_brief(x, static_cast<double>(x.cols) * static_cast<double>(x.cols));
    brief ? self.change_briefly(run, work) : self.change(run, work);
  };
}

/// Registers the statistics of a block of rows as an immutable value that can be added and pickled.
template <class Statistics>
py::class_<Statistics> bind_statistics(py::module_& module, const std::string& name) {
  py::class_<Statistics> bound(module, name.c_str());
  bound.def_readonly("count", &Statistics::count)
      .def("__add__",
           [](Statistics sum, const Statistics& other) {
             sum.add(other);
             return sum;
           })
      .def(py::pickle([](const Statistics& self) { return to_dict(self.state()); },
                      [](const py::dict& entries) { return Statistics::from_state(state_of(entries)); }));
  return bound;
}

}  // namespace fewatoms::python
