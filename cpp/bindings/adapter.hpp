// Everything that crosses between Python and C++: arrays, sparse codes, states, and the call itself.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <memory>
#include <mutex>
#include <shared_mutex>
#include <utility>
#include <vector>

#include "fewatoms/coding.hpp"
#include "fewatoms/execution.hpp"
#include "fewatoms/state.hpp"

namespace fewatoms::python {

namespace py = pybind11;

ElementType element_type(const py::dtype& dtype);
py::dtype numpy_type(ElementType type);

/// A view of a 2-D array of any real type and strides. It never copies.
Samples samples_of(const py::array& array);
Known known_of(const std::optional<py::array>& array);

/// Hands a container's memory to NumPy without a copy.
template <class Container>
py::array to_array(Container values, const std::vector<py::ssize_t>& shape) {
  auto owner = std::make_unique<Container>(std::move(values));
  const auto* data = owner->data();
  const py::capsule base(owner.get(), [](void* pointer) { delete static_cast<Container*>(pointer); });
  std::ignore = owner.release();
  return py::array(py::dtype::of<std::decay_t<decltype(*data)>>(), shape, data, base);
}

template <class Container>
py::array to_array(Container values) {
  const auto size = static_cast<py::ssize_t>(values.size());
  return to_array(std::move(values), {size});
}

template <class T>
py::array to_array(Matrix<T> matrix) {
  return to_array(std::move(matrix.values), {matrix.rows, matrix.cols});
}

/// (values, atoms, starts, n_atoms, n_repaired), which fewatoms._sparse turns into a csr_array.
template <class T>
py::tuple to_tuple(SparseCodes<T> codes) {
  return py::make_tuple(to_array(std::move(codes.values)), to_array(std::move(codes.atoms)),
                        to_array(std::move(codes.starts)), codes.n_atoms, codes.n_repaired);
}

/// A dict of arrays and strings.
py::dict to_dict(State state);
State state_of(const py::dict& entries);

/// `run` is a fewatoms._runtime.Run. The monitor raises pending signals, such as Ctrl-C, and reports
/// progress.
Execution execution_of(const py::handle& run);

/// Returns work(execution), called without the GIL.
template <class Work>
auto without_gil(const py::handle& run, const Work& work) {
  const Execution execution = execution_of(run);
  const py::gil_scoped_release released;
  return work(execution);
}

/// A model that Python threads may share: any number read it at once, and one at a time changes it.
/// The lock is only ever awaited without the GIL, which its holder's monitor may need.
template <class Model>
class Shared {
 public:
  explicit Shared(Model model) : model_(std::move(model)) {}

  /// Returns work(model).
  template <class Work>
  auto read(const Work& work) const {
    const py::gil_scoped_release released;
    const std::shared_lock lock(mutex_);
    return work(model_);
  }

  /// Returns work(model, execution).
  template <class Work>
  auto read(const py::handle& run, const Work& work) const {
    const Execution execution = execution_of(run);
    return read([&](const Model& model) { return work(model, execution); });
  }

  template <class Work>
  auto change(const py::handle& run, const Work& work) {
    return without_gil(run, [&](const Execution& execution) {
      const std::unique_lock lock(mutex_);
      return work(model_, execution);
    });
  }

 private:
  Model model_;
  mutable std::shared_mutex mutex_;
};

/// Registers Shared<Model> as `name` + "32" or "64", with state(), from_state() and pickling.
template <class T, class Model>
py::class_<Shared<Model>> bind_model(py::module_& module, const std::string& name) {
  const auto save = [](const Shared<Model>& self) {
    return to_dict(self.read([](const Model& model) { return model.state(); }));
  };
  const auto restore = [](const py::dict& entries) {
    return std::make_unique<Shared<Model>>(Model::from_state(state_of(entries)));
  };
  py::class_<Shared<Model>> bound(module, (name + std::to_string(8 * sizeof(T))).c_str());
  bound.def("state", save).def_static("from_state", restore).def(py::pickle(+save, +restore));
  return bound;
}

/// Each area's file defines one static Area, which adds the submodule `_core.<name>` on import.
struct Area {
  using Bind = void (*)(py::module_&);
  Area(const char* name, Bind bind) noexcept : name(name), bind(bind), next(std::exchange(first, this)) {}

  const char* name;
  Bind bind;
  const Area* next;
  static inline const Area* first = nullptr;
};

}  // namespace fewatoms::python
