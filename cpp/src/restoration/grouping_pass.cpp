// Collaborative Wiener filtering (Dabov, Foi, Katkovnik and Egiazarian). A stack of similar patches is sparse
// in cosines along and across its patches, and the guide tells how much of each coefficient is signal.
#include <limits>
#include <memory>
#include <utility>

#include "linalg/product.hpp"
#include "restoration/cosines.hpp"
#include "restoration/overlap.hpp"
#include "restoration/passes.hpp"
#include "simd/level.hpp"

namespace fewatoms::detail {
namespace {

constexpr Index kLargestGroup = 16;
constexpr Index kReach = kSearchWidth / 2 - 1;
// Less than the noise's: sparse coding leaves out faint detail, so the guide understates the signal.
constexpr float kVariance = 0.7F;

struct Match {
  float distance;
  Index y;
  Index x;
};

class GroupFilter {
 public:
  GroupFilter(const Picture& picture, const PatchGrid& grid, const Estimator& guide, const Job& job)
      : picture_(picture), grid_(grid), guide_(guide), workers_(job.threads()) {
    const auto fewest = [](const PatchAxis& axis) { return std::min(kReach, axis.size - axis.window) + 1; };
    const Index size = std::min(kLargestGroup, fewest(grid.down) * fewest(grid.across));
    across_group_ = cosines(size, size);
    const Matrix<float> basis = cosine_atoms(grid, picture.channels(), false);
    analysis_.pack(transposed(basis.view()));
    synthesis_.pack(basis.view());
  }

  void fill(Index first, Index count, Band& band, int worker, Job& job) {
    Worker& scratch = workers_[worker];
    const Index plane = band.height() * grid_.across.size;
    scratch.noisy.resize(picture_.channels() * plane);
    scratch.guide.resize(scratch.noisy.size());
    picture_.read(band.top(), band.height(), scratch.noisy.data(), scratch.pixels);
    guide_.read(band.top(), band.height(), scratch.guide.data());
    scratch.brightness.assign(plane + kSearchWidth, 0);  // Comparisons run past the end of a line.
    for (Index c = 0; c < picture_.channels(); ++c) {
      for (Index i = 0; i < plane; ++i) scratch.brightness[i] += scratch.guide[c * plane + i];
    }
    Match matches[kLargestGroup];
    for (Index column = 0; column < grid_.across.count(); ++column) {
      for (Index row = first; row < first + count; ++row) {
        find_matches(scratch.brightness.data(), band.height(), grid_.down.start(row) - band.top(),
                     grid_.across.start(column), matches);
        filter(matches, band, scratch);
      }
      job.checkpoint();
    }
  }

 private:
  struct Worker {
    std::vector<double> pixels;
    std::vector<float> noisy;
    std::vector<float> guide;
    std::vector<float> brightness;
    Buffer<float> stacks;
    PackedMatrix<float> packed;
  };

  // The nearest patches around (y, x) of the band, nearest first. The patch itself leads.
  void find_matches(const float* plane, Index height, Index y, Index x, Match* matches) const {
    const Index width = grid_.across.size;
    const Index last = across_group_.rows - 1;
    const MatrixView<const float> patch(plane + y * width + x, grid_.down.window, grid_.across.window, width);
    std::fill_n(matches, last + 1, Match{std::numeric_limits<float>::infinity(), y, x});
    matches[0].distance = -1;
    const Index left = std::max<Index>(0, x - kReach);
    const Index n_across = std::min(x + kReach, width - patch.cols) - left + 1;
    float distances[kSearchWidth];
    // From the middle outwards: close patches are alike, so few of the later ones have to be sorted in.
    for (Index step = 0; step <= 2 * kReach; ++step) {
      const Index line = y + (step % 2 == 0 ? step / 2 : -(step + 1) / 2);
      if (line < 0 || line + patch.rows > height) continue;
      dispatch([&](auto level) {
        OverlapKernels<decltype(level)>::compare(patch, plane + line * width + left, distances);
      });
      if (line == y) distances[x - left] = std::numeric_limits<float>::infinity();
      for (Index i = 0; i < n_across; ++i) {
        if (distances[i] >= matches[last].distance) continue;
        Index place = last;
        for (; matches[place - 1].distance > distances[i]; --place) matches[place] = matches[place - 1];
        matches[place] = {distances[i], line, left + i};
      }
    }
  }

  void filter(const Match* matches, Band& band, Worker& scratch) const {
    const Index size = across_group_.rows;
    const Index n_values = analysis_.rows();
    // Both matrices hold the noisy stack above the guide's.
    const MatrixView<float> stacks(scratch.stacks.reserve(4 * size * n_values), 2 * size, n_values);
    const MatrixView<float> mixed(stacks.row(2 * size), 2 * size, n_values);
    const Index width = grid_.across.size;
    const Index plane_size = grid_.patch_size();
    const auto gather = dispatch([](auto level) { return &OverlapKernels<decltype(level)>::gather; });
    for (Index i = 0; i < size; ++i) {
      for (Index c = 0; c < picture_.channels(); ++c) {
        const Index corner = (c * band.height() + matches[i].y) * width + matches[i].x;
        const auto window = [&](const std::vector<float>& planes) {
          return MatrixView<const float>(planes.data() + corner, grid_.down.window, grid_.across.window,
                                         width);
        };
        gather(window(scratch.noisy), stacks.row(i) + c * plane_size);
        gather(window(scratch.guide), stacks.row(size + i) + c * plane_size);
      }
    }
    for (const Index first : {Index{0}, size}) {
      scratch.packed.pack(stacks.middle_rows(first, size));
      multiply<float>(across_group_.view(), scratch.packed, mixed.middle_rows(first, size));
    }
    multiply<float>(mixed, analysis_, stacks);
    const float mean = stacks(0, 0);
    const float kept = dispatch([&](auto level) {
      return OverlapKernels<decltype(level)>::shrink(stacks.row(size), kVariance, stacks.data,
                                                     size * n_values);
    });
    stacks(0, 0) = mean;  // Zero brightness is nothing special, so the mean is not drawn to it.
    multiply<float>(stacks.middle_rows(0, size), synthesis_, mixed.middle_rows(0, size));
    scratch.packed.pack(mixed.middle_rows(0, size));
    multiply(transposed(across_group_.view()), scratch.packed, stacks.middle_rows(0, size));
    for (Index i = 0; i < size; ++i)
      band.add(band.top() + matches[i].y, matches[i].x, stacks.row(i), nullptr, 1 / (1 + kept));
  }

  const Picture& picture_;
  PatchGrid grid_;
  const Estimator& guide_;
  Matrix<float> across_group_;
  PackedMatrix<float> analysis_;
  PackedMatrix<float> synthesis_;
  std::vector<Worker> workers_;
};

}  // namespace

Estimator grouping_pass(const Picture& picture, Index side, const Estimator& guide, Job& job) {
  const PatchGrid grid = picture.grid(side, (5 * side + 4) / 8);
  const auto filter = std::make_shared<GroupFilter>(picture, grid, guide, job);
  const auto fill = [filter, &job](Index first, Index count, Band& band, int worker) {
    filter->fill(first, count, band, worker, job);
  };
  return {grid, picture.channels(), kReach, fill, job};
}

}  // namespace fewatoms::detail
