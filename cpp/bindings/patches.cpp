#include "fewatoms/patches.hpp"

#include <array>

#include "results.hpp"

namespace fewatoms::python {
namespace {

using Triple = std::array<Index, 3>;

void bind_patches(py::module_& module) {
  py::class_<VolumeGrid>(module, "VolumeGrid")
      .def(py::init([](Triple size, Triple window, Triple stride, Index channels, bool flush) {
        const auto axis = [&](int a) { return PatchAxis{size[a], window[a], stride[a], flush}; };
        const VolumeGrid grid(PatchGrid{axis(1), axis(2), channels}, axis(0));
        validate(grid);
        return grid;
      }))
      .def_property_readonly("n_patches", &VolumeGrid::n_patches)
      .def_property_readonly("patch_size", &VolumeGrid::patch_size)
      .def_property_readonly("image_size", &VolumeGrid::image_size)
      .def_property_readonly("n_uncovered", &count_uncovered);
  module.def("extract",
             [](const Samples& X, const VolumeGrid& grid, const py::array& result, const Execution& how) {
               fill<float, double>(result, [&](auto target) { extract_patches(X, grid, target, how); });
             });
  module.def("sample", [](const Samples& X, const VolumeGrid& grid, std::uint64_t seed,
                          const py::array& result, const Execution& how) {
    fill<float, double>(result, [&](auto target) { sample_patches(X, grid, seed, target, how); });
  });
  module.def("rebuild",
             [](const Samples& X, const VolumeGrid& grid, const py::array& result, const Execution& how) {
               fill<float, double>(result, [&](auto target) { rebuild_images(X, grid, target, how); });
             });
  module.def("normalize",
             [](const Samples& X, double epsilon, const py::array& result, const Execution& how) {
               fill<float, double>(result, [&](auto target) { normalize_contrast(X, epsilon, target, how); });
             });
}

const Area patches_area("patches", bind_patches);

}  // namespace
}  // namespace fewatoms::python
