#include <algorithm>

#include "adapter.hpp"

namespace py = pybind11;

namespace {

// Below protocol 2, pickle makes an instance of pybind11's base class, which ends the process. What protocol
// 2 reduces an object to suits them all.
void allow_every_pickle_protocol(const py::module_& area) {
  const auto reduce = [](const py::object& self, int protocol) {
    return py::module_::import("builtins").attr("object").attr("__reduce_ex__")(self, std::max(protocol, 2));
  };
  for (const auto& [name, member] : area.attr("__dict__").cast<py::dict>()) {
    if (py::isinstance<py::type>(member)) {
      member.attr("__reduce_ex__") = py::cpp_function(reduce, py::is_method(member));
    }
  }
}

// No Python code runs in here, so no other thread or signal handler can come between the two copies.
py::dict snapshot_of(const py::dict& attributes) {
  static PyObject* const key = PyUnicode_InternFromString("_model");
  static PyObject* const method = PyUnicode_InternFromString("__copy__");
  auto copy = py::reinterpret_steal<py::dict>(PyDict_Copy(attributes.ptr()));
  if (!copy) throw py::error_already_set();
  if (PyObject* model = PyDict_GetItem(copy.ptr(), key)) {
    const auto version = py::reinterpret_steal<py::object>(PyObject_CallMethodNoArgs(model, method));
    if (!version) throw py::error_already_set();
    copy[key] = version;
  }
  return copy;
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  using fewatoms::python::Area;

  // pybind11 finds NumPy on first use, without the GIL and under a lock: not a moment for a fork or an exit.
  py::dtype::of<float>();

  module.def("snapshot_of", snapshot_of);

  module.def("configuration", [] {
    const fewatoms::Configuration found = fewatoms::configuration();
    py::dict result;
    result["version"] = found.version;
    result["simd"] = found.simd;
    result["simd_available"] = found.simd_available;
    result["openmp"] = found.openmp;
    result["default_threads"] = found.default_threads;
    result["compiler"] = found.compiler;
    return result;
  });

  for (const Area* area = Area::first; area != nullptr; area = area->next) {
    py::module_ submodule = module.def_submodule(area->name);
    area->bind(submodule);
    allow_every_pickle_protocol(submodule);
  }
}
