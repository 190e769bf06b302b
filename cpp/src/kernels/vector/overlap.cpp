#include "kernels/overlap.hpp"

#include "kernels/vector/simd.hpp"

namespace fewatoms::detail {

template <class Level>
float OverlapKernels<Level>::center(const float* patch, Index channels, Index plane_size, float* centered,
                                    float* means) {
  const Index whole = plane_size / kLanes<float> * kLanes<float>;
  Vec<float> squares{};
  for (Index c = 0; c < channels; ++c, patch += plane_size, centered += plane_size) {
    Vec<float> sums{};
    for (Index j = 0; j < whole; j += kLanes<float>) sums += load(patch + j);
    float sum = lane_sum(sums);
    for (Index j = whole; j < plane_size; ++j) sum += patch[j];
    const float mean = means[c] = sum / static_cast<float>(plane_size);
    for (Index j = 0; j < whole; j += kLanes<float>) {
      const Vec<float> values = load(patch + j) - mean;
      store(centered + j, values);
      squares += values * values;
    }
    float rest = 0;
    for (Index j = whole; j < plane_size; ++j) {
      centered[j] = patch[j] - mean;
      rest += centered[j] * centered[j];
    }
    squares += Vec<float>{rest};
  }
  return lane_sum(squares);
}

template <class Level>
void OverlapKernels<Level>::add(const float* detail, float mean, float weight, const float* taper,
                                MatrixView<float> target) {
  for (Index i = 0; i < target.rows; ++i, detail += target.cols, taper += target.cols) {
    float* line = target.row(i);
    Index j = 0;
    for (; j + kLanes<float> <= target.cols; j += kLanes<float>) {
      store(line + j, load(line + j) + weight * load(taper + j) * (load(detail + j) + mean));
    }
    unroll<kLanes<float> - 1>([&](auto k) {
      if (j + k < target.cols) line[j + k] += weight * taper[j + k] * (detail[j + k] + mean);
    });
  }
}

template struct OverlapKernels<ThisLevel>;

}  // namespace fewatoms::detail
