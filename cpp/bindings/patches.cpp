#include "fewatoms/patches.hpp"

#include <array>

#include "results.hpp"

namespace fewatoms::python {
namespace {

using Pair = std::array<Index, 2>;

void bind(py::module_& module) {
  py::class_<PatchGrid>(module, "PatchGrid")
      .def(py::init([](Pair size, Pair window, Pair stride, Index channels, bool flush) {
        const PatchGrid grid{
            {size[0], window[0], stride[0], flush}, {size[1], window[1], stride[1], flush}, channels};
        validate(grid);
        return grid;
      }))
      .def_property_readonly("n_patches", &PatchGrid::n_patches)
      .def_property_readonly("patch_size", &PatchGrid::patch_size)
      .def_property_readonly("image_size", &PatchGrid::image_size)
      .def_property_readonly("n_uncovered", &count_uncovered);
  module.def("extract", [](const py::array& images, const PatchGrid& grid, const py::array& result,
                           const py::tuple& run) {
    fill<float, double>(images, result, run, [&](const Samples& x, auto target, const Execution& how) {
      extract_patches(x, grid, target, how);
    });
  });
  module.def("sample", [](const py::array& images, const PatchGrid& grid, std::uint64_t seed,
                          const py::array& result, const py::tuple& run) {
    fill<float, double>(images, result, run, [&](const Samples& x, auto target, const Execution& how) {
      sample_patches(x, grid, seed, target, how);
    });
  });
  module.def("rebuild", [](const py::array& patches, const PatchGrid& grid, const py::array& result,
                           const py::tuple& run) {
    fill<float, double>(patches, result, run, [&](const Samples& x, auto target, const Execution& how) {
      rebuild_images(x, grid, target, how);
    });
  });
  module.def("normalize", [](const py::array& patches, double epsilon, const py::array& result,
                             const py::tuple& run) {
    fill<float, double>(patches, result, run, [&](const Samples& x, auto target, const Execution& how) {
      normalize_contrast(x, epsilon, target, how);
    });
  });
}

const Area area("patches", bind);

}  // namespace
}  // namespace fewatoms::python
