#include "restoration/overlap.hpp"

#include "simd/vector.simd.hpp"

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
void OverlapKernels<Level>::gather(const float* corner, const Runs& runs, float* patch) {
  const auto [offsets, count, length] = runs;
  if (length <= kLanes<float>) {
    for (Index i = 0; i < count; ++i) store(patch + i * length, load(corner + offsets[i]));
    return;
  }
  for (Index i = 0; i < count; ++i, patch += length) {
    for (Index j = 0; j < length; j += kLanes<float>) store(patch + j, load(corner + offsets[i] + j));
  }
}

template <class Level>
void OverlapKernels<Level>::add(const float* patch, float mean, float weight, const float* taper,
                                const Runs& runs, float* corner) {
  const auto [offsets, count, length] = runs;
  const Index taper_step = padded<float>(length);
  for (Index j = 0; j < length; j += kLanes<float>) {
    for (Index i = 0; i < count; ++i) {
      float* target = corner + offsets[i] + j;
      store(target,
            load(target) + weight * load(taper + i * taper_step + j) * (load(patch + i * length + j) + mean));
    }
  }
}

template struct OverlapKernels<ThisLevel>;

}  // namespace fewatoms::detail
