#include <doctest/doctest.h>

#include <limits>
#include <stdexcept>

#include "fewatoms/map.hpp"
#include "runtime/random.hpp"

namespace fewatoms {
namespace {

using Map = SelfOrganizingMap<float>;

Matrix<float> square(Index n_rows) {
  detail::Random random;
  Matrix<float> X(n_rows, 2);
  for (float& value : X.values) value = static_cast<float>(random.uniform());
  return X;
}

const MapOptions kOptions{{6, 9}, Metric::kEuclidean};

TEST_CASE("a self-organizing map covers a square in order, and resumes from its state") {
  const Matrix<float> X = square(900);
  Map map = Map::fit(X, kOptions);
  CHECK(map.errors(X).topographic < 0.02);
  CHECK(map.errors(X).quantization < 0.08);
  CHECK(map.predict(X) == map.best_cells(X, 1).cells.values);
  for (const double gap : u_matrix(map.weights(), kOptions.grid).values) CHECK((gap > 0.05 && gap < 0.25));

  Map restored = Map::from_state(map.state());
  map.partial_fit(X);
  for (Index row = 0; row < X.rows; ++row) restored.partial_fit(X.view().middle_rows(row, 1));
  CHECK(restored.weights().values == map.weights().values);
}

TEST_CASE("a map that refuses a batch stays as it was") {
  Matrix<float> X = square(900);
  Map map(2, kOptions);
  CHECK_THROWS_AS(map.predict(X), std::invalid_argument);
  map.partial_fit(X);
  const Map before = map;
  X(899, 1) = std::numeric_limits<float>::infinity();
  CHECK_THROWS_AS(map.partial_fit(X), std::invalid_argument);
  CHECK(map.weights().values == before.weights().values);
  CHECK(map.samples_until_update() == before.samples_until_update());
}

}  // namespace
}  // namespace fewatoms
