#include "networks/deep/geometry.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "runtime/buffer.hpp"
#include "runtime/check.hpp"
#include "runtime/machine.hpp"

namespace fewatoms::detail::deep {
namespace {

// Positions and atoms are stored as int32, and no product of two such numbers overflows.
constexpr Index kLargest = std::numeric_limits<std::int32_t>::max();

bool in_range(Index value) { return value >= 1 && value <= kLargest; }
bool is_finite_nonnegative(double value) { return std::isfinite(value) && value >= 0; }

double volume(const MapShape& shape) {
  return static_cast<double>(shape.height) * static_cast<double>(shape.width) *
         static_cast<double>(shape.channels);
}

void validate_ranges(const LayerOptions& options, const std::string& name) {
  const auto check = [&](Extent extent, const char* what) {
    require(in_range(extent.height) && in_range(extent.width), name, what, " must be from 1 to ", kLargest);
  };
  check(options.window, "window");
  check(options.stride, "stride");
  check(options.blocks, "blocks");
  check(options.pool, "pool");
  check(options.readout.value_or(Extent{}), "readout");
  check(options.levels.value_or(Extent{}), "levels");
  check({options.dilation}, "dilation");
  check({options.n_atoms}, "n_atoms");
  check({options.n_windows.value_or(1)}, "n_windows");
  require(options.pooling <= Pooling::kBilinear, name, "pooling is unknown");
  require(is_finite_nonnegative(options.contrast_floor.value_or(0)), name,
          "contrast_floor must be finite and at least 0");
  if (const auto& whitening = options.whitening) {
    check({whitening->n_components.value_or(1)}, "n_components");
    require(whitening->method <= WhiteningMethod::kPca, name, "whiten is unknown");
    require(is_finite_nonnegative(whitening->regularization), name,
            "whiten_regularization must be finite and at least 0");
    require(whitening->power >= 0 && whitening->power <= 1, name, "whiten_power must be from 0 to 1");
  }
  fewatoms::validate(options.coder);
}

}  // namespace

void validate(const MapShape& input) {
  require(input.height >= 1 && input.width >= 1 && input.channels >= 1 && volume(input) <= kLargest,
          "input_shape must have positive sizes and at most ", kLargest, " values");
}

Geometry::Geometry(const LayerOptions& options, const MapShape& input, Index number, bool is_last)
    : options(options), input(input), number(number), readout(options.readout) {
  const std::string name = join("layers[", number, "]: ");
  validate_ranges(options, name);
  require(options.dilation == 1 || (reads_input() && input.height == 1), name,
          "dilation is for layers that read a series itself: the first, and those with from_input");
  if (const auto& levels = options.levels) {
    require(number == 0, name, "only the first layer can have levels");
    require(levels->height <= input.height && levels->width <= input.width, name,
            "levels has more cells than the input, ", input.height, " x ", input.width);
  }
  const Extent block{input.height / options.blocks.height, input.width / options.blocks.width};
  const Extent window{options.window.height, span()};
  require(window.height <= block.height && window.width <= block.width, name, "the window, ", window.height,
          " x ", window.width, ", does not fit ",
          options.blocks.height * options.blocks.width > 1 ? "a block of its input, " : "its input, ",
          block.height, " x ", block.width);
  positions = {options.blocks.height * ((block.height - window.height) / options.stride.height + 1),
               options.blocks.width * ((block.width - window.width) / options.stride.width + 1)};
  cells = {ceil_div(positions.height, options.pool.height), ceil_div(positions.width, options.pool.width)};
  if (is_last && !readout) readout = cells;
  const Extent read = readout.value_or(Extent{});
  require(read.height <= positions.height && read.width <= positions.width, name, "readout, ", read.height,
          " x ", read.width, ", has more cells than there are windows, ", positions.height, " x ",
          positions.width);
  if (options.whitening) {
    require(options.whitening->n_components.value_or(1) <= window_size(), name,
            "n_components is more than the ", window_size(), " values in a window");
  }
  require(volume(output()) <= kLargest && volume({read.height, read.width, options.n_atoms}) <= kLargest,
          name, "n_atoms times the number of cells must be at most ", kLargest);
  // Learning a layer takes square matrices: two of its atoms, and a few of its window to whiten it.
  const auto atoms = static_cast<double>(options.n_atoms);
  const auto values = static_cast<double>(window_size());
  require_memory(8 * atoms * (atoms + values), join(name, "a dictionary with this n_atoms").c_str());
  if (options.whitening)
    require_memory(48 * values * values, join(name, "the matrix to whiten this window").c_str());
}

Extent Geometry::corner(Index position) const {
  const auto start = [](Index i, Index count, Index size, Index blocks, Index stride) {
    const Index per_block = count / blocks;
    return i / per_block * (size / blocks) + i % per_block * stride;
  };
  return {start(position / positions.width, positions.height, input.height, options.blocks.height,
                options.stride.height),
          start(position % positions.width, positions.width, input.width, options.blocks.width,
                options.stride.width)};
}

PatchGrid Geometry::all_windows() const {
  return {{input.height, options.window.height}, {input.width, options.window.width}, input.channels};
}

Index Geometry::patch_of(Index position) const {
  const Extent start = corner(position);
  return start.height * (input.width - options.window.width + 1) + start.width;
}

Index Geometry::first_step(Index position, Index length) const {
  const Index room = std::max<Index>(length - span(), 0);
  return input.width > span() ? corner(position).width * room / (input.width - span()) : room / 2;
}

std::vector<Geometry> lay_out(const DeepOptions& options) {
  validate(options.input);
  require(!options.layers.empty(), "layers must not be empty");
  const double ridge = options.ridge.value_or(1);
  require(std::isfinite(ridge) && ridge > 0, "ridge must be finite and above 0, got ", ridge);
  std::vector<Geometry> layout;
  const auto count = static_cast<Index>(options.layers.size());
  for (Index i = 0; i < count; ++i) {
    const LayerOptions& layer = options.layers[i];
    const MapShape input = i == 0 || layer.from_input ? options.input : layout.back().output();
    layout.emplace_back(layer, input, i, i == count - 1 || options.layers[i + 1].from_input);
  }
  return layout;
}

}  // namespace fewatoms::detail::deep
