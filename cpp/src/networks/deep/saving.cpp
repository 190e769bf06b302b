#include "networks/deep/saving.hpp"

#include <algorithm>

#include "io/fields.hpp"
#include "runtime/check.hpp"

namespace fewatoms {
namespace {

using detail::Fields;
using detail::join;

// For an option that older files lack.
template <class Value>
void list_if_there(Fields& field, const std::string& name, Value& value) {
  if (field.source == nullptr || field.source->has(name)) field(name, value);
}

void list_layer(Fields& field, LayerOptions& layer) {
  field.sizes("window", layer.window.height, layer.window.width);
  field.sizes("stride", layer.stride.height, layer.stride.width);
  field.sizes("blocks", layer.blocks.height, layer.blocks.width);
  field("contrast_floor", layer.contrast_floor);
  if (WhiteningOptions* whitening = field.find("whiten", layer.whitening)) {
    field("whiten", whitening->method, {"zca", "pca"});
    field("n_components", whitening->n_components);
    field("whiten_regularization", whitening->regularization);
    field("whiten_power", whitening->power);
  }
  field("n_atoms", layer.n_atoms);
  field.part("coder", layer.coder, coder_state, coder_from_state);
  field("pooling", layer.pooling, {"max", "mean", "bilinear"});
  field.sizes("pool", layer.pool.height, layer.pool.width);
  field("sqrt", layer.sqrt);
  if (Extent* readout = field.find("readout", layer.readout))
    field.sizes("readout", readout->height, readout->width);
  field("n_windows", layer.n_windows);
  list_if_there(field, "from_input", layer.from_input);
  list_if_there(field, "dilation", layer.dilation);
  list_if_there(field, "smooth", layer.smooth);
  if (Extent* levels = field.find("levels", layer.levels))
    field.sizes("levels", levels->height, levels->width);
}

// All but the layers.
void list_fields(Fields& field, DeepOptions& options) {
  field.sizes("input", options.input.height, options.input.width, options.input.channels);
  field("mirror", options.mirror);
  field("ridge", options.ridge);
  field("convolutions", options.convolutions);
  field("seed", options.seed);
  list_if_there(field, "scale_channels", options.scale_channels);
}

}  // namespace

State DeepOptions::state() const {
  State state = detail::write_fields(*this, list_fields);
  for (std::size_t i = 0; i < layers.size(); ++i) {
    state.put_part(join("layers.", i), detail::write_fields(layers[i], list_layer));
  }
  return state;
}

DeepOptions DeepOptions::from_state(const State& state) {
  DeepOptions options = detail::read_fields(state, list_fields);
  for (int i = 0; state.has(join("layers.", i, ".window")); ++i) {
    try {
      options.layers.push_back(detail::read_fields(state.part(join("layers.", i)), list_layer));
    } catch (const std::invalid_argument& reason) {
      detail::refuse("layers[", i, "]: ", reason.what());
    }
  }
  return options;
}

FinetuneOptions FinetuneOptions::from_state(const State& state) {
  return detail::read_fields<FinetuneOptions>(state, [](Fields& field, FinetuneOptions& options) {
    field("rule", options.rule, {"gradient", "putback"});
    field("n_epochs", options.n_epochs);
    field("validation_fraction", options.validation_fraction);
    field("learning_rate", options.learning_rate);
    field("head_rate", options.head_rate);
    field("batch_size", options.batch_size);
    field("flip", options.flip);
    field("shift", options.shift);
  });
}

namespace detail::deep {

State history_state(const FinetuneHistory& history) {
  State state;
  state.put_vector("training_loss", history.training_loss);
  state.put_vector("validation_loss", history.validation_loss);
  state.put_vector("validation_accuracy", history.validation_accuracy);
  state.put_scalar<std::int64_t>("best_epoch", history.best_epoch);
  state.put_scalar("flip", history.flip);
  state.put_scalar<std::int64_t>("shift", history.shift);
  return state;
}

FinetuneHistory history_from_state(const State& state) {
  FinetuneHistory history;
  history.training_loss = state.vector<double>("training_loss");
  const auto size = static_cast<Index>(history.training_loss.size());
  history.validation_loss = state.vector<double>("validation_loss", size);
  history.validation_accuracy = state.vector<double>("validation_accuracy", size);
  history.best_epoch = state.scalar<std::int64_t>("best_epoch");
  if (state.has("flip")) {
    history.flip = state.scalar<bool>("flip");
    history.shift = std::max<Index>(state.scalar<std::int64_t>("shift"), 0);
  }
  require(history.best_epoch >= 0 && history.best_epoch < std::max<Index>(size, 1),
          "the saved model's 'best_epoch' is out of range");
  return history;
}

}  // namespace detail::deep
}  // namespace fewatoms
