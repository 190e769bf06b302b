#include "adapter.hpp"

#include <array>
#include <stdexcept>
#include <string>

namespace fewatoms::python {
namespace {

// NumPy's kind and size, in the order of ElementType.
constexpr std::array<const char*, 11> kTypeCodes = {"f2", "f4", "f8", "i1", "i2", "i4",
                                                    "i8", "u1", "u2", "u4", "u8"};

}  // namespace

ElementType element_type(const py::dtype& dtype) {
  const char kind = dtype.kind() == 'b' ? 'u' : dtype.kind();
  const bool native = dtype.byteorder() != '>';
  for (std::size_t i = 0; native && i < kTypeCodes.size(); ++i) {
    if (kTypeCodes[i][0] == kind && kTypeCodes[i][1] - '0' == dtype.itemsize()) {
      return static_cast<ElementType>(i);
    }
  }
  throw py::type_error("arrays of type " + py::str(dtype).cast<std::string>() + " are not supported");
}

py::dtype numpy_type(ElementType type) { return py::dtype(kTypeCodes[static_cast<std::size_t>(type)]); }

Samples samples_of(const py::array& array) {
  if (array.ndim() != 2) throw std::invalid_argument("the core takes 2-D arrays");
  Samples samples;
  samples.data = array.data();
  samples.type = element_type(array.dtype());
  samples.rows = array.shape(0);
  samples.cols = array.shape(1);
  samples.row_bytes = array.strides(0);
  samples.col_bytes = array.strides(1);
  return samples;
}

Known known_of(const std::optional<py::array>& array) { return array ? Known(samples_of(*array)) : Known(); }

py::dict to_dict(State state) {
  py::dict entries;
  for (auto& [name, tensor] : state.tensors) {
    entries[py::str(name)] =
        to_array(std::move(tensor.bytes)).attr("view")(numpy_type(tensor.type)).attr("reshape")(tensor.shape);
  }
  for (const auto& [name, text] : state.texts) entries[py::str(name)] = py::str(text);
  return entries;
}

State state_of(const py::dict& entries) {
  State state;
  for (const auto& [key, value] : entries) {
    const auto name = key.cast<std::string>();
    if (py::isinstance<py::str>(value)) {
      state.texts[name] = value.cast<std::string>();
      continue;
    }
    const py::array array = py::array::ensure(value, py::array::c_style);
    if (!array) throw py::type_error("the state's entry '" + name + "' is neither an array nor a string");
    const auto* bytes = static_cast<const char*>(array.data());
    state.tensors[name] = Tensor{element_type(array.dtype()),
                                 {array.shape(), array.shape() + array.ndim()},
                                 {bytes, bytes + array.nbytes()}};
  }
  return state;
}

Execution execution_of(const py::handle& run) {
  const auto fields = py::reinterpret_borrow<py::tuple>(run);
  // A borrowed handle, which `run` keeps alive: the monitor can then be destroyed without the GIL.
  const py::handle report = fields[1];
  return {fields[0].cast<int>(), [report](const Progress& progress) {
            const py::gil_scoped_acquire held;
            if (PyErr_CheckSignals() != 0) throw py::error_already_set();
            if (!report.is_none()) report(progress.stage, progress.done, progress.total);
          }};
}

}  // namespace fewatoms::python
