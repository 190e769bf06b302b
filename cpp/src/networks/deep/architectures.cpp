// The published layers, and the default ones.
#include <algorithm>
#include <cmath>

#include "networks/deep/geometry.hpp"
#include "runtime/buffer.hpp"

namespace fewatoms {
namespace {

using detail::ceil_div;

constexpr Index kMaxComponents = 192;
// Whitening takes time in the cube of a window's values.
constexpr Index kMaxWhitened = 4096;
// The head is fitted on the features of all samples at once, and these take 4.4 GB.
constexpr Index kMaxFeatureValues = 1'100'000'000;

// The default's sizes along one axis of the input.
struct AxisPlan {
  Index window = 1;
  Index stride = 1;
  Index positions = 1;
  Index pool = 1;
  Index readout = 1;
  Index upper_window = 1;
  Index upper_positions = 1;
  Index upper_readout = 1;
};

AxisPlan plan_axis(Index size, Index channels, bool is_whole) {
  AxisPlan plan;
  if (is_whole || size < 6) {
    plan.window = size;
    return plan;
  }
  // Larger images get larger steps.
  plan.stride = std::min<Index>(ceil_div(size, 48), 8);
  plan.window = std::max(std::clamp<Index>(size / 5, 3, channels == 1 ? 5 : 4), 2 * plan.stride);
  plan.positions = (size - plan.window) / plan.stride + 1;
  plan.pool = plan.positions < 20 ? 2 : 3;
  plan.readout = plan.positions < 8 ? 3 : 4;
  const Index cells = ceil_div(plan.positions, plan.pool);
  plan.upper_window = cells < 6 ? 2 : 3;
  plan.upper_positions = cells - plan.upper_window + 1;
  plan.upper_readout = std::min<Index>(plan.upper_positions < 5 ? 2 : 3, plan.upper_positions);
  return plan;
}

std::optional<WhiteningOptions> first_whitening(Index window_size, double regularization, double power) {
  if (window_size > kMaxWhitened) return {};
  if (window_size > kMaxComponents)
    return WhiteningOptions{WhiteningMethod::kPca, kMaxComponents, regularization, power};
  return WhiteningOptions{WhiteningMethod::kZca, {}, regularization, power};
}

// An atom needs some windows to learn from.
Index learnable(Index wanted, Index n_windows, Index per_atom) {
  return detail::round_up(std::min(wanted, ceil_div(n_windows, per_atom)), 8);
}

// Cells blur an image little, but would hide the narrow peaks of a spectrum.
Extent level_grid(const MapShape& input) {
  const Index most_means = input.height == 1 ? 2048 : 256;
  const Index cells = std::max<Index>(most_means / input.channels, 1);
  const Index down = std::min(input.height, static_cast<Index>(std::sqrt(static_cast<double>(cells))));
  return {down, std::min(input.width, cells / down)};
}

// Two layers side by side at each octave. One takes single steps as they are, and keeps each atom's best
// match anywhere. The other takes the shape of the means between them, which sees through noise, and counts
// matches. The settings were chosen by leave-one-out error on training splits and generated series.
std::vector<LayerOptions> series_layers(const MapShape& input, Index samples) {
  constexpr Index kMaxValues = 1024;
  const Index window = std::clamp<Index>(kMaxValues / input.channels, 2, 9);
  OmpOptions nearest;
  nearest.n_nonzero = 1;
  nearest.positive = true;
  std::vector<LayerOptions> layers;
  for (Index dilation = 1; window * dilation <= input.width; dilation *= 2) {
    for (const bool smooth : {false, true}) {
      LayerOptions layer;
      layer.from_input = !layers.empty();
      layer.window = {1, window};
      layer.dilation = dilation;
      layer.smooth = smooth;
      // An odd stride meets every phase of a period that the dilation shares.
      layer.stride = {1, dilation < 8 ? 1 : dilation / 4 + Index{!smooth}};
      if (smooth) layer.contrast_floor = 0.05;
      layer.whitening = first_whitening(window * input.channels, smooth ? 0.25 : 0.01, smooth ? 0.25 : 0.5);
      // Among many channels, a few patterns stand out of the noise, which would otherwise choose the atoms.
      if (smooth && layer.whitening && input.channels > 2) {
        layer.whitening->method = WhiteningMethod::kPca;
        layer.whitening->n_components = 2 * window;
      }
      const Index positions = (input.width - window * dilation) / layer.stride.width + 1;
      const Index wanted = std::clamp<Index>(std::max(samples / 4, samples * positions / 256), 128, 512);
      layer.n_atoms = learnable(wanted, samples * positions, 16);
      layer.n_windows = std::max<Index>(60 * layer.n_atoms, 12'800);
      layer.coder = nearest;
      layer.pooling = smooth ? Pooling::kBilinear : Pooling::kMax;
      layer.sqrt = true;
      layer.readout = {1, std::min<Index>(smooth ? 2 : 1, positions)};
      layers.push_back(layer);
    }
  }
  return layers;
}

// For images, and for series so short that they are one window. The settings were chosen by leave-one-out
// error on 3,000 training images of CIFAR-10.
std::vector<LayerOptions> stacked_layers(const MapShape& input, Index samples) {
  const AxisPlan down = plan_axis(input.height, input.channels, input.height == 1);
  const AxisPlan across = plan_axis(input.width, input.channels, input.height == 1);
  const auto both = [&](Index AxisPlan::* size) { return Extent{down.*size, across.*size}; };
  const auto area = [&](Index AxisPlan::* size) { return down.*size * across.*size; };

  LayerOptions first;
  first.window = both(&AxisPlan::window);
  first.stride = both(&AxisPlan::stride);
  const Index window_size = area(&AxisPlan::window) * input.channels;
  // The level of a tiny image is as telling as its shape.
  if (input.height * input.width >= 256) first.contrast_floor = 0.05;
  first.whitening = first_whitening(window_size, 0.25, 0.5);
  first.n_atoms =
      learnable(std::clamp<Index>(4 * window_size, 32, 256), samples * area(&AxisPlan::positions), 8);
  first.coder = LassoOptions{0.15, 0.2, true};
  first.pooling = Pooling::kBilinear;
  first.pool = both(&AxisPlan::pool);
  first.readout = both(&AxisPlan::readout);
  // A single window leaves nothing to pool, and nothing for a second layer to combine.
  if (area(&AxisPlan::positions) == 1) return {first};
  first.sqrt = true;

  LayerOptions second;
  second.window = both(&AxisPlan::upper_window);
  const Index upper_size = area(&AxisPlan::upper_window) * first.n_atoms;
  second.whitening = {WhiteningMethod::kPca, std::min(kMaxComponents, upper_size / 2), 0.01, 0.125};
  const Index room = kMaxFeatureValues / samples - area(&AxisPlan::readout) * first.n_atoms;
  // Atoms take most of the time, and a few labels cannot tell many of them apart.
  const Index wanted =
      std::clamp<Index>(std::min(room / area(&AxisPlan::upper_readout), 4 * samples), 256, 2048);
  second.n_atoms = learnable(std::min(wanted, 4 * upper_size), samples * area(&AxisPlan::upper_positions), 8);
  second.coder = LassoOptions{0.11, 0.3, true};
  second.pooling = Pooling::kBilinear;
  second.sqrt = true;
  second.readout = both(&AxisPlan::upper_readout);
  return {first, second};
}

}  // namespace

std::vector<LayerOptions> paper_layers(PaperCoder coder) {
  // The paper's λ is twice our alpha, and both of its OMP densities come to 86 nonzeros.
  const auto published = [&](double lambda) -> Coder {
    if (coder == PaperCoder::kLars) return LassoOptions{lambda / 2};
    OmpOptions options;
    options.n_nonzero = 86;
    return options;
  };
  LayerOptions first;
  first.window = {6, 6};
  first.stride = {2, 2};
  first.blocks = {2, 2};
  first.contrast_floor = 0.01;
  first.whitening = {WhiteningMethod::kZca, {}, 0.1};
  first.n_atoms = 432;
  first.coder = published(0.1);
  first.pool = {3, 3};
  LayerOptions second;
  second.n_atoms = 864;
  second.coder = published(0.2);
  second.pool = {2, 2};
  return {first, second};
}

std::vector<LayerOptions> default_layers(const MapShape& input, Index n_samples) {
  detail::deep::validate(input);
  const Index samples = std::clamp<Index>(n_samples, 1, kMaxFeatureValues);
  constexpr Index kLeastSteps = 16;
  const bool is_series = input.height == 1 && input.width >= kLeastSteps;
  std::vector<LayerOptions> layers =
      is_series ? series_layers(input, samples) : stacked_layers(input, samples);
  layers[0].levels = level_grid(input);
  return layers;
}

}  // namespace fewatoms
