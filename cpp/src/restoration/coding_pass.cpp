#include "restoration/coding_pass.hpp"

#include <cmath>

#include "learning/atom_updates.hpp"
#include "learning/training.hpp"
#include "restoration/cosines.hpp"

namespace fewatoms::detail {
namespace {

constexpr Index kTile = 192;

float center(const float* patch, Index channels, Index plane_size, float* centered, float* means) {
  return dispatch([&](auto level) {
    return OverlapKernels<decltype(level)>::center(patch, channels, plane_size, centered, means);
  });
}

OmpOptions coder_for(double error) { return {{}, error, false, Selection::kResidual}; }

// The squared length of pure noise: its mean, plus `slack` standard deviations.
double error_of(const Noise& noise, Index n_values, double slack) {
  const auto count = static_cast<double>(n_values);
  return count * noise.power + slack * std::sqrt(2 * count * noise.squared_power);
}

Matrix<float> learn_atoms(const Picture& picture, const Point& window, double error, Job& job) {
  Matrix<float> atoms = cosine_atoms(window, picture.channels());
  std::vector<float> means(picture.channels());
  // Patches that hold only noise have empty codes, and teach nothing.
  const auto has_detail = [&](float* patch) {
    return center(patch, picture.channels(), volume(window), patch, means.data()) > error;
  };
  const Matrix<float> patches = picture.sample(window, 80 * atoms.rows, has_detail, job);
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

}  // namespace

struct CodingPass::Scratch {
  Buffer<float> patches;
  Buffer<float> means;
  Buffer<float> detail;
  Buffer<float> zeros;
  Encoder<float>::Workspace workspace;
  SparseCodes<float> codes;
};

CodingPass::CodingPass(const Picture& picture, Index side, Index stride, const Noise& noise, double slack,
                       Job& job)
    : window_(cube_within(side, picture.size())),
      stride_(stride),
      error_(error_of(noise, volume(window_) * picture.channels(), slack)),
      atoms_(learn_atoms(picture, window_, error_, job)),
      encoder_(atoms_, coder_for(error_), static_cast<double>(volume(picture.size())), job) {}

Field CodingPass::run(const Field& noisy, Job& job) const {
  Average average(noisy, window_);
  std::vector<Scratch> scratch(job.threads());
  const auto estimate = [&](const std::vector<Point>& corners, int worker) {
    const auto count = static_cast<Index>(corners.size());
    for (Index first = 0; first < count; first += kTile) {
      code(noisy, corners.data() + first, std::min(kTile, count - first), average, scratch[worker], job);
      job.checkpoint();
    }
  };
  average.run(stride_, {}, estimate, job);
  return average.take_mean();
}

void CodingPass::code(const Field& noisy, const Point* corners, Index count, Average& average,
                      Scratch& scratch, Job& job) const {
  const Index channels = noisy.channels();
  const Index plane_size = volume(window_);
  const MatrixView<float> patches(scratch.patches.reserve(count * atoms_.cols + kOverrun), count,
                                  atoms_.cols);
  const MatrixView<float> means(scratch.means.reserve(count * channels), count, channels);
  const auto gather = dispatch([](auto level) { return &OverlapKernels<decltype(level)>::gather; });
  // Only the patches that hold more than noise stay, and are coded.
  Index n_coded_before[kTile + 1] = {};
  for (Index i = 0; i < count; ++i) {
    float* patch = patches.row(n_coded_before[i]);
    for (Index c = 0; c < channels; ++c)
      gather(noisy.at(c, corners[i]), average.window().runs(), patch + c * plane_size);
    const float square = center(patch, channels, plane_size, patch, means.row(i));
    n_coded_before[i + 1] = n_coded_before[i] + (square > error_ ? 1 : 0);
  }
  SparseCodes<float>& codes = scratch.codes;
  codes.clear();
  encoder_.append_codes(patches.middle_rows(0, n_coded_before[count]), scratch.workspace, codes, job);

  scratch.detail.grow(atoms_.cols + kOverrun);
  scratch.zeros.grow(atoms_.cols);
  float* detail = scratch.detail.data();
  for (Index i = 0; i < count; ++i) {
    const Index start = codes.starts[n_coded_before[i]];
    const SparseView<const float> code{codes.atoms.data() + start, codes.values.data() + start,
                                       codes.starts[n_coded_before[i + 1]] - start};
    dispatch([&](auto level) {
      AtomKernels<decltype(level), float>::combine(0, scratch.zeros.data(), 1, code, atoms_.view(), detail);
    });
    // Estimates from fewer atoms carry less noise, and weigh more.
    average.add(noisy.offset(corners[i]), detail, plane_size, means.row(i),
                1 / static_cast<float>(1 + code.size));
  }
}

}  // namespace fewatoms::detail
