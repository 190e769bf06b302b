#include "fewatoms/bidirectional.hpp"
#include "io/fields.hpp"
#include "runtime/check.hpp"

namespace fewatoms {
namespace {

using detail::require;

constexpr Index kMaxCells = Index{1} << 24;
constexpr std::size_t kMaxLayers = 64;
constexpr Index kMaxEpochs = 1000000;

void validate_grids(const std::vector<Grid>& grids, const char* name) {
  require(grids.size() <= kMaxLayers, name, " has more than ", kMaxLayers, " layers");
  for (const Grid grid : grids) {
    require(grid.rows > 0 && grid.cols > 0 && grid.rows <= kMaxCells / grid.cols, name,
            " must have positive sides, and at most ", kMaxCells, " cells in a layer, got ", grid.rows, " x ",
            grid.cols);
  }
}

void validate_pretraining(const BidirectionalOptions& options) {
  validate_grids(options.pretrain_grids, "pretrain_grids");
  require(options.pretrain_samples >= 0, "pretrain_samples must not be negative, got ",
          options.pretrain_samples);
  require(options.pretrain_grids.empty() == (options.pretrain_samples == 0),
          "pretrain_grids and pretrain_samples must be given together");
  if (options.pretrain_grids.empty()) return;
  require(options.pretrain_grids.size() == options.grids.size(),
          "pretrain_grids needs one grid for each of the ", options.grids.size(), " in grids");
  for (std::size_t i = 0; i < options.grids.size(); ++i) {
    const Grid small = options.pretrain_grids[i];
    require(small.rows <= options.grids[i].rows && small.cols <= options.grids[i].cols,
            "pretrain_grids must not be larger than grids, got ", small.rows, " x ", small.cols);
  }
}

void put_grids(State& state, const char* name, const std::vector<Grid>& grids) {
  std::vector<std::int64_t> sides;
  for (const Grid grid : grids) sides.insert(sides.end(), {grid.rows, grid.cols});
  state.put(name, sides.data(), {static_cast<Index>(grids.size()), 2});
}

std::vector<Grid> read_grids(const State& state, const char* name) {
  if (!state.has(name)) return {};
  const auto sides = state.matrix<std::int64_t>(name, State::kAny, 2);
  std::vector<Grid> grids(sides.rows);
  for (Index i = 0; i < sides.rows; ++i) grids[i] = {sides(i, 0), sides(i, 1)};
  return grids;
}

// All but the lists.
void list_fields(detail::Fields& field, BidirectionalOptions& options) {
  field("rule", options.rule, {"contrastive", "paper"});
  field("n_epochs", options.n_epochs);
  field("shuffle", options.shuffle);
  field("seed", options.seed);
  // Files up to version 0.2 lack this.
  if (field.source == nullptr || field.source->has("balanced")) field("balanced", options.balanced);
  field("learning_rate", options.learning_rate);
  field("lateral", options.lateral);
  field("shared_response", options.shared_response);
  field("n_nonzero", options.n_nonzero);
  field("pretrain_samples", options.pretrain_samples);
}

}  // namespace

void BidirectionalOptions::validate() const {
  validate_grids(grids, "grids");
  require(top_down.size() == 1 || (!top_down.empty() && top_down.size() == grids.size()),
          "top_down needs one value, or one per grid, got ", top_down.size());
  for (const double alpha : top_down) {
    require(alpha >= 0 && alpha <= 1, "top_down must be between 0 and 1, got ", alpha);
  }
  require(n_epochs >= 0 && n_epochs <= kMaxEpochs, "n_epochs must be from 1 to ", kMaxEpochs, ", got ",
          n_epochs);
  require(learning_rate > 0 && learning_rate <= 1e6, "learning_rate must be above 0 and at most 1e6, got ",
          learning_rate);
  require(lateral >= 0 && lateral <= 1, "lateral must be between 0 and 1, got ", lateral);
  require(n_nonzero >= 1, "n_nonzero must be at least 1, got ", n_nonzero);
  require(n_nonzero == 1 || grids.size() <= 1, "n_nonzero above 1 needs a single hidden layer");
  validate_pretraining(*this);
  if (rule == LearningRule::kContrastive) {
    constexpr const char* kPaperOnly = " applies only to rule=\"paper\"";
    require(learning_rate == 1, "learning_rate", kPaperOnly);
    require(lateral == 1, "lateral", kPaperOnly);
    require(!shared_response, "shared_response", kPaperOnly);
    require(n_nonzero == 1, "n_nonzero", kPaperOnly);
    require(pretrain_grids.empty(), "pretrain_grids", kPaperOnly);
  }
}

State BidirectionalOptions::state() const {
  State state = detail::write_fields(*this, list_fields);
  put_grids(state, "grids", grids);
  put_grids(state, "pretrain_grids", pretrain_grids);
  state.put_vector("top_down", top_down);
  return state;
}

BidirectionalOptions BidirectionalOptions::from_state(const State& state) {
  BidirectionalOptions options = detail::read_fields(state, list_fields);
  options.grids = read_grids(state, "grids");
  options.pretrain_grids = read_grids(state, "pretrain_grids");
  options.top_down = state.vector<double>("top_down");
  options.validate();
  return options;
}

}  // namespace fewatoms
