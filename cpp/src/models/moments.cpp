#include <algorithm>
#include <cmath>

#include "fewatoms/whitening.hpp"
#include "kernels/product.hpp"
#include "kernels/samples.hpp"
#include "runtime/check.hpp"
#include "runtime/machine.hpp"

namespace fewatoms {
namespace {

using detail::Buffer;
using detail::Job;
using detail::require;

// Sums in T stop at this many rows; longer ones are in double.
constexpr Index kBlockRows = 1024;

// Adds the moments of `count` rows, whose scatter is factor · scatter.
template <class T>
void merge(Moments& total, std::int64_t count, const std::vector<double>& mean, const Matrix<T>& scatter,
           double factor) {
  const Index n = scatter.rows;
  if (total.count == 0) total = {0, std::vector<double>(n), Matrix<double>(n, n)};
  const double share = static_cast<double>(count) / static_cast<double>(total.count + count);
  const double weight = static_cast<double>(total.count) * share;
  std::vector<double> shift(n);
  for (Index i = 0; i < n; ++i) {
    shift[i] = mean[i] - total.mean[i];
    const double square = total.scatter(i, i) + factor * scatter(i, i) + weight * shift[i] * shift[i];
    require(square < 1e300, "X has values too large to square");
  }
  for (Index i = 0; i < n; ++i) {
    double* row = total.scatter.row(i);
    const double pull = weight * shift[i];
    for (Index j = 0; j < n; ++j) row[j] += factor * scatter(i, j) + pull * shift[j];
    total.mean[i] += share * shift[i];
  }
  total.count += count;
}

// Measures blocks of rows, each about its own mean.
template <class T>
class BlockMeter {
 public:
  void add(const Samples& X, Index first, Moments& total, Job& job) {
    const Index n = X.cols;
    const Index count = std::min(kBlockRows, X.rows - first);
    const Index stride = detail::padded<T>(n);
    const MatrixView<T> rows(storage_.reserve(count * stride), count, n, stride);
    detail::read_rows(X, first, rows, "X");
    const double scale = center(rows);
    if (scatter_.rows != n) scatter_ = Matrix<T>(n, n);
    if (count > 1) {
      detail::multiply_by_transpose(detail::transposed(rows), scatter_.view(), job);
    } else {
      std::fill(scatter_.values.begin(), scatter_.values.end(), T{0});
    }
    merge(total, count, mean_, scatter_, 1 / (scale * scale));
  }

 private:
  // Subtracts the mean, and returns the power of two that it scaled by to keep the squares in range.
  double center(MatrixView<T> rows) {
    // Sums are taken from the first row, which makes the mean of a constant feature exact.
    std::vector<T> origin(rows.data, rows.data + rows.cols);
    std::vector<T> sums(rows.cols);
    for (Index i = 0; i < rows.rows; ++i) {
      for (Index j = 0; j < rows.cols; ++j) sums[j] += rows(i, j) - origin[j];
    }
    double largest = 0;
    mean_.resize(rows.cols);
    for (Index j = 0; j < rows.cols; ++j) {
      require(std::isfinite(sums[j]), "X has values too large to add up");
      sums[j] /= static_cast<T>(rows.rows);
      mean_[j] = double{origin[j]} + double{sums[j]};
      largest = std::max<double>(largest, std::abs(sums[j]));
    }
    const int exponent = largest > 0 && sizeof(T) == 4 ? std::clamp(std::ilogb(largest), -120, 120) : 0;
    const T scale = std::ldexp(T{1}, -exponent);
    for (Index i = 0; i < rows.rows; ++i) {
      for (Index j = 0; j < rows.cols; ++j) rows(i, j) = (rows(i, j) - origin[j] - sums[j]) * scale;
    }
    return scale;
  }

  Buffer<T> storage_;
  std::vector<double> mean_;
  Matrix<T> scatter_;
};

}  // namespace

template <class T>
Moments Moments::of(const Samples& X, const Execution& execution) {
  detail::require_valid(X, "X");
  const double square = static_cast<double>(X.cols) * static_cast<double>(X.cols);
  detail::require_memory(3 * square * sizeof(double), "the covariance of X's features");
  Job job(execution);
  job.begin("covariance", X.rows);
  // With few features, threads take whole groups of blocks. With many, they share each block's product.
  const bool narrow = X.cols <= 256;
  const Index group_rows = narrow ? 4 * kBlockRows : X.rows;
  const Index round_rows = narrow ? 32 * group_rows : X.rows;
  std::vector<BlockMeter<T>> meters(job.threads());
  Moments total;
  for (Index start = 0; start < X.rows; start += round_rows) {
    const Index rows = std::min(round_rows, X.rows - start);
    std::vector<Moments> groups(detail::ceil_div(rows, group_rows));
    job.parallel_blocks(rows, group_rows, square * static_cast<double>(rows),
                        [&](Index first, Index count, int worker) {
                          for (Index row = first; row < first + count; row += kBlockRows) {
                            meters[worker].add(X, start + row, groups[first / group_rows], job);
                            job.advance(std::min(kBlockRows, first + count - row));
                          }
                        });
    for (Moments& group : groups) {
      if (total.count == 0) {
        total = std::move(group);
      } else {
        total.add(group);
      }
    }
  }
  return total;
}

void Moments::add(const Moments& other) {
  if (other.count == 0) return;
  const auto n = static_cast<Index>(other.mean.size());
  require(other.count > 0 && n > 0 && other.scatter.rows == n && other.scatter.cols == n,
          "moments are inconsistent");
  require(count == 0 || n == scatter.rows, "X has ", n, " features, but ", scatter.rows, " are expected");
  merge(*this, other.count, other.mean, other.scatter, 1);
}

State Moments::state() const {
  State state;
  state.texts["model"] = "Moments";
  state.put_scalar("count", count);
  state.put_vector("mean", mean);
  state.put_matrix("scatter", scatter);
  return state;
}

Moments Moments::from_state(const State& state) {
  Moments moments;
  moments.count = state.scalar<std::int64_t>("count");
  moments.mean = state.vector<double>("mean");
  const auto n = static_cast<Index>(moments.mean.size());
  moments.scatter = state.matrix<double>("scatter", n, n);
  require(moments.count >= 0 && moments.count < std::int64_t{1} << 60U && (moments.count == 0) == (n == 0),
          "the state's count does not match its moments");
  return moments;
}

template Moments Moments::of<float>(const Samples&, const Execution&);
template Moments Moments::of<double>(const Samples&, const Execution&);

}  // namespace fewatoms
