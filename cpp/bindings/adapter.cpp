#include "adapter.hpp"

#include <array>
#include <chrono>
#include <cmath>
#include <stdexcept>
#include <string>
#include <thread>
#include <tuple>

namespace fewatoms::python {
namespace {

// NumPy's kind and size, in the order of ElementType.
constexpr std::array<const char*, 11> kTypeCodes = {"f2", "f4", "f8", "i1", "i2", "i4",
                                                    "i8", "u1", "u2", "u4", "u8"};

// Once the interpreter shuts down, Python before 3.14 ends a daemon thread that asks for the GIL by unwinding
// its stack, which aborts the process at the first destructor or `catch (...)`. This guard gets there first,
// and lets the thread sleep until the process is gone.
class StopAtExit {
 public:
  StopAtExit() = default;
  StopAtExit(const StopAtExit&) = delete;
  StopAtExit(StopAtExit&&) = delete;
  StopAtExit& operator=(const StopAtExit&) = delete;
  StopAtExit& operator=(StopAtExit&&) = delete;
  ~StopAtExit() {
    if (passed_) return;
    for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
  }

  void pass() { passed_ = true; }

 private:
  bool passed_ = false;
};

// The state's own check would blame a saved model.
double finite(const std::string& name, const py::handle& number) {
  const auto value = number.cast<double>();
  if (!std::isfinite(value)) throw py::value_error(name + " must be finite, got " + std::to_string(value));
  return value;
}

void put_entry(State& state, const std::string& name, const py::handle& value) {
  if (PyUnicode_Check(value.ptr())) {
    state.texts[name] = value.cast<std::string>();
  } else if (PyBool_Check(value.ptr())) {
    state.put_scalar(name, value.cast<bool>());
  } else if (PyLong_Check(value.ptr())) {
    state.put_scalar(name, value.cast<std::int64_t>());
  } else if (PyFloat_CheckExact(value.ptr())) {
    state.put_scalar(name, finite(name, value));
  } else if (PyDict_Check(value.ptr())) {
    state.put_part(name, state_of(value.cast<py::dict>()));
  } else if (PyList_Check(value.ptr())) {
    int number = 0;
    for (const py::handle item : value) put_entry(state, name + "." + std::to_string(number++), item);
  } else if (!value.is_none()) {
    if (PyTuple_Check(value.ptr())) {
      for (const py::handle item : value) {
        if (PyFloat_Check(item.ptr())) finite(name, item);
      }
    }
    const py::array array = py::array::ensure(value, py::array::c_style);
    if (!array) throw py::type_error("a state cannot hold '" + name + "'");
    const auto* bytes = static_cast<const char*>(array.data());
    state.tensors[name] = Tensor{element_type(array.dtype()),
                                 {array.shape(), array.shape() + array.ndim()},
                                 {bytes, bytes + array.nbytes()}};
  }
}

// NumPy has no bfloat16, so it comes as records of two bytes.
ElementType sample_type(const py::dtype& dtype) {
  if (dtype.kind() == 'V' && dtype.itemsize() == 2) return ElementType::kBFloat16;
  return dtype.kind() == 'b' ? ElementType::kBool : element_type(dtype);
}

// `rows` keeps it alive.
py::array vector_in(const py::handle& rows, const char* name) {
  const py::object part = py::getattr(rows, name, py::none());
  if (!py::isinstance<py::array>(part)) throw py::type_error("the core takes arrays and sparse rows");
  auto vector = py::reinterpret_borrow<py::array>(part);
  if (vector.ndim() != 1 || (vector.size() > 1 && vector.strides(0) != vector.itemsize())) {
    throw py::value_error(std::string("the sparse matrix is malformed: ") + name + " is not a plain vector");
  }
  return vector;
}

Samples sparse_samples_of(const py::handle& rows) {
  const py::array values = vector_in(rows, "data");
  const py::array columns = vector_in(rows, "indices");
  const py::array starts = vector_in(rows, "indptr");
  Samples samples;
  std::tie(samples.rows, samples.cols) = rows.attr("shape").cast<std::pair<Index, Index>>();
  if (starts.size() != samples.rows + 1 || values.size() != columns.size()) {
    throw py::value_error("the sparse matrix is malformed: the lengths of its arrays do not fit");
  }
  samples.data = starts.data();
  samples.type = sample_type(values.dtype());
  samples.row_bytes = starts.itemsize();
  samples.sparse = {values.data(), columns.data(), values.size(), element_type(columns.dtype()),
                    element_type(starts.dtype())};
  return samples;
}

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

Samples samples_of(const py::handle& rows) {
  if (!py::isinstance<py::array>(rows)) return sparse_samples_of(rows);
  const auto array = py::reinterpret_borrow<py::array>(rows);
  if (array.ndim() != 2) throw std::invalid_argument("the core takes 2-D arrays");
  Samples samples;
  samples.data = array.data();
  samples.type = sample_type(array.dtype());
  samples.rows = array.shape(0);
  samples.cols = array.shape(1);
  samples.row_bytes = array.strides(0);
  samples.col_bytes = array.strides(1);
  return samples;
}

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
  for (const auto& [name, value] : entries) put_entry(state, name.cast<std::string>(), value);
  return state;
}

void take_gil(PyThreadState* thread) {
  StopAtExit guard;
  PyEval_RestoreThread(thread);
  guard.pass();
}

py::object call_python(py::handle function, const py::tuple& arguments) {
  StopAtExit guard;
  PyObject* result = PyObject_CallObject(function.ptr(), arguments.ptr());
  guard.pass();
  if (result == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

Execution execution_of(const py::handle& run) {
  const auto fields = py::reinterpret_borrow<py::tuple>(run);
  // A borrowed handle, which `run` keeps alive: the monitor can then be destroyed without the GIL.
  const py::handle report = fields[1];
  return {fields[0].cast<int>(), [report, thread = PyThreadState_Get()](const Progress& progress) {
            const GilHeld held(thread);
            if (PyErr_CheckSignals() != 0) throw py::error_already_set();
            if (report.is_none()) return;
            call_python(report, py::make_tuple(progress.stage, progress.done, progress.total));
          }};
}

void publish(const py::handle& run) {
  const py::object function = py::getattr(run, "publish", py::none());
  if (!function.is_none()) function();
}

}  // namespace fewatoms::python
