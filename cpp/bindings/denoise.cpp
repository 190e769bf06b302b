#include "fewatoms/denoise.hpp"

#include "results.hpp"

namespace fewatoms::python {
namespace {

void bind(py::module_& module) {
  module.def("denoise", [](const Samples& image, Index channels, const py::dict& entries,
                           const py::array& result, const Execution& how) {
    const auto options = options_of<DenoiseOptions>(entries);
    double used = 0;
    fill<std::uint8_t, std::uint16_t, float, double>(
        result, [&](auto target) { used = denoise(image, channels, options, target, how); });
    return used;
  });
}

const Area area("denoise", bind);

}  // namespace
}  // namespace fewatoms::python
