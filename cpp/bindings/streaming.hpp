// What the bindings of the learner and the whitener share.
#pragma once

#include <string>

#include "adapter.hpp"

namespace fewatoms::python {

/// Binds model.method(X, execution) as method(X, run).
template <class Model>
auto changing(void (Model::*method)(const Samples&, const Execution&)) {
  return [method](Shared<Model>& self, const py::array& X, const py::tuple& run) {
    self.change(run, [&, x = samples_of(X)](Model& model, const Execution& how) { (model.*method)(x, how); });
  };
}

template <class Model, class Result>
auto reading(Result (Model::*method)(const Samples&, const Execution&) const) {
  return [method](const Shared<Model>& self, const py::array& X, const py::tuple& run) {
    return self.read(run, [&, x = samples_of(X)](const Model& model, const Execution& how) {
      return (model.*method)(x, how);
    });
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
