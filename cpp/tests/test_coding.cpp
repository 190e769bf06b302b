#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <stdexcept>
#include <vector>

#include "coding/encoder.hpp"
#include "runtime/random.hpp"

namespace fewatoms {
namespace {

template <class T>
Matrix<T> random_matrix(Index rows, Index cols) {
  detail::Random random{static_cast<std::uint64_t>(rows)};
  Matrix<T> matrix(rows, cols);
  for (T& value : matrix.values) value = static_cast<T>(random.normal());
  return matrix;
}

// The correlations of one row's residual with all atoms, over the observed features.
template <class T>
std::vector<double> correlations(const Matrix<T>& X, const Matrix<T>& D, const Matrix<std::uint8_t>& known,
                                 const SparseCodes<T>& codes, Index row) {
  std::vector<double> result(D.rows);
  for (Index f = 0; f < X.cols; ++f) {
    double residual = X(row, f);
    for (auto p = codes.starts[row]; p < codes.starts[row + 1]; ++p)
      residual -= codes.values[p] * D(codes.atoms[p], f);
    for (Index j = 0; j < D.rows; ++j) result[j] += known(row, f) * residual * D(j, f);
  }
  return result;
}

// Every strategy on every shape, and with missing values, which take the direct one.
template <class T, class Check>
void for_each_code(const Coder& coder, const Check& check) {
  using detail::Strategy;
  const Execution execution;
  detail::Job job(execution);
  for (const Index n_atoms : {5, 77, 400}) {
    const Index n_features = n_atoms > 100 ? 131 : 19;
    const Matrix<T> X = random_matrix<T>(n_atoms > 100 ? 3 : 50, n_features);
    Matrix<T> D = random_matrix<T>(n_atoms, n_features);
    std::copy_n(D.row(0), n_features, D.row(1));
    for (const Strategy strategy :
         {Strategy::kAutomatic, Strategy::kDirect, Strategy::kGram, Strategy::kScreened}) {
      const bool masked = strategy == Strategy::kAutomatic;
      Matrix<std::uint8_t> known(X.rows, X.cols);
      for (std::size_t i = 0; i < known.values.size(); ++i) known.values[i] = !masked || i % 7 != 0;
      const detail::Encoder<T> encoder(D, coder, 1, job, {/*borrowed=*/true, strategy});
      const SparseCodes<T> codes = encoder.encode(X, masked ? Known(known) : Known(), job);
      REQUIRE(codes.rows() == X.rows);
      for (Index row = 0; row < X.rows; ++row) check(codes, row, correlations(X, D, known, codes, row));
    }
  }
}

TEST_CASE_TEMPLATE("OMP's strategies choose the same atoms", T, float, double) {
  using detail::Strategy;
  const Execution execution;
  detail::Job job(execution);
  const Matrix<T> X = random_matrix<T>(20, 40);
  const Matrix<T> D = random_matrix<T>(150, 40);
  for (const Selection select : {Selection::kCorrelation, Selection::kResidual}) {
    const auto atoms_by = [&](Strategy strategy) {
      const auto codes = detail::Encoder<T>(D, OmpOptions{9, {}, false, select}, 1, job, {true, strategy})
                             .encode(X, {}, job);
      CHECK(codes.n_repaired == 0);
      return std::vector<std::int32_t>(codes.atoms.begin(), codes.atoms.end());
    };
    CHECK(atoms_by(Strategy::kGram) == atoms_by(Strategy::kDirect));
    CHECK(atoms_by(Strategy::kScreened) == atoms_by(Strategy::kDirect));
  }
}

TEST_CASE_TEMPLATE("OMP leaves a residual orthogonal to its atoms", T, float, double) {
  for (const Selection select : {Selection::kCorrelation, Selection::kResidual}) {
    for (const bool positive : {false, true}) {
      for_each_code<T>(OmpOptions{43, {}, positive, select},
                       [&](const auto& codes, Index row, const auto& found) {
                         if (!positive) CHECK(codes.starts[row + 1] > codes.starts[row]);
                         for (auto p = codes.starts[row]; p < codes.starts[row + 1]; ++p) {
                           CHECK(std::abs(found[codes.atoms[p]]) < 1e5 * std::numeric_limits<T>::epsilon());
                           CHECK((!positive || codes.values[p] > 0));
                         }
                       });
    }
  }
}

TEST_CASE_TEMPLATE("no correlation of a lasso residual exceeds alpha", T, float, double) {
  for (const double alpha : {8.0, 0.5}) {
    for_each_code<T>(LassoOptions{alpha}, [&](const auto& codes, Index row, const auto& found) {
      const double tolerance = 1e4 * std::numeric_limits<T>::epsilon();
      const auto [low, high] = std::minmax_element(found.begin(), found.end());
      CHECK(std::max(-*low, *high) < alpha + tolerance);
      for (auto p = codes.starts[row]; p < codes.starts[row + 1]; ++p) {
        CHECK(std::abs(found[codes.atoms[p]] - std::copysign(alpha, codes.values[p])) < tolerance);
      }
    });
  }
}

TEST_CASE_TEMPLATE("each signal may have its own weights, exclusions and bound", T, float, double) {
  const T signals[] = {3, -2, 1, 3, -2, 1};
  const T atoms[] = {1, 0, 0, 0, 1, 0, 0, 0, 1};
  const double weights[] = {1, 1, 0, 1, 2, 1};
  const int excluded[] = {1, 0};
  const double bounds[] = {2, 1};
  PerSignal each;
  each.weights = Samples(weights, 2, 3);
  each.exclude = Samples(excluded, 2, 1);
  each.max_l1 = Samples(bounds, 2, 1);
  LassoOptions options;
  const auto code = [&] { return lasso<T>({signals, 2, 3}, {atoms, 3, 3}, options, {}, {}, each); };
  CHECK_THROWS_AS(code(), std::invalid_argument);
  options.max_l1 = 0;
  const SparseCodes<T> codes = code();
  REQUIRE(std::vector<int>(codes.atoms.begin(), codes.atoms.end()) == std::vector{0, 2, 1, 2});
  const double expected[] = {2, 1, -0.4, 0.2};
  for (Index p = 0; p < 4; ++p) CHECK(codes.values[p] == doctest::Approx(expected[p]));
}

TEST_CASE_TEMPLATE("capped, bounded and summed codes keep their limits", T, float, double) {
  const auto sum_of = [](const SparseCodes<T>& codes, Index row) {
    return std::accumulate(&codes.values[codes.starts[row]], codes.values.data() + codes.starts[row + 1],
                           0.0);
  };
  for_each_code<T>(
      LassoOptions{0, 0, true, {}, 0.05},
      [&](const auto& codes, Index row, const auto& /*found*/) { CHECK(sum_of(codes, row) <= 0.05001); });
  for_each_code<T>(LassoOptions{0, 0.1, false, 2.0, {}, 4},
                   [&](const auto& codes, Index row, const auto& /*found*/) {
                     CHECK(codes.starts[row + 1] - codes.starts[row] <= 4);
                   });
  for_each_code<T>(NnlsOptions{true}, [&](const auto& codes, Index row, const auto& /*found*/) {
    CHECK(sum_of(codes, row) == doctest::Approx(1));
  });
}

TEST_CASE("nearly collinear atoms are repaired") {
  const double atoms[] = {1, 0, 1, 0x1p-30};
  const double signal[] = {0, 1};
  for (const Coder& coder : {Coder(OmpOptions{2, {}}), Coder(LassoOptions{0})}) {
    const SparseCodes<double> codes = SparseEncoder<double>({atoms, 2, 2}, coder).encode({signal, 1, 2});
    CHECK(codes.n_repaired == 1);
    REQUIRE(codes.values.size() == 2);
    CHECK(codes.values[1] == doctest::Approx(0x1p30));
  }
}

TEST_CASE("the path ends at the lasso's solution") {
  const auto x = random_matrix<double>(1, 19);
  const auto D = random_matrix<double>(77, 19);
  const LassoPath path = lasso_path(x, D, {0.5});
  const SparseCodes<double> last = lasso<double>(x, D, {0.5});
  CHECK(path.alphas.back() == 0.5);
  CHECK(path.codes.values[path.codes.values.size() - 1] ==
        doctest::Approx(last.values[last.values.size() - 1]));
}

TEST_CASE("every knot of a path holds where shortlists miss atoms") {
  auto x = random_matrix<double>(1, 24);
  auto D = random_matrix<double>(300, 24);
  for (Matrix<double>* rows : {&x, &D}) {  // Smooth rows resemble each other.
    for (Index i = 0; i < rows->rows; ++i) std::partial_sum(rows->row(i), rows->row(i + 1), rows->row(i));
  }
  // More copies of each of three atoms than a first shortlist holds.
  for (Index i = 180; i < D.rows; ++i) std::copy_n(D.row(i % 3), D.cols, D.row(i));
  for (const double l2 : {0.0, 0.5}) {
    const LassoPath path = lasso_path(x, D, {0.01, l2});
    const SparseCodes<double>& codes = path.codes;
    CHECK(codes.rows() > 30);
    Matrix<double> X(codes.rows(), x.cols);
    Matrix<std::uint8_t> known(X.rows, X.cols);
    std::fill(known.values.begin(), known.values.end(), 1);
    for (Index knot = 0; knot < X.rows; ++knot) {
      std::copy_n(x.row(0), x.cols, X.row(knot));
      std::vector<double> found = correlations(X, D, known, codes, knot);
      for (auto p = codes.starts[knot]; p < codes.starts[knot + 1]; ++p)
        found[codes.atoms[p]] -= l2 * codes.values[p];
      const auto [low, high] = std::minmax_element(found.begin(), found.end());
      CHECK(std::max(-*low, *high) == doctest::Approx(path.alphas[knot]).epsilon(1e-9));
    }
  }
}

TEST_CASE("bad input is refused by name") {
  auto X = random_matrix<float>(300, 8);
  const auto D = random_matrix<float>(20, 8);
  using doctest::Contains;
  CHECK_THROWS_WITH_AS(omp<float>(X, D, {0, {}}), Contains("n_nonzero"), std::invalid_argument);
  CHECK_THROWS_WITH_AS(lasso<float>(X, D, {-1}), Contains("alpha"), std::invalid_argument);
  CHECK_THROWS_WITH_AS(lasso<float>(X, Matrix<float>(0, 8), {}), Contains("D is empty"),
                       std::invalid_argument);
  CHECK_THROWS_WITH_AS(lasso<float>(X, Matrix<float>(3, 9), {}), Contains("X has 8"), std::invalid_argument);
  X(299, 0) = std::numeric_limits<float>::quiet_NaN();
  CHECK_THROWS_WITH_AS(lasso<float>(X, D, {}, {}, {2, {}}), Contains("X contains NaN"),
                       std::invalid_argument);
}

TEST_CASE("the monitor sees progress and cancels") {
  const auto D = random_matrix<float>(200, 64);
  Samples endless(D);
  endless.rows = 10'000'000;
  endless.row_bytes = 0;
  const Execution execution{2, [](const Progress& progress) {
                              if (progress.done > 0 && progress.total == 10'000'000)
                                throw std::domain_error("stop");
                            }};
  CHECK_THROWS_AS(omp<float>(endless, D, {}, {}, execution), std::domain_error);
}

}  // namespace
}  // namespace fewatoms
