#include <algorithm>

#include "fewatoms/local_network.hpp"
#include "networks/deep/geometry.hpp"
#include "networks/local/pixels.hpp"
#include "runtime/check.hpp"

namespace fewatoms {

bool LocalOptions::allows_layer() const {
  // In a smaller image a window is no longer local, and more channels than this are an axis of their own.
  constexpr Index kLeastSide = 16;
  constexpr Index kMostChannels = 16;
  return always || (std::min(image.height, image.width) >= kLeastSide && image.channels <= kMostChannels);
}

void LocalOptions::validate() const {
  constexpr Index kLeastSide = 4;
  detail::deep::validate(image);
  detail::require(!always || std::min(image.height, image.width) >= kLeastSide,
                  "a local layer needs images of at least ", kLeastSide, " x ", kLeastSide, " pixels, got ",
                  image.height, " x ", image.width);
}

State LocalOptions::state() const {
  State state;
  detail::local::put_shape(state, "image", image);
  state.put_scalar("always", always);
  state.put_scalar("channels_first", channels_first);
  return state;
}

LocalOptions LocalOptions::from_state(const State& state) {
  const LocalOptions options{detail::local::shape_of(state, "image"), state.scalar<bool>("always"),
                             state.scalar<bool>("channels_first")};
  options.validate();
  return options;
}

}  // namespace fewatoms
