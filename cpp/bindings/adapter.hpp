// Everything that crosses between Python and C++: arrays, sparse codes, states, and the call itself.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "fewatoms/coding.hpp"
#include "fewatoms/execution.hpp"
#include "fewatoms/state.hpp"

namespace fewatoms::python {

namespace py = pybind11;

ElementType element_type(const py::dtype& dtype);
py::dtype numpy_type(ElementType type);

/// A view of a 2-D array of any real type and strides, or of a fewatoms._input.sparse.SparseRows. It never
/// copies.
Samples samples_of(const py::handle& rows);

/// Hands a container's memory to NumPy without a copy, as a vector unless a shape is given.
template <class Container>
py::array to_array(Container values, std::vector<py::ssize_t> shape = {}) {
  if (shape.empty()) shape = {static_cast<py::ssize_t>(values.size())};
  auto owner = std::make_unique<Container>(std::move(values));
  const auto* data = owner->data();
  const py::capsule base(owner.get(), [](void* pointer) { delete static_cast<Container*>(pointer); });
  std::ignore = owner.release();
  return py::array(py::dtype::of<std::decay_t<decltype(*data)>>(), shape, data, base);
}

template <class Value>
auto to_python(Value value) {
  return value;
}

template <class T>
py::array to_python(std::vector<T> values) {
  return to_array(std::move(values));
}

template <class T>
py::array to_python(Matrix<T> matrix) {
  return to_array(std::move(matrix.values), {matrix.rows, matrix.cols});
}

/// (values, atoms, starts, n_atoms, n_repaired), which fewatoms._coding.codes turns into a csr_array.
template <class T>
py::tuple to_python(SparseCodes<T> codes) {
  return py::make_tuple(to_array(std::move(codes.values)), to_array(std::move(codes.atoms)),
                        to_array(std::move(codes.starts)), codes.n_atoms, codes.n_repaired);
}

/// A tuple of some of a struct's members.
template <class Whole, class First, class... Members>
py::tuple to_python(Whole whole, First first, Members... members) {
  return py::make_tuple(to_python(std::move(whole.*first)), to_python(std::move(whole.*members))...);
}

/// A dict of arrays and strings.
py::dict to_dict(State state);
/// Also takes options: flags, numbers, tuples of numbers, None for no entry, and dicts or lists for parts.
State state_of(const py::dict& entries);

/// These two are safe in a daemon thread while the interpreter shuts down, unlike pybind11's ways. Inlined
/// into a destructor, they would not be.
[[gnu::noinline]] void take_gil(PyThreadState* thread);
[[gnu::noinline]] py::object call_python(py::handle function, const py::tuple& arguments);

/// Gives up the GIL for its lifetime.
class GilReleased {
 public:
  GilReleased() = default;
  GilReleased(const GilReleased&) = delete;
  GilReleased(GilReleased&&) = delete;
  GilReleased& operator=(const GilReleased&) = delete;
  GilReleased& operator=(GilReleased&&) = delete;
  ~GilReleased() { take_gil(thread_); }

 private:
  PyThreadState* thread_ = PyEval_SaveThread();
};

/// Takes the GIL back for its lifetime. `thread` is PyThreadState_Get() from before it was given up.
class GilHeld {
 public:
  explicit GilHeld(PyThreadState* thread) { take_gil(thread); }
  GilHeld(const GilHeld&) = delete;
  GilHeld(GilHeld&&) = delete;
  GilHeld& operator=(const GilHeld&) = delete;
  GilHeld& operator=(GilHeld&&) = delete;
  ~GilHeld() { PyEval_SaveThread(); }
};

/// `run` is a fewatoms._runtime.calls.Run. The monitor raises pending signals, such as Ctrl-C, and reports
/// progress.
Execution execution_of(const py::handle& run);

/// Calls run.publish, if there is one.
void publish(const py::handle& run);

/// Returns work(), called without the GIL.
template <class Work>
auto without_gil(const Work& work) {
  const GilReleased released;
  return work();
}

/// A model that Python threads may share. Copies of it share one version of the model, which never changes
/// while a copy or a reader has it. Only the GIL guards it, so no thread, signal handler or forked child ever
/// waits for a lock. The caller lets one thread at a time change it.
template <class Model>
class Shared {
 public:
  explicit Shared(Model model) : model_(std::make_shared<Model>(std::move(model))) {}

  /// Returns work(model).
  template <class Work>
  auto read(const Work& work) const {
    const std::shared_ptr<const Model> version = model_;
    const GilReleased released;
    return work(*version);
  }

  /// Returns work(copy, execution). The copy then takes the model's place, in one step with run.publish.
  template <class Work>
  auto change(const py::handle& run, const Work& work) {
    if constexpr (std::is_void_v<std::invoke_result_t<Work, Model&, const Execution&>>) {
      change(run, [&](Model& model, const Execution& execution) {
        work(model, execution);
        return true;
      });
    } else {
      std::shared_ptr<Model> next;
      auto result = read([&, execution = execution_of(run)](const Model& model) {
        next = std::make_shared<Model>(model);
        return work(*next, execution);
      });
      model_ = std::move(next);
      publish(run);
      return result;
    }
  }

  /// `change` for work that may cost less than the copy, and that throws only before it changes anything. If
  /// nobody else has the model, it works in place and keeps the GIL, so that nobody can come to look.
  template <class Work>
  void change_briefly(const py::handle& run, const Work& work) {
    if (model_.use_count() > 1) {
      change(run, work);
      return;
    }
    work(*model_, Execution{execution_of(run).n_threads, nullptr});
    publish(run);
  }

  /// For a glance, while the caller keeps the GIL.
  const Model& model() const { return *model_; }

 private:
  std::shared_ptr<Model> model_;
};

/// Binds a const method, to run without the GIL. Of a result that is a struct, Python gets these `members`.
template <class Model, class Result, class... Arguments, class... Members>
auto reading(Result (Model::*method)(Arguments...) const, Members... members) {
  return [=](const Shared<Model>& self, Arguments... arguments) {
    return to_python(self.read([&](const Model& model) { return (model.*method)(arguments...); }),
                     members...);
  };
}

/// The same for a function.
template <class Result, class... Arguments, class... Members>
auto calling(Result (*function)(Arguments...), Members... members) {
  return [=](Arguments... arguments) {
    return to_python(without_gil([&] { return function(arguments...); }), members...);
  };
}

/// Registers Shared<Model> as `name` + "32" or "64", with state(), from_state(), copying and pickling.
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
  bound.def("__copy__", [](const Shared<Model>& self) { return self; });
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

/// Lets a bound function take a `Value`, which `Convert` makes from a Python object of the type `Given`.
template <class Value, class Given, auto Convert>
struct Argument {
  PYBIND11_TYPE_CASTER(Value, py::detail::make_caster<Given>::name);

  bool load(py::handle source, bool /*convert*/) {
    if (!py::isinstance<Given>(source)) return false;
    value = Convert(py::reinterpret_borrow<Given>(source));
    return true;
  }
};

/// The one way in which options reach the core: by the function that reads them from a model file.
template <class Options>
Options options_of(const py::dict& entries) {
  return Options::from_state(state_of(entries));
}
inline Coder coder_of(const py::dict& entries) { return coder_from_state(state_of(entries)); }

}  // namespace fewatoms::python

namespace pybind11::detail {

namespace fa = fewatoms;

template <>
struct type_caster<fa::Samples> : fa::python::Argument<fa::Samples, object, fa::python::samples_of> {};
template <>
struct type_caster<fa::Execution> : fa::python::Argument<fa::Execution, tuple, fa::python::execution_of> {};
template <>
struct type_caster<fa::Coder> : fa::python::Argument<fa::Coder, dict, fa::python::coder_of> {};

}  // namespace pybind11::detail
