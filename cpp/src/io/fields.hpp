// Options to and from a State. Each struct lists its fields once, in a function that serves both directions.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "fewatoms/state.hpp"
#include "runtime/check.hpp"

namespace fewatoms::detail {

/// Reads each field that it is shown from `source` or, without one, writes it to `written`.
struct Fields {
  const State* source = nullptr;
  State written;

  /// A flag, an integer or a real number.
  template <class Value>
  void operator()(const std::string& name, Value& value) {
    using Stored = std::conditional_t<std::is_integral_v<Value> && sizeof(Value) != 1, std::int64_t, Value>;
    if (source == nullptr) return written.put_scalar(name, static_cast<Stored>(value));
    value = static_cast<Value>(source->scalar<Stored>(name));
  }

  /// An optional that is not set has no entry.
  template <class Value>
  void operator()(const std::string& name, std::optional<Value>& value) {
    if (Value* present = find(name, value)) (*this)(name, *present);
  }

  /// An enumeration, as the name of its value.
  template <class Enum>
  void operator()(const std::string& name, Enum& value, const std::vector<std::string>& choices) {
    if (source == nullptr) {
      written.texts[name] = choices.at(static_cast<std::size_t>(value));
      return;
    }
    const auto found = std::find(choices.begin(), choices.end(), source->text(name));
    require(found != choices.end(), name, " cannot be '", source->text(name), "'");
    value = static_cast<Enum>(found - choices.begin());
  }

  /// Several sizes, as one vector.
  template <class... Sizes>
  void sizes(const std::string& name, Sizes&... values) {
    if (source == nullptr) return written.put_vector<std::int64_t>(name, {values...});
    const auto found = source->vector<std::int64_t>(name, sizeof...(values));
    std::size_t i = 0;
    ((values = found[i++]), ...);
  }

  /// A value with a writer and a reader of its own, such as a coder.
  template <class Value>
  void part(const std::string& name, Value& value, State (*write)(const Value&),
            Value (*read)(const State&)) {
    if (source == nullptr) return written.put_part(name, write(value));
    value = read(source->part(name));
  }

  /// The contents of an optional whose entry `name` is there, or is to be written. Otherwise null.
  template <class Value>
  Value* find(const std::string& name, std::optional<Value>& value) const {
    if (source != nullptr && source->has(name)) value = Value{};
    return value ? &*value : nullptr;
  }
};

template <class Options>
// NOLINTNEXTLINE(performance-unnecessary-value-param): `list` needs a copy that it may change.
State write_fields(Options options, void (*list)(Fields&, Options&)) {
  Fields fields;
  list(fields, options);
  return std::move(fields.written);
}

template <class Options>
Options read_fields(const State& state, void (*list)(Fields&, Options&)) {
  Fields fields{&state, {}};
  Options options;
  list(fields, options);
  return options;
}

}  // namespace fewatoms::detail
