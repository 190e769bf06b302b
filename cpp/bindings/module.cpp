#include "adapter.hpp"

namespace py = pybind11;

PYBIND11_MODULE(_core, module) {
  using fewatoms::python::Area;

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
  }
}
