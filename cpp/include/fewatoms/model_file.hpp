// Model files: a State in a safetensors container with a checksum. See docs/reference/model-format.md.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "fewatoms/execution.hpp"
#include "fewatoms/state.hpp"

namespace fewatoms {

/// Replaces `path` in one step: whatever fails, and even if the process is killed, it holds either the old
/// file or the new one. Throws std::filesystem::filesystem_error if the system refuses.
void write_state(const State& state, const std::filesystem::path& path, const Execution& execution = {});

/// Throws std::invalid_argument, with the reason, for a truncated, damaged, foreign or newer file, and
/// std::filesystem::filesystem_error for one that cannot be read.
State read_state(const std::filesystem::path& path, const Execution& execution = {});

/// The labels of a classifier saved from Python, as UTF-8, by class index. Empty if the state has none.
std::vector<std::string> class_labels(const State& state);

namespace detail {

template <class Model>
struct PrecisionOf;

template <template <class> class Model, class T>
struct PrecisionOf<Model<T>> {
  static constexpr const char* kName = sizeof(T) == 4 ? "float32" : "float64";
};

void require_precision(const State& state, const char* wanted);

}  // namespace detail

template <class Model>
void save(const Model& model, const std::filesystem::path& path, const Execution& execution = {}) {
  State state = model.state();
  state.texts["precision"] = detail::PrecisionOf<Model>::kName;
  write_state(state, path, execution);
}

/// Reads a model saved from C++ or Python, as in load<SparseEncoder<float>>(path). The precision must be the
/// one it was trained in, which read_state(path).text("precision") gives.
template <class Model>
Model load(const std::filesystem::path& path, const Execution& execution = {}) {
  const State state = read_state(path, execution);
  detail::require_precision(state, detail::PrecisionOf<Model>::kName);
  return Model::from_state(state);
}

}  // namespace fewatoms
