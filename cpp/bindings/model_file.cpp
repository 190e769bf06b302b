#include "fewatoms/model_file.hpp"

#include <pybind11/stl/filesystem.h>

#include "adapter.hpp"

namespace fewatoms::python {
namespace {

namespace fs = std::filesystem;

// OSError picks its subclass, such as FileNotFoundError, from the number.
void translate(std::exception_ptr thrown) {  // NOLINT(performance-unnecessary-value-param): pybind11's type
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const fs::filesystem_error& error) {
    const py::tuple arguments = py::make_tuple(error.code().default_error_condition().value(),
                                               error.code().message(), py::str(py::cast(error.path1())));
    PyErr_SetObject(PyExc_OSError, arguments.ptr());
  }
}

void bind_model_file(py::module_& module) {
  py::register_local_exception_translator(translate);
  module.def("write_state", [](const py::dict& entries, const fs::path& path, const Execution& how) {
    without_gil([&, state = state_of(entries)] { write_state(state, path, how); });
  });
  module.def("read_state", [](const fs::path& path, const Execution& how) {
    return to_dict(without_gil([&] { return read_state(path, how); }));
  });
}

const Area model_file_area("model_file", bind_model_file);

}  // namespace
}  // namespace fewatoms::python
