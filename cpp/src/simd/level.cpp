#include "simd/level.hpp"

#include <algorithm>
#include <cstdlib>

#include "runtime/check.hpp"

namespace fewatoms::detail {

std::vector<std::string> available_levels() {
  std::vector<std::string> names;
  const auto offer = [&](auto level) {
    if (decltype(level)::supported()) names.emplace_back(decltype(level)::kName);
    return decltype(level)::supported();
  };
  std::apply([&](auto... level) { return (offer(level) && ...); }, Levels{});
  return names;
}

std::size_t active_level() {
  static const std::size_t place = []() -> std::size_t {
    const std::vector<std::string> names = available_levels();
    const char* forced = std::getenv("FEWATOMS_SIMD");
    if (forced == nullptr || *forced == '\0') return names.size() - 1;
    std::string choices;
    for (const std::string& name : names) choices += (choices.empty() ? "" : ", ") + name;
    const auto found = std::find(names.begin(), names.end(), forced);
    require(found != names.end(), "FEWATOMS_SIMD is '", forced,
            "', but this processor and build offer: ", choices);
    return found - names.begin();
  }();
  return place;
}

}  // namespace fewatoms::detail
