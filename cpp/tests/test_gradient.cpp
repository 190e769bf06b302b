#include <doctest/doctest.h>

#include <stdexcept>

#include "fewatoms/gradient.hpp"

namespace fewatoms {
namespace {

TEST_CASE_TEMPLATE("the gradient through a lasso on orthogonal atoms", T, float, double) {
  // The first coefficient is (⟨x, d⟩ − alpha) / ‖d‖², the second stays zero, and the second signal is blank.
  const std::vector<T> signals = {3, 0.25, 0, 0};
  const std::vector<T> atoms = {2, 0, 0, 1};
  const Samples X(signals.data(), 2, 2);
  const Samples D(atoms.data(), 2, 2);
  SparseCodes<T> codes = lasso<T>(X, D, LassoOptions{1});

  const CodeGradients<T> found = differentiate(X, D, codes, {1.0});
  const std::vector<double> by_signals = {0.5, 0, 0, 0};
  const std::vector<double> by_atoms = {-0.5, 0.0625, 0, 0};
  for (std::size_t i = 0; i < signals.size(); ++i) {
    CHECK(found.signals.values[i] == doctest::Approx(by_signals[i]));
    CHECK(found.atoms.values[i] == doctest::Approx(by_atoms[i]));
  }
  CHECK(found.penalties.at(0) == doctest::Approx(-0.25));
  CHECK(differentiate(X, D, codes, {1.0}, {0, false}).atoms.values.empty());

  CHECK_THROWS_AS(differentiate(X, D, codes, {1.0, 1.0}), std::invalid_argument);
  CHECK_THROWS_AS(differentiate(X.middle_rows(0, 1), D, codes, {1.0}), std::invalid_argument);
  codes.atoms[0] = 2;
  CHECK_THROWS_AS(differentiate(X, D, codes, {1.0}), std::invalid_argument);
}

}  // namespace
}  // namespace fewatoms
