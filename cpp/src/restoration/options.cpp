#include "fewatoms/denoise.hpp"
#include "io/fields.hpp"

namespace fewatoms {

DenoiseOptions DenoiseOptions::from_state(const State& state) {
  return detail::read_fields<DenoiseOptions>(state, [](detail::Fields& field, DenoiseOptions& options) {
    field("sigma", options.sigma);
    field("patch_size", options.patch_size);
    field("stride", options.stride);
    field("refine", options.refine);
  });
}

}  // namespace fewatoms
