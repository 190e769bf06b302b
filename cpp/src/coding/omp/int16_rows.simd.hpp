// Weighted sums of the chosen atoms' Gram rows, in 16 bits.
//
// Reading those rows is the cost of OMP, and in 16 bits there is a half or a quarter as much to read. The
// sums themselves are exact: the only errors are the roundings of the Gram entries and of the weights.
#pragma once

#include "simd/integers.simd.hpp"
#include "simd/scans.simd.hpp"

namespace fewatoms::detail {
inline namespace FEWATOMS_LEVEL_NAMESPACE {

class Int16Rows {
 public:
  /// Each lane holds two 16-bit values: one atom's entries in two rows, or those rows' weights.
  using Pairs = Int32s;

  /// Rows are copied into panels of a few vectors, so that a pass reads memory in order.
  static constexpr int kPanelVectors = kVectorsPerBlock<float>;
  static constexpr Index kWidth = kLanes<float>;
  static constexpr Index kPanel = kPanelVectors * kWidth;

  void start(MatrixView<const std::int16_t> gram, Index max_rows) {
    gram_ = gram;
    panel_step_ = ((max_rows + 1) / 2 | 1) * kPanel;
    panels_.reserve(gram.cols / kPanel * panel_step_);
    forget();
  }

  /// Needed once atoms have left the support.
  void forget() { stored_ = 0; }

  /// Starts fetching what sum() reads first if `atom` becomes the last of `size`.
  void expect(Index atom, Index size) const {
    const Index count = minimum(gram_.cols, kPanelsAhead * kPanel);
    prefetch(gram_.row(atom) + (size % 2 == 0 ? 0 : gram_.cols - count), count);
  }

  /// Calls use(first atom, sums) for each panel. Sums wrap around, so they are right whenever their final
  /// value fits 32 bits. `size` is at least one, and if it is odd a zero weight follows.
  template <class Use>
  [[gnu::always_inline]] void sum(const std::int32_t* support, const std::int16_t* weights, Index size,
                                  const Use& use) {
    // The last pair is joined during the pass, which hides the wait for its rows.
    const Index earlier = (size - 1) / 2;
    for (; stored_ < earlier; ++stored_) store_pair(support);
    const std::int16_t* const even = gram_.row(support[2 * earlier]);
    const std::int16_t* const odd = gram_.row(support[size - 1]);
    stored_ = size / 2;
    const auto weights_of = [&](Index pair) {
      std::int32_t both = 0;
      std::memcpy(&both, weights + 2 * pair, sizeof(both));
      return broadcast(both);
    };

    std::int32_t* const panels = panels_.data();
    const Index step = panel_step_;
    alignas(kCacheLine) std::int32_t unused[kPanel];
    const Index n_panels = gram_.cols / kPanel;
    // Alternate ends: the part that was read last is still in the nearest cache.
    const Index direction = size % 2 == 0 ? 1 : -1;
    for (Index done = 0, panel = direction > 0 ? 0 : n_panels - 1; done < n_panels;
         ++done, panel += direction) {
      const Index first = panel * kPanel;
      if (done + kPanelsAhead < n_panels) prefetch(odd + first + kPanelsAhead * direction * kPanel, kPanel);
      Pairs sums[kPanelVectors];
      unroll<kPanelVectors>([&](auto v) { sums[v] = Pairs{}; });
      std::int32_t* row = panels + panel * step;
      for (Index pair = 0; pair < earlier; ++pair, row += kPanel) {
        const Pairs both = weights_of(pair);
        unroll<kPanelVectors>(
            [&](auto v) { sums[v] = pinned(add_pair_products(sums[v], both, load(row + v * kWidth))); });
      }
      const Pairs both = weights_of(earlier);
      if (size % 2 == 1) row = unused;  // An incomplete pair is not worth the traffic of keeping it.
      unroll<kPanelVectors>([&](auto v) {
        const Pairs joined = join<v % 2>(even + first + v / 2 * 2 * kWidth, odd + first + v / 2 * 2 * kWidth);
        store(row + v * kWidth, joined);
        sums[v] = add_pair_products(sums[v], both, joined);
      });
      use(first, sums);
    }
  }

 private:
  static constexpr Index kPanelsAhead = 28;

  // One vector of a 16-bit row covers two vectors of atoms, with alternating entries. Pairs up one of those
  // halves.
  template <int Half>
  static Pairs join(const std::int16_t* even, const std::int16_t* odd) {
    const auto first = reinterpret_cast<Uint32s>(load(even));
    const auto second = reinterpret_cast<Uint32s>(load(odd));
    return reinterpret_cast<Pairs>(Half == 0 ? (first & 0xFFFFU) | (second << 16U)
                                             : (first >> 16U) | (second & 0xFFFF0000U));
  }

  [[gnu::noinline]] void store_pair(const std::int32_t* support) {
    const std::int16_t* even = gram_.row(support[2 * stored_]);
    const std::int16_t* odd = gram_.row(support[2 * stored_ + 1]);
    for (Index j = 0; j < gram_.cols; j += 2 * kWidth) {
      std::int32_t* target = &panels_[j / kPanel * panel_step_ + stored_ * kPanel + j % kPanel];
      unroll<2>([&](auto half) { store(target + half * kWidth, join<half>(even + j, odd + j)); });
    }
  }

  MatrixView<const std::int16_t> gram_;
  Buffer<std::int32_t> panels_;
  Index panel_step_ = 0;
  Index stored_ = 0;  // Pairs of rows.
};

}  // namespace FEWATOMS_LEVEL_NAMESPACE
}  // namespace fewatoms::detail
