#include "fewatoms/denoise.hpp"

#include "fewatoms/inpaint.hpp"
#include "results.hpp"

namespace fewatoms::python {
namespace {

void bind_restoration(py::module_& module) {
  module.def("denoise", [](const Samples& image, Index channels, Index slices, const py::dict& entries,
                           const py::array& result, const Execution& how) {
    const auto options = options_of<DenoiseOptions>(entries);
    double used = 0;
    fill<std::uint8_t, std::uint16_t, float, double>(
        result, [&](auto target) { used = denoise(image, {channels, slices}, options, target, how); });
    return used;
  });
  module.def("inpaint", [](const Samples& image, Index channels, Index slices, const Samples& known,
                           const py::array& result, const Execution& how) {
    fill<std::uint8_t, std::uint16_t, float, double>(
        result, [&](auto target) { inpaint(image, {channels, slices}, known, target, how); });
  });
}

const Area restoration_area("restoration", bind_restoration);

}  // namespace
}  // namespace fewatoms::python
