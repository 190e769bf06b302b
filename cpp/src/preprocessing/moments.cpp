#include <algorithm>
#include <cmath>

#include "fewatoms/whitening.hpp"
#include "input/samples.hpp"
#include "linalg/product.hpp"
#include "preprocessing/centering.hpp"
#include "runtime/check.hpp"
#include "runtime/machine.hpp"
#include "simd/level.hpp"

namespace fewatoms {
namespace {

using detail::Buffer;
using detail::Job;
using detail::require;

// Sums in T stop at this many rows; longer ones are in double.
constexpr Index kBlockRows = 2048;
constexpr Index kSliceRows = 256;

// Adds `count` rows with this mean, whose scatter about the mean has the entries scatter(i, j), for j ≥ i.
template <class Scatter>
void merge(Moments& total, std::int64_t count, const std::vector<double>& mean, const Scatter& scatter) {
  const auto n = static_cast<Index>(mean.size());
  const double share = static_cast<double>(count) / static_cast<double>(total.count + count);
  const double weight = static_cast<double>(total.count) * share;
  std::vector<double> shift = mean;
  for (Index i = 0; i < n; ++i) {
    if (total.count > 0) shift[i] -= total.mean[i];
    const double square =
        (total.count > 0 ? total.scatter(i, i) : 0) + scatter(i, i) + weight * shift[i] * shift[i];
    require(square < 1e300, "X has values too large to square");
  }
  if (total.count == 0) total = {0, std::vector<double>(n), Matrix<double>(n, n)};
  for (Index i = 0; i < n; ++i) {
    double* row = total.scatter.row(i);
    const double pull = weight * shift[i];
    for (Index j = i; j < n; ++j) row[j] += scatter(i, j) + pull * shift[j];
    total.mean[i] += share * shift[i];
  }
  total.count += count;
}

// Measures a block of rows in one pass, about the mean of its first slice, which is close enough to its own
// that little cancels.
template <class T>
class BlockMeter {
 public:
  void add(const Samples& X, Index first, Index count, Moments& total, Job& job) {
    width_ = detail::padded<T>(X.cols);
    stride_ = detail::odd_stride<T>(X.cols);
    panels_.reserve(std::min(kSliceRows, count) * width_);
    choose_origin(X, first, std::min(kSliceRows, count));
    double scale = 1;
    const T largest = count > 1 ? measure(X, first, count, 1, job) : 0;
    require(std::isfinite(largest), "X has values too large to subtract");
    largest_ = std::max(largest_, largest);
    if (sizeof(T) == 4 && largest > 0 && (largest < 1e-10 || largest > 1e16)) {
      scale = std::ldexp(1.0, -std::clamp(std::ilogb(largest), -120, 120));  // Keeps the squares in range.
      measure(X, first, count, static_cast<T>(scale), job);
    }
    std::vector<double> mean(origin_.begin(), origin_.begin() + X.cols);
    if (largest == 0) {
      merge(total, count, mean, [](Index, Index) { return 0.0; });
      return;
    }
    const auto rows = static_cast<double>(count);
    std::vector<double> offset(X.cols);
    for (Index j = 0; j < X.cols; ++j) {
      offset[j] = sums_[j] / (rows * scale);
      mean[j] += offset[j];
      underflows_ = underflows_ || (sums_[j] != 0 && products_[j * stride_ + j] < 1e-30);
    }
    merge(total, count, mean, [&, unit = 1 / (scale * scale)](Index i, Index j) {
      return unit * products_[i * stride_ + j] - rows * offset[i] * offset[j];
    });
  }

  /// The largest distance of any value so far from its block's origin.
  T largest() const { return largest_; }
  /// Whether some feature was so much smaller than the others that float32 cannot hold its squares.
  bool underflows() const { return underflows_; }

 private:
  static constexpr Index kPanel = detail::PackedMatrix<T>::kPanelWidth;

  // Packs (row − origin) · scale into the panels, adds it to the sums, and returns its largest magnitude.
  T read(const Samples& X, Index first, Index count, T scale) {
    const MatrixView<const T> rows = detail::unchecked_rows(X.middle_rows(first, count), converted_);
    const T largest = detail::dispatch([&](auto level) {
      return detail::CenteringKernels<decltype(level), T>::pack(rows, origin_.data(), scale, panels_.data(),
                                                                sums_.data());
    });
    if (!detail::all_finite<T>({sums_.data(), 1, width_}))
      detail::require_finite_rows<T>(X, first, count, "X");
    return largest;
  }

  // Summing differences from the first row makes the mean of a constant feature exact.
  void choose_origin(const Samples& X, Index first, Index count) {
    origin_.resize(width_);
    detail::read_rows(X, first, MatrixView<T>(origin_.data(), 1, X.cols), "X");
    sums_.assign(width_, 0);
    read(X, first, count, T{1} / static_cast<T>(count));
    for (Index j = 0; j < X.cols; ++j) {
      origin_[j] += sums_[j];
      require(std::isfinite(origin_[j]), "X has values too large to subtract");
    }
  }

  // One packed slice serves as both factors of the product's upper triangle.
  T measure(const Samples& X, Index first, Index count, T scale, Job& job) {
    const MatrixView<T> products(products_.reserve(width_ * stride_), width_, width_, stride_);
    sums_.assign(width_, 0);
    T largest = 0;
    for (Index done = 0; done < count; done += kSliceRows) {
      const Index depth = std::min(kSliceRows, count - done);
      largest = std::max(largest, read(X, first + done, depth, scale));
      const detail::Update update = done == 0 ? detail::Update::kAssign : detail::Update::kAdd;
      const Index next = first + done + depth;
      job.parallel_blocks(
          X.cols, kPanel, static_cast<double>(depth * width_ * width_), [&](Index col, Index cols, int) {
            // Each panel fetches the share of the next slice that matches its share of the triangle.
            const auto rows_before = [&](Index j) {
              return kSliceRows * j * (2 * X.cols - j) / (X.cols * X.cols);
            };
            detail::Lookahead ahead(X, next + rows_before(col), rows_before(col + cols) - rows_before(col));
            const T* panel = panels_.data() + col * depth;
            detail::dispatch([&](auto level) {
              detail::ProductKernels<decltype(level), T>::multiply(
                  detail::transposed(MatrixView<const T>(panel, depth, cols, kPanel)), panel,
                  products.middle_rows(col, cols).middle_cols(col, width_ - col), update, ahead);
            });
          });
    }
    return largest;
  }

  Index width_ = 0;
  Index stride_ = 0;
  T largest_ = 0;
  bool underflows_ = false;
  std::vector<T> origin_;
  std::vector<T> sums_;
  Buffer<T> converted_;
  Buffer<T> panels_;
  Buffer<T> products_;
};

}  // namespace

template <class T>
Moments Moments::of(const Samples& X, const Execution& execution) {
  detail::require_valid(X, "X");
  const double square = static_cast<double>(X.cols) * static_cast<double>(X.cols);
  // The eigenvectors count too: a stream must not be accepted and then prove impossible to whiten.
  detail::require_memory(6 * square * sizeof(double), "whitening the covariance of X's features");
  Job job(execution);
  job.begin("covariance", X.rows);
  // With few features, threads take whole groups of blocks. With many, they share each block's product.
  const bool narrow = X.cols <= 256;
  const Index group_rows = narrow ? 2 * kBlockRows : X.rows;
  const Index round_rows = narrow ? 32 * group_rows : X.rows;
  std::vector<BlockMeter<T>> meters(job.threads());
  Moments total;
  for (Index start = 0; start < X.rows; start += round_rows) {
    const Index rows = std::min(round_rows, X.rows - start);
    std::vector<Moments> groups(detail::ceil_div(rows, group_rows));
    job.parallel_blocks(rows, group_rows, square * static_cast<double>(rows),
                        [&](Index first, Index count, int worker) {
                          for (Index row = first; row < first + count; row += kBlockRows) {
                            const Index size = std::min(kBlockRows, first + count - row);
                            meters[worker].add(X, start + row, size, groups[first / group_rows], job);
                            job.advance(size);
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
  if constexpr (sizeof(T) == 4) {
    const auto underflows = [](const BlockMeter<T>& meter) { return meter.underflows(); };
    if (std::any_of(meters.begin(), meters.end(), underflows)) return of<double>(X, execution);
  }
  double largest = 0;
  for (const BlockMeter<T>& meter : meters) largest = std::max<double>(largest, meter.largest());
  require(largest == 0 || largest > 1e-150, "X varies too little to square: rescale it");
  total.is_precise = sizeof(T) == 8;
  return total;
}

void Moments::add(const Moments& other) {
  if (other.count == 0) return;
  const auto n = static_cast<Index>(other.mean.size());
  require(other.count > 0 && n > 0 && other.scatter.rows == n && other.scatter.cols == n,
          "moments are inconsistent");
  require(count == 0 || n == scatter.rows, "X has ", n, " features, but ", scatter.rows, " are expected");
  const bool stays_precise = other.is_precise && (count == 0 || is_precise);
  merge(*this, other.count, other.mean, [&](Index i, Index j) { return other.scatter(i, j); });
  is_precise = stays_precise;
}

State Moments::state() const {
  State state;
  state.texts["model"] = "Moments";
  state.put_scalar("count", count);
  state.put_vector("mean", mean);
  state.put_matrix("scatter", scatter);
  state.put_scalar("precise", is_precise);
  return state;
}

Moments Moments::from_state(const State& state) {
  Moments moments;
  moments.count = state.scalar<std::int64_t>("count");
  moments.mean = state.vector<double>("mean");
  const auto n = static_cast<Index>(moments.mean.size());
  moments.scatter = state.matrix<double>("scatter", n, n);
  moments.is_precise = state.has("precise") && state.scalar<bool>("precise");
  require(moments.count >= 0 && moments.count < std::int64_t{1} << 60U && (moments.count == 0) == (n == 0),
          "the state's count does not match its moments");
  return moments;
}

template Moments Moments::of<float>(const Samples&, const Execution&);
template Moments Moments::of<double>(const Samples&, const Execution&);

}  // namespace fewatoms
