// Other libraries' tensors as NumPy arrays, through DLPack. NumPy's own from_dlpack refuses bfloat16.
#include <cstdint>
#include <string>

#include "adapter.hpp"

namespace fewatoms::python {
namespace {

// The start of DLPack's DLManagedTensor, whose layout the standard fixes.
struct DlpackTensor {
  void* data;
  std::int32_t device_type;
  std::int32_t device_id;
  std::int32_t ndim;
  std::uint8_t code;
  std::uint8_t bits;
  std::uint16_t lanes;
  const std::int64_t* shape;
  const std::int64_t* strides;  // In elements; null for C order.
  std::uint64_t byte_offset;
};

py::dtype dtype_of(const DlpackTensor& tensor, const py::dtype& bfloat16) {
  constexpr std::uint8_t kBFloatCode = 4;
  const std::string kinds = "iuf  cb";  // NumPy's, by DLPack's code.
  if (tensor.lanes == 1 && tensor.code == kBFloatCode && tensor.bits == 16) return bfloat16;
  if (tensor.lanes != 1 || tensor.code >= kinds.size() || kinds[tensor.code] == ' ' || tensor.bits % 8 != 0) {
    throw py::type_error("the tensor's type is not supported");
  }
  return py::dtype(kinds[tensor.code] + std::to_string(tensor.bits / 8));
}

// The array keeps the capsule, which stays unconsumed and so releases the tensor when it goes.
py::array array_in(const py::capsule& capsule, const py::dtype& bfloat16) {
  const auto* tensor = static_cast<const DlpackTensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor"));
  if (tensor == nullptr) throw py::error_already_set();
  const py::dtype dtype = dtype_of(*tensor, bfloat16);
  const std::vector<py::ssize_t> shape(tensor->shape, tensor->shape + tensor->ndim);
  if (tensor->data == nullptr) {
    const py::array empty(dtype, shape);
    if (empty.size() > 0) throw py::type_error("the tensor has no values in memory");
    return empty;
  }
  const char* first = static_cast<const char*>(tensor->data) + tensor->byte_offset;
  if (tensor->strides == nullptr) return {dtype, shape, first, capsule};
  std::vector<py::ssize_t> strides(tensor->strides, tensor->strides + tensor->ndim);
  for (py::ssize_t& stride : strides) stride *= dtype.itemsize();
  return {dtype, shape, strides, first, capsule};
}

void bind_tensors(py::module_& module) { module.def("view_of", array_in); }

const Area tensors_area("tensors", bind_tensors);

}  // namespace
}  // namespace fewatoms::python
