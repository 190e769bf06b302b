#include <doctest/doctest.h>

#include <cstdint>
#include <stdexcept>
#include <vector>

#include "input/samples.hpp"

namespace fewatoms {
namespace {

TEST_CASE("sparse rows are read in any order, with duplicates added") {
  const std::vector<float> values{1, 2, 4, 8};
  std::vector<std::int32_t> columns{2, 0, 2, 1};
  std::vector<std::int64_t> starts{0, 3, 3, 4};
  const Samples X = Samples::csr(values.data(), columns.data(), 4, starts.data(), 3, 3);
  CHECK(detail::read_all<double>(X, "X").values == std::vector<double>{2, 0, 5, 0, 0, 0, 0, 8, 0});
  CHECK(detail::read_all<float>(X.middle_rows(2, 1), "X").values == std::vector<float>{0, 8, 0});

  SUBCASE("a column past the last") { columns[3] = 3; }
  SUBCASE("a negative column") { columns[0] = -1; }
  SUBCASE("starts that descend") { starts[2] = 1; }
  SUBCASE("an end past the entries") { starts[3] = 5; }
  CHECK_THROWS_AS(detail::read_all<float>(X, "X"), std::invalid_argument);
}

TEST_CASE("bfloat16 is the upper half of a float") {
  std::vector<std::uint16_t> bits{0x3F80, 0xC020};
  Samples X(bits.data(), 1, 2);
  X.type = ElementType::kBFloat16;
  CHECK(detail::read_all<float>(X, "X").values == std::vector<float>{1, -2.5});
  bits[1] = 0x7F80;
  const Execution execution;
  detail::Job job(execution);
  CHECK_THROWS_AS(detail::require_finite<float>(X, "X", job), std::invalid_argument);
}

}  // namespace
}  // namespace fewatoms
