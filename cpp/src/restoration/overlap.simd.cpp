#include "restoration/overlap.hpp"

#include "simd/short_runs.simd.hpp"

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

template <class Level>
void OverlapKernels<Level>::gather(MatrixView<const float> window, float* patch) {
  for (Index i = 0; i < window.rows; ++i) copy_run(window.row(i), window.cols, patch + i * window.cols);
}

template <class Level>
[[gnu::flatten]] void OverlapKernels<Level>::compare(MatrixView<const float> patch, const float* start,
                                                     float* distances) {
  static_assert(kSearchWidth % kLanes<float> == 0);
  constexpr int kVectors = kSearchWidth / kLanes<float>;
  Vec<float> totals[kVectors] = {};
  for (Index i = 0; i < patch.rows; ++i, start += patch.stride) {
    Vec<float> sums[kVectors] = {};  // Apart from the totals, so that lines overlap in the processor.
    for (Index j = 0; j < patch.cols; ++j) {
      unroll<kVectors>([&](auto v) {
        const Vec<float> difference = load(start + j + v * kLanes<float>) - patch(i, j);
        sums[v] += difference * difference;
      });
    }
    unroll<kVectors>([&](auto v) { totals[v] += sums[v]; });
  }
  unroll<kVectors>([&](auto v) { store(distances + v * kLanes<float>, totals[v]); });
}

template <class Level>
float OverlapKernels<Level>::shrink(const float* guide, float variance, float* noisy, Index size) {
  const auto gain_of = [&](auto value) { return value * value / (value * value + variance); };
  Vec<float> squares{};
  Index j = 0;
  for (; j + kLanes<float> <= size; j += kLanes<float>) {
    const Vec<float> gain = gain_of(load(guide + j));
    store(noisy + j, gain * load(noisy + j));
    squares += gain * gain;
  }
  float total = lane_sum(squares);
  for (; j < size; ++j) {
    const float gain = gain_of(guide[j]);
    noisy[j] *= gain;
    total += gain * gain;
  }
  return total;
}

template struct OverlapKernels<ThisLevel>;

}  // namespace fewatoms::detail
