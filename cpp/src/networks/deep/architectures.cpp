// The published layers, and the default ones.
#include <algorithm>

#include "networks/deep/geometry.hpp"
#include "runtime/buffer.hpp"

namespace fewatoms {
namespace {

using detail::ceil_div;

constexpr Index kMaxComponents = 192;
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

AxisPlan plan_axis(Index size, Index channels, bool is_series) {
  AxisPlan plan;
  if (size < (is_series ? 16 : 6)) {
    plan.window = size;
    return plan;
  }
  // A series has one axis to spend its windows on, and an image two. Larger inputs get larger steps.
  plan.stride = std::min<Index>(ceil_div(size, is_series ? 1024 : 48), 8);
  plan.window =
      is_series ? std::clamp<Index>(size / 6, 4, 16) : std::clamp<Index>(size / 5, 3, channels == 1 ? 5 : 4);
  plan.window = std::max(plan.window, 2 * plan.stride);
  plan.positions = (size - plan.window) / plan.stride + 1;
  plan.pool = plan.positions < 20 ? 2 : 3;
  plan.readout = plan.positions < 8 ? 3 : 4;
  const Index cells = ceil_div(plan.positions, plan.pool);
  plan.upper_window = cells < 6 ? 2 : 3;
  plan.upper_positions = cells - plan.upper_window + 1;
  plan.upper_readout = plan.upper_positions < 5 ? 2 : 3;
  return plan;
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
  const bool is_series = input.height == 1 || input.width == 1;
  const AxisPlan down = plan_axis(input.height, input.channels, is_series);
  const AxisPlan across = plan_axis(input.width, input.channels, is_series);
  const auto both = [&](Index AxisPlan::* size) { return Extent{down.*size, across.*size}; };
  const auto area = [&](Index AxisPlan::* size) { return down.*size * across.*size; };
  const Index samples = std::clamp<Index>(n_samples, 1, kMaxFeatureValues);
  // An atom needs some windows to learn from.
  const auto learnable = [&](Index wanted, Index positions) {
    return detail::round_up(std::min(wanted, ceil_div(samples * positions, 8)), 8);
  };

  LayerOptions first;
  first.window = both(&AxisPlan::window);
  first.stride = both(&AxisPlan::stride);
  const Index window_size = area(&AxisPlan::window) * input.channels;
  // The level of a series, or of a tiny image, is as telling as its shape.
  if (!is_series && input.height * input.width >= 256) first.contrast_floor = 0.05;
  first.whitening = {WhiteningMethod::kZca, {}, 0.25};
  if (window_size > kMaxComponents) first.whitening = {WhiteningMethod::kPca, kMaxComponents, 0.25};
  first.n_atoms = learnable(std::clamp<Index>(4 * window_size, 32, 256), area(&AxisPlan::positions));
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
  const Index wanted = std::clamp<Index>(room / area(&AxisPlan::upper_readout), 256, 2048);
  second.n_atoms = learnable(std::min(wanted, 4 * upper_size), area(&AxisPlan::upper_positions));
  second.coder = LassoOptions{0.11, 0.3, true};
  second.pooling = Pooling::kBilinear;
  second.sqrt = true;
  second.readout = both(&AxisPlan::upper_readout);
  return {first, second};
}

}  // namespace fewatoms
