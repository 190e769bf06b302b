#include "fewatoms/denoise.hpp"

#include "results.hpp"

namespace fewatoms::python {
namespace {

void bind(py::module_& module) {
  module.def("denoise", [](const py::array& image, Index channels, std::optional<double> sigma,
                           std::optional<Index> patch_size, Index stride, bool refine,
                           const py::array& result, const py::tuple& run) {
    double used = 0;
    fill<std::uint8_t, std::uint16_t, float, double>(
        image, result, run, [&](const Samples& x, auto target, const Execution& how) {
          used = denoise(x, channels, {sigma, patch_size, stride, refine}, target, how);
        });
    return used;
  });
}

const Area area("denoise", bind);

}  // namespace
}  // namespace fewatoms::python
