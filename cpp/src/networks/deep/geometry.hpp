// A layer's options checked against its input, and where its windows and cells then lie.
#pragma once

#include <optional>

#include "fewatoms/deep.hpp"
#include "fewatoms/patches.hpp"

namespace fewatoms::detail::deep {

void validate(const MapShape& input);

class Geometry {
 public:
  /// Refuses options that are out of range or do not fit `input`, naming layer `number`.
  Geometry(const LayerOptions& options, const MapShape& input, Index number, bool is_last);

  LayerOptions options;
  MapShape input;
  Index number;
  Extent positions;               ///< Of the windows.
  Extent cells;                   ///< Of the map that goes up.
  std::optional<Extent> readout;  ///< The cells that the head reads.

  Index n_positions() const { return positions.height * positions.width; }
  Index window_size() const { return options.window.height * options.window.width * input.channels; }
  bool reads_input() const { return number == 0 || options.from_input; }
  /// The width of the map that a window covers.
  Index span() const {
    return (options.window.width - 1) * options.dilation + (options.smooth ? options.dilation : 1);
  }
  MapShape output() const { return {cells.height, cells.width, options.n_atoms}; }

  /// Every window at stride 1, of which ours is number patch_of(position).
  PatchGrid all_windows() const;
  Index patch_of(Index position) const;
  /// Where the window at `position` starts in a series of `length` steps, which need not be the input's.
  Index first_step(Index position, Index length) const;

  /// Calls visit(index in the map, index in the window) for each value of the undilated window at `position`.
  template <class Visit>
  void for_each_value(Index position, const Visit& visit) const {
    const Extent start = corner(position);
    const Index line = options.window.width * input.channels;
    for (Index y = 0; y < options.window.height; ++y) {
      const Index first = ((start.height + y) * input.width + start.width) * input.channels;
      for (Index i = 0; i < line; ++i) visit(first + i, y * line + i);
    }
  }

 private:
  Extent corner(Index position) const;
};

/// Checks all the layers before any is trained.
std::vector<Geometry> lay_out(const DeepOptions& options);

}  // namespace fewatoms::detail::deep
