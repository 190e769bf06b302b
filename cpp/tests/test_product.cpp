#include <doctest/doctest.h>

#include "linalg/product.hpp"
#include "runtime/random.hpp"

namespace fewatoms::detail {
namespace {

// Small integers, whose products are exact.
template <class T>
Matrix<T> integers(Index rows, Index cols, Random& random) {
  Matrix<T> matrix(rows, cols);
  for (T& value : matrix.values) value = static_cast<T>(random.below(9) - 4);
  return matrix;
}

template <class T>
Matrix<T> plain_product(Operand<T> a, Operand<T> b, Matrix<T> start, T sign) {
  for (Index i = 0; i < a.rows; ++i) {
    for (Index k = 0; k < a.cols; ++k) {
      for (Index j = 0; j < b.cols; ++j) start(i, j) += sign * a(i, k) * b(k, j);
    }
  }
  return start;
}

TEST_CASE_TEMPLATE("products of every shape and orientation", T, float, double) {
  const Execution execution;
  Job job(execution);
  Random random;
  for (const Index rows : {1, 2, 3, 5, 11, 101}) {
    for (const Index depth : {0, 7, 270}) {
      const Index cols = 1 + random.below(280);
      const auto a = integers<T>(depth, rows, random);
      const auto b = integers<T>(cols, depth, random);
      const auto start = integers<T>(rows, cols, random);
      Matrix<T> c = start;
      multiply<T>(transposed(a.view()), transposed(b.view()), c.view(), job, Update::kSubtract);
      CHECK(c.values == plain_product<T>(transposed(a.view()), transposed(b.view()), start, -1).values);

      multiply<T>(transposed(a.view()), PackedMatrix<T>(transposed(b.view())), c.view());
      CHECK(c.values == plain_product<T>(transposed(a.view()), transposed(b.view()), {rows, cols}, 1).values);

      Matrix<T> gram(rows, rows);
      multiply_by_transpose<T>(transposed(a.view()), gram.view(), job);
      CHECK(gram.values == plain_product<T>(transposed(a.view()), a.view(), {rows, rows}, 1).values);
    }
  }
}

}  // namespace
}  // namespace fewatoms::detail
