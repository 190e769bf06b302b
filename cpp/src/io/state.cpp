#include "fewatoms/state.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/check.hpp"

namespace fewatoms {
namespace {

using detail::require;

template <class T>
bool all_finite(const std::vector<char>& bytes) {
  bool finite = true;
  for (std::size_t offset = 0; offset + sizeof(T) <= bytes.size(); offset += sizeof(T)) {
    T value;
    std::memcpy(&value, bytes.data() + offset, sizeof(T));
    finite &= std::isfinite(value);
  }
  return finite;
}

template <class Map>
Map entries_under(const Map& entries, const std::string& lead) {
  Map found;
  for (auto it = entries.lower_bound(lead); it != entries.end() && it->first.rfind(lead, 0) == 0; ++it) {
    found.emplace(it->first.substr(lead.size()), it->second);
  }
  return found;
}

}  // namespace

Index element_size(ElementType type) {
  constexpr Index kSizes[] = {2, 4, 8, 1, 2, 4, 8, 1, 2, 4, 8, 1, 2};
  return kSizes[static_cast<int>(type)];
}

void State::put_bytes(const std::string& name, ElementType type, const void* values,
                      std::vector<Index> shape) {
  Index size = element_size(type);
  for (const Index extent : shape) size *= extent;
  const auto* first = static_cast<const char*>(values);
  tensors[name] = Tensor{type, std::move(shape), std::vector<char>(first, first + size)};
}

void State::put_part(const std::string& prefix, State part) {
  const std::string lead = prefix + ".";
  for (auto& [name, entry] : part.tensors) tensors[lead + name] = std::move(entry);
  for (auto& [name, entry] : part.texts) texts[lead + name] = std::move(entry);
}

State State::part(const std::string& prefix) const {
  return State{entries_under(tensors, prefix + "."), entries_under(texts, prefix + ".")};
}

const Tensor& State::tensor(const std::string& name, ElementType type,
                            const std::vector<Index>& shape) const {
  const auto found = tensors.find(name);
  require(found != tensors.end(), "the saved model lacks '", name, "'");
  const Tensor& entry = found->second;
  require(entry.type == type, "the saved model's '", name, "' has the wrong type");
  const auto matches = [](Index actual, Index wanted) {
    return actual >= 0 && (wanted == kAny || actual == wanted);
  };
  auto size = static_cast<double>(element_size(type));
  for (const Index extent : entry.shape) size *= static_cast<double>(extent);
  require(std::equal(entry.shape.begin(), entry.shape.end(), shape.begin(), shape.end(), matches) &&
              size == static_cast<double>(entry.bytes.size()),
          "the saved model's '", name, "' has the wrong shape");
  require((type != ElementType::kFloat32 || all_finite<float>(entry.bytes)) &&
              (type != ElementType::kFloat64 || all_finite<double>(entry.bytes)),
          "the saved model's '", name, "' contains NaN or infinity");
  return entry;
}

const std::string& State::text(const std::string& name) const {
  const auto found = texts.find(name);
  require(found != texts.end(), "the saved model lacks '", name, "'");
  return found->second;
}

}  // namespace fewatoms
