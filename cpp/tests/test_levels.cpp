#include <doctest/doctest.h>

#include "fewatoms/execution.hpp"
#include "simd/level.hpp"

namespace {

using fewatoms::detail::Baseline;

template <int Place, bool Common = true>
struct Mock {
  static constexpr int kPlace = Place;
  static constexpr bool kCommon = Common;
};

// The level that a kernel gets on each of four ever better processors.
template <class... Has>
std::vector<int> choices() {
  using List = std::tuple<Mock<0>, Mock<1>, Mock<2, false>, Mock<3>>;
  std::vector<int> places(4);
  for (std::size_t active = 0; active < places.size(); ++active) {
    places[active] = fewatoms::detail::dispatch_among<List, 4, Has...>(
        active, [](auto level) { return decltype(level)::kPlace; });
  }
  return places;
}

}  // namespace

TEST_CASE("a kernel without a version for a level gets the nearest below") {
  CHECK(choices<>() == std::vector{0, 1, 1, 3});
  CHECK(choices<Mock<0>>() == std::vector{0, 0, 0, 0});
  CHECK(choices<Mock<0>, Mock<1>>() == std::vector{0, 1, 1, 1});
  CHECK(choices<Mock<0>, Mock<2, false>>() == std::vector{0, 0, 2, 2});
}

TEST_CASE("dispatch follows the active level, and compiles no level that a kernel lacks") {
  using fewatoms::detail::dispatch;
  const std::string active = fewatoms::configuration().simd;
  const std::string chosen = dispatch([](auto level) { return decltype(level)::kName; });
  CHECK(chosen == (active == "neon" || active == "dotprod" ? "baseline" : active));
  dispatch<Baseline>([](auto level) { static_assert(std::is_same_v<decltype(level), Baseline>); });
}
