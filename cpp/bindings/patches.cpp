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
  module.def("extract",
             [](const Samples& X, const PatchGrid& grid, const py::array& result, const Execution& how) {
               fill<float, double>(result, [&](auto target) { extract_patches(X, grid, target, how); });
             });
  module.def("sample", [](const Samples& X, const PatchGrid& grid, std::uint64_t seed,
                          const py::array& result, const Execution& how) {
    fill<float, double>(result, [&](auto target) { sample_patches(X, grid, seed, target, how); });
  });
  module.def("rebuild",
             [](const Samples& X, const PatchGrid& grid, const py::array& result, const Execution& how) {
               fill<float, double>(result, [&](auto target) { rebuild_images(X, grid, target, how); });
             });
  module.def("normalize",
             [](const Samples& X, double epsilon, const py::array& result, const Execution& how) {
               fill<float, double>(result, [&](auto target) { normalize_contrast(X, epsilon, target, how); });
             });
}

const Area area("patches", bind);

}  // namespace
}  // namespace fewatoms::python
