#include "networks/deep/saving.hpp"

#include <algorithm>

#include "io/optional_state.hpp"
#include "runtime/check.hpp"

namespace fewatoms::detail::deep {
namespace {

void put_extent(State& state, const std::string& name, Extent extent) {
  state.put_vector<std::int64_t>(name, {extent.height, extent.width});
}

Extent extent_of(const State& state, const std::string& name) {
  const auto values = state.vector<std::int64_t>(name, 2);
  return {values[0], values[1]};
}

State layer_state(const LayerOptions& layer) {
  State state;
  put_extent(state, "window", layer.window);
  put_extent(state, "stride", layer.stride);
  put_extent(state, "blocks", layer.blocks);
  put_extent(state, "pool", layer.pool);
  if (layer.readout) put_extent(state, "readout", *layer.readout);
  put_optional<double>(state, "contrast_floor", layer.contrast_floor);
  put_optional<std::int64_t>(state, "n_windows", layer.n_windows);
  if (const auto& whitening = layer.whitening) {
    state.put_scalar("whiten", static_cast<std::uint8_t>(whitening->method));
    state.put_scalar("whiten_regularization", whitening->regularization);
    state.put_scalar("whiten_power", whitening->power);
    put_optional<std::int64_t>(state, "n_components", whitening->n_components);
  }
  state.put_scalar<std::int64_t>("n_atoms", layer.n_atoms);
  state.put_part("coder", coder_state(layer.coder));
  state.put_scalar("pooling", static_cast<std::uint8_t>(layer.pooling));
  state.put_scalar("sqrt", layer.sqrt);
  return state;
}

LayerOptions layer_from_state(const State& state) {
  LayerOptions layer;
  layer.window = extent_of(state, "window");
  layer.stride = extent_of(state, "stride");
  layer.blocks = extent_of(state, "blocks");
  layer.pool = extent_of(state, "pool");
  if (state.has("readout")) layer.readout = extent_of(state, "readout");
  layer.contrast_floor = optional_of<double>(state, "contrast_floor");
  layer.n_windows = optional_of<std::int64_t>(state, "n_windows");
  if (state.has("whiten")) {
    layer.whitening = {static_cast<WhiteningMethod>(state.scalar<std::uint8_t>("whiten")),
                       optional_of<std::int64_t>(state, "n_components"),
                       state.scalar<double>("whiten_regularization"), state.scalar<double>("whiten_power")};
  }
  layer.n_atoms = state.scalar<std::int64_t>("n_atoms");
  layer.coder = coder_from_state(state.part("coder"));
  layer.pooling = static_cast<Pooling>(state.scalar<std::uint8_t>("pooling"));
  layer.sqrt = state.scalar<bool>("sqrt");
  return layer;
}

}  // namespace

State options_state(const DeepOptions& options) {
  State state;
  state.put_vector<std::int64_t>("input",
                                 {options.input.height, options.input.width, options.input.channels});
  put_optional<bool>(state, "mirror", options.mirror);
  put_optional<double>(state, "ridge", options.ridge);
  state.put_scalar("seed", options.seed);
  for (std::size_t i = 0; i < options.layers.size(); ++i) {
    state.put_part(join("layer", i), layer_state(options.layers[i]));
  }
  return state;
}

DeepOptions options_from_state(const State& state) {
  DeepOptions options;
  const auto input = state.vector<std::int64_t>("input", 3);
  options.input = {input[0], input[1], input[2]};
  options.mirror = state.scalar<bool>("mirror");
  options.ridge = optional_of<double>(state, "ridge");
  options.seed = state.scalar<std::uint64_t>("seed");
  while (state.has(join("layer", options.layers.size(), ".window"))) {
    options.layers.push_back(layer_from_state(state.part(join("layer", options.layers.size()))));
  }
  return options;
}

State history_state(const FinetuneHistory& history) {
  State state;
  state.put_vector("training_loss", history.training_loss);
  state.put_vector("validation_loss", history.validation_loss);
  state.put_vector("validation_accuracy", history.validation_accuracy);
  state.put_scalar<std::int64_t>("best_epoch", history.best_epoch);
  return state;
}

FinetuneHistory history_from_state(const State& state) {
  FinetuneHistory history;
  history.training_loss = state.vector<double>("training_loss");
  const auto size = static_cast<Index>(history.training_loss.size());
  history.validation_loss = state.vector<double>("validation_loss", size);
  history.validation_accuracy = state.vector<double>("validation_accuracy", size);
  history.best_epoch = state.scalar<std::int64_t>("best_epoch");
  require(history.best_epoch >= 0 && history.best_epoch < std::max<Index>(size, 1),
          "the saved model's 'best_epoch' is out of range");
  return history;
}

}  // namespace fewatoms::detail::deep
