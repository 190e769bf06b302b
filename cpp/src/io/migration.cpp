#include "io/migration.hpp"

#include "runtime/check.hpp"

namespace fewatoms::detail {
namespace {

// Version 1 holds a choice as its number.
void name_choice(State& state, const std::string& from, const std::string& to,
                 const std::vector<std::string>& choices) {
  if (!state.has(from)) return;
  const std::size_t number = state.scalar<std::uint8_t>(from);
  require(number < choices.size(), "is damaged: its '", from, "' is out of range");
  state.tensors.erase(from);
  state.texts[to] = choices[number];
}

// Of all the entries whose names begin with `from`.
template <class Map>
void rename(Map& entries, const std::string& from, const std::string& to) {
  Map renamed;
  for (auto it = entries.lower_bound(from); it != entries.end() && it->first.rfind(from, 0) == 0;) {
    renamed.emplace(to + it->first.substr(from.size()), std::move(it->second));
    it = entries.erase(it);
  }
  entries.merge(renamed);
}

}  // namespace

void upgrade_version_1(State& state) {
  const std::string model = state.has("model") ? state.text("model") : "";
  if (state.has("options.seed")) {
    state.put_scalar("options.seed", static_cast<std::int64_t>(state.scalar<std::uint64_t>("options.seed")));
  }
  if (model == "DictionaryLearner") {
    name_choice(state, "options.ksvd", "options.method", {"online", "ksvd"});
  } else if (model == "Whitener") {
    name_choice(state, "pca", "options.method", {"zca", "pca"});
    for (const char* name : {"n_components", "regularization", "power"}) {
      rename(state.tensors, name, join("options.", name));
    }
  } else if (model == "DeepSparseNetwork") {
    for (int i = 0; state.has(join("options.layer", i, ".window")); ++i) {
      const std::string layer = join("options.layers.", i, ".");
      rename(state.tensors, join("options.layer", i, "."), layer);
      rename(state.texts, join("options.layer", i, "."), layer);
      name_choice(state, layer + "whiten", layer + "whiten", {"zca", "pca"});
      name_choice(state, layer + "pooling", layer + "pooling", {"max", "mean", "bilinear"});
    }
  }
}

}  // namespace fewatoms::detail
