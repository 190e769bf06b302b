// Each patch less its mean is coded until its error is what the noise explains (Elad and Aharon). Estimates
// from fewer atoms carry less noise, and weigh more.
#include <cmath>
#include <memory>

#include "learning/atom_updates.hpp"
#include "learning/training.hpp"
#include "preprocessing/patch_cutting.hpp"
#include "restoration/cosines.hpp"
#include "restoration/overlap.hpp"
#include "restoration/passes.hpp"
#include "simd/level.hpp"

namespace fewatoms::detail {
namespace {

constexpr Index kTile = 192;

float center(const float* patch, Index channels, Index plane_size, float* centered, float* means) {
  return dispatch([&](auto level) {
    return OverlapKernels<decltype(level)>::center(patch, channels, plane_size, centered, means);
  });
}

OmpOptions coder_for(double error) { return {{}, error, false, Selection::kResidual}; }

Matrix<float> learn_atoms(const Picture& picture, Index side, double error, Job& job) {
  const PatchGrid grid = picture.grid(side, 1);
  Matrix<float> atoms = cosine_atoms(grid, picture.channels(), true);
  std::vector<float> means(picture.channels());
  // Patches that hold only noise have empty codes, and teach nothing.
  const auto has_detail = [&](float* patch) {
    return center(patch, picture.channels(), grid.patch_size(), patch, means.data()) > error;
  };
  const Matrix<float> patches = picture.sample(side, 80 * atoms.rows, has_detail, job);
  // From fewer patches, atoms would learn the noise.
  if (patches.rows < 8 * atoms.rows) return atoms;
  LearnerOptions options;
  options.coder = coder_for(error);
  options.batch_size = 4 * atoms.rows;
  options.n_epochs = 1;
  options.tol = 0;
  options.replace_atoms = false;
  Training<float> training(options, atoms, patches, job);
  training.run_epochs(patches, job);
  return training.dictionary();
}

class PatchCoder {
 public:
  PatchCoder(const Picture& picture, const PatchGrid& grid, double error, Matrix<float> atoms, Job& job)
      : picture_(picture),
        grid_(grid),
        error_(error),
        atoms_(std::move(atoms)),
        encoder_(atoms_, coder_for(error), static_cast<double>(grid.n_patches()), job),
        zeros_(atoms_.cols),
        workers_(job.threads()) {}

  void fill(Band& band, int worker, Job& job) {
    Worker& scratch = workers_[worker];
    PatchGrid grid = grid_;
    grid.down.size = band.height();
    scratch.planes.resize(picture_.channels() * grid.image_size());
    picture_.read(band.top(), band.height(), scratch.planes.data(), scratch.pixels);
    for (Index first = 0; first < grid.n_patches(); first += kTile) {
      code_tile(grid, first, std::min(kTile, grid.n_patches() - first), band, scratch, job);
      job.checkpoint();
    }
  }

 private:
  struct Worker {
    std::vector<double> pixels;
    std::vector<float> planes;
    Buffer<float> patches;
    Buffer<float> means;
    Buffer<float> detail;
    Encoder<float>::Workspace workspace;
    SparseCodes<float> codes;
  };

  void code_tile(const PatchGrid& grid, Index first, Index count, Band& band, Worker& scratch,
                 Job& job) const {
    const Index channels = picture_.channels();
    const Index plane_size = grid.patch_size();
    const MatrixView<float> patches(scratch.patches.reserve(count * atoms_.cols), count, atoms_.cols);
    const MatrixView<float> means(scratch.means.reserve(count * channels), count, channels);
    for (Index c = 0; c < channels; ++c) {
      copy_patches(scratch.planes.data() + c * grid.image_size(), grid, first,
                   patches.middle_cols(c * plane_size, plane_size));
    }
    // Patches that hold more than noise move to the front, and only they are coded.
    Index n_coded_before[kTile + 1] = {};
    for (Index i = 0; i < count; ++i) {
      const float square =
          center(patches.row(i), channels, plane_size, patches.row(n_coded_before[i]), means.row(i));
      n_coded_before[i + 1] = n_coded_before[i] + (square > error_ ? 1 : 0);
    }
    SparseCodes<float>& codes = scratch.codes;
    codes.clear();
    encoder_.append_codes(patches.middle_rows(0, n_coded_before[count]), scratch.workspace, codes, job);

    float* detail = scratch.detail.reserve(atoms_.cols);
    const Index across = grid.across.count();
    for (Index i = 0; i < count; ++i) {
      const Index start = codes.starts[n_coded_before[i]];
      const SparseView<const float> code{codes.atoms.data() + start, codes.values.data() + start,
                                         codes.starts[n_coded_before[i + 1]] - start};
      dispatch([&](auto level) {
        AtomKernels<decltype(level), float>::combine(0, zeros_.data(), 1, code, atoms_.view(), detail);
      });
      band.add(band.top() + grid.down.start((first + i) / across), grid.across.start((first + i) % across),
               detail, means.row(i), 1 / static_cast<float>(1 + code.size));
    }
  }

  const Picture& picture_;
  PatchGrid grid_;
  double error_;
  Matrix<float> atoms_;
  Encoder<float> encoder_;
  std::vector<float> zeros_;
  std::vector<Worker> workers_;
};

}  // namespace

Estimator coding_pass(const Picture& picture, Index side, Index stride, const Noise& noise, Job& job) {
  const PatchGrid grid = picture.grid(side, stride);
  // The squared length of pure noise: its mean, plus a little over one standard deviation.
  const auto n_values = static_cast<double>(grid.patch_size() * picture.channels());
  const double error = n_values * noise.power + 1.2 * std::sqrt(2 * n_values * noise.squared_power);
  const auto coder =
      std::make_shared<PatchCoder>(picture, grid, error, learn_atoms(picture, side, error, job), job);
  return {grid, picture.channels(), 0,
          [coder, &job](Index, Index, Band& band, int worker) { coder->fill(band, worker, job); }, job};
}

}  // namespace fewatoms::detail
