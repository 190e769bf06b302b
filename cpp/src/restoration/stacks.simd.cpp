#include "restoration/stacks.hpp"

#include "simd/vector.simd.hpp"

namespace fewatoms::detail {
namespace {

constexpr Index kWidth = kLanes<float>;
constexpr float kFar = __builtin_huge_valf();

// The squared distances to the patches at kTogether vectors of corners.
constexpr int kTogether = 8;
[[gnu::flatten]] void compare(const Search& search, const Index* corners, float* distances) {
  Vec<float> sums[kTogether] = {};
  if (search.damage != nullptr)
    unroll<kTogether>([&](auto v) { sums[v] = search.penalty * load(search.damage + corners[v]); });
  for (Index c = 0; c < search.n_planes; ++c) {
    for (Index i = 0; i < search.patch.count; ++i) {
      const float* line = search.planes + c * search.plane_size + search.patch.offsets[i];
      for (const float* end = line + search.patch.length; line < end; ++line) {
        const Vec<float> own = broadcast(line[search.own]);
        unroll<kTogether>([&](auto v) {
          const Vec<float> difference = own - load(line + corners[v]);
          sums[v] += difference * difference;
        });
      }
    }
  }
  unroll<kTogether>([&](auto v) { store(distances + v * kWidth, sums[v]); });
}

float float_of(std::int32_t bits) {
  float value = 0;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

// A limit with `count` distances below it, or else with fewer below and enough equal to it. Positive floats
// ascend with their bits.
float bisect(const float* distances, Index size, Index count) {
  std::int32_t low = 0;
  for (std::int32_t high = 0x7F800000; high - low > 1;) {
    const std::int32_t middle = low + (high - low) / 2;
    Vec<std::int32_t> below{};
    for (Index j = 0; j < size; j += kWidth) below -= load(distances + j) < float_of(middle);
    const Index n_below = lane_sum(below);
    if (n_below == count) return float_of(middle);
    (n_below < count ? low : high) = middle;
  }
  return float_of(low);
}

// c += a · b, for four rows of a. The library's product packs b first, which costs too much at these sizes.
constexpr Index kRows = 4;
constexpr int kMostVectors = kVectorRegisters == 32 ? 4 : 3;
template <int Vectors>
[[gnu::flatten]] void add_tile(MatrixView<const float> a, const float* b, Index b_step, float* c,
                               Index c_step) {
  Vec<float> sums[kRows][Vectors];
  unroll<kRows * Vectors>([&](auto n) {
    sums[n / Vectors][n % Vectors] = load(c + n / Vectors * c_step + n % Vectors * kWidth);
  });
  for (Index k = 0; k < a.cols; ++k, b += b_step) {
    Vec<float> right[Vectors];
    unroll<Vectors>([&](auto v) { right[v] = pinned(load(b + v * kWidth)); });
    unroll<kRows>([&](auto i) {
      const Vec<float> factor = broadcast(a(i, k));
      unroll<Vectors>([&](auto v) { sums[i][v] += factor * right[v]; });
    });
  }
  unroll<kRows * Vectors>([&](auto n) {
    store(c + n / Vectors * c_step + n % Vectors * kWidth, sums[n / Vectors][n % Vectors]);
  });
}

void add_product(MatrixView<const float> a, MatrixView<const float> b, MatrixView<float> c) {
  for (Index j = 0; j < c.cols;) {
    const Index left = (c.cols - j) / kWidth;
    // One vector alone would wait for its own sums.
    const Index vectors = left == kMostVectors + 1 ? kMostVectors - 1 : minimum<Index>(left, kMostVectors);
    const auto tile = vectors == 1   ? add_tile<1>
                      : vectors == 2 ? add_tile<2>
                      : vectors == 3 ? add_tile<3>
                                     : add_tile<kMostVectors>;
    for (Index i = 0; i < c.rows; i += kRows)
      tile(a.middle_rows(i, kRows), b.data + j, b.stride, &c(i, j), c.stride);
    j += vectors * kWidth;
  }
}

// Calls visit(offset) for each vector of the first channel.
template <class Visit>
[[gnu::always_inline]] inline void for_each_vector(const Stack stack, const Visit& visit) {
  for (Index j = 0; j < stack.pitch; j += kWidth) {
    for (Index i = 0; i < stack.count; ++i) visit(i * stack.channels * stack.pitch + j, j);
  }
}

// Subtracts each channel's mean, and keeps it. The padding becomes zero, up to `n_rows`.
void center(const Stack stack, Index n_rows, float* means) {
  for (Index c = 0; c < stack.channels; ++c) {
    float* values = stack.at(0, c);
    const auto inside = [&](Index col, Vec<float> vector) {
      return lane_numbers<float>() < static_cast<float>(stack.plane_size - col) ? vector : Vec<float>{};
    };
    Vec<float> sum{};
    for_each_vector(stack, [&](Index at, Index col) { sum += inside(col, load(values + at) - values[0]); });
    const float mean = means[c] =
        values[0] + lane_sum(sum) / static_cast<float>(stack.count * stack.plane_size);
    for_each_vector(stack,
                    [&](Index at, Index col) { store(values + at, inside(col, load(values + at) - mean)); });
  }
  std::memset(stack.at(stack.count, 0), 0,
              (n_rows - stack.count) * stack.channels * stack.pitch * sizeof(float));
}

// The unit normal of the mirror that swaps the first channel with the colour along which the stack varies
// most.
void find_mirror(const Stack stack, float variance, float* normal) {
  const Index channels = stack.channels;
  float scatter[kMostChannels][kMostChannels] = {};
  for (Index c = 0; c < channels; ++c) {
    for (Index k = 0; k <= c; ++k) {
      Vec<float> sum{};
      for_each_vector(stack,
                      [&](Index at, Index) { sum += load(stack.at(0, c) + at) * load(stack.at(0, k) + at); });
      scatter[c][k] = scatter[k][c] = lane_sum(sum) / static_cast<float>(stack.count * stack.plane_size);
    }
  }
  scatter[0][0] += 1e-3F * variance;  // Where nothing varies, the first channel leads.
  const auto normalize = [&](const float* vector) {
    double square = 0;
    for (Index c = 0; c < channels; ++c) square += double{vector[c]} * vector[c];
    for (Index c = 0; c < channels; ++c) normal[c] = static_cast<float>(vector[c] / __builtin_sqrt(square));
  };
  for (Index c = 0; c < channels; ++c) normal[c] = c == 0 ? 1 : 0;
  for (int round = 0; round < 4; ++round) {
    float next[kMostChannels];
    for (Index c = 0; c < channels; ++c) next[c] = dot(scatter[c], normal, channels);
    normalize(next);
  }
  normal[0] += 1;
  normalize(normal);
}

void reflect(const Stack stack, const float* normal) {
  for_each_vector(stack, [&](Index at, Index) {
    float* values = stack.values + at;
    Vec<float> height{};
    for (Index c = 0; c < stack.channels; ++c) height += normal[c] * load(values + c * stack.pitch);
    for (Index c = 0; c < stack.channels; ++c)
      store(values + c * stack.pitch, load(values + c * stack.pitch) - 2 * normal[c] * height);
  });
}

// Inverts a positive definite matrix in place, by Gauss and Jordan, a panel of rows at a time.
constexpr Index kPanel = 8;
void invert(MatrixView<float> matrix, float* scratch) {
  const Index size = matrix.rows;
  const MatrixView<float> factors(scratch, size, kPanel);
  for (Index first = 0; first < size; first += kPanel) {
    const MatrixView<float> panel = matrix.middle_rows(first, kPanel);
    for (Index p = 0; p < kPanel; ++p) {
      float column[kPanel];
      unroll<kPanel>([&](auto i) { column[i] = panel(i, first + p); });
      const float scale = 1 / column[p];
      for (Index j = 0; j < size; j += kWidth) {
        const auto is_pivot = lane_numbers<float>() == static_cast<float>(first + p - j);
        const Vec<float> row = scale * (is_pivot ? broadcast(1.0F) : load(&panel(p, j)));
        unroll<kPanel>([&](auto i) {
          store(&panel(i, j), (is_pivot ? Vec<float>{} : load(&panel(i, j))) - column[i] * row);
        });
        store(&panel(p, j), row);
      }
    }
    for (const auto& [top, end] : {std::pair{Index{0}, first}, {first + kPanel, size}}) {
      for (Index i = top; i < end; ++i) {
        for (Index j = 0; j < kPanel; ++j) factors(i, j) = -matrix(i, first + j);
        std::memset(&matrix(i, first), 0, kPanel * sizeof(float));
      }
      add_product(factors.middle_rows(top, end - top), panel, matrix.middle_rows(top, end - top));
    }
  }
}

// guide = (I − noise · (guide · guideᵀ + noise · I)⁻¹) · noisy. Adds each mix's squared length to `gains`.
void regress(MatrixView<float> guide, MatrixView<float> noisy, float noise, float* gains,
             Buffer<float>& scratch) {
  const Index size = guide.rows;
  const MatrixView<float> gram(scratch.reserve(size * (size + guide.cols + kPanel)), size, size);
  const MatrixView<float> columns(gram.row(size), guide.cols, size);
  copy_transposed<float>(guide, columns);
  std::memset(gram.data, 0, size * size * sizeof(float));
  for (Index i = 0; i < size; i += kWidth) {
    const MatrixView<float> band = gram.middle_rows(i, kWidth);
    add_product(guide.middle_rows(i, kWidth), columns, band.middle_cols(0, i + kWidth));
    copy_transposed<float>(band.middle_cols(0, i), gram.middle_rows(0, i).middle_cols(i, kWidth));
  }
  float trace = 0;
  for (Index i = 0; i < size; ++i) trace += gram(i, i);
  // Where the noise is lost in the rounding of the Gram matrix, the larger ridge leaves the rows as they are.
  for (Index i = 0; i < size; ++i) gram(i, i) += maximum(noise, 2e-5F * trace);
  invert(gram, columns.row(guide.cols));
  for (Index i = 0; i < size; ++i) {
    Vec<float> squares{};
    for (Index j = 0; j < size; j += kWidth) {
      const Vec<float> own =
          lane_numbers<float>() == static_cast<float>(i - j) ? broadcast(1.0F) : Vec<float>{};
      const Vec<float> mix = own - noise * load(&gram(i, j));
      store(&gram(i, j), mix);
      squares += mix * mix;
    }
    gains[i] += lane_sum(squares);
    for (Index j = 0; j < guide.cols; j += kWidth) store(&guide(i, j), Vec<float>{});
  }
  add_product(gram, noisy, guide);
}

}  // namespace

template <class Level>
Index StackKernels<Level>::pitch_for(Index plane_size) {
  return round_up(plane_size, kWidth);
}

template <class Level>
void StackKernels<Level>::find_nearest(const Search& search, Index count, Index* nearest,
                                       Buffer<float>& scratch) {
  const Runs& lines = search.corners;
  const Index per_line = ceil_div(lines.length, kWidth);
  const Index n_vectors = lines.count * per_line;
  float* distances = scratch.reserve(round_up(n_vectors, kTogether) * kWidth);
  Index corners[kTogether] = {};
  for (Index line = 0, v = 0; line < lines.count; ++line) {
    for (Index x = 0; x < lines.length; x += kWidth, ++v) {
      corners[v % kTogether] = lines.offsets[line] + x;
      if ((v + 1) % kTogether == 0 || v + 1 == n_vectors)
        compare(search, corners, distances + v / kTogether * kTogether * kWidth);
    }
  }
  const auto inside = lane_numbers<float>() < static_cast<float>(lines.length - (per_line - 1) * kWidth);
  for (Index line = 0; line < lines.count; ++line) {
    float* last = distances + ((line + 1) * per_line - 1) * kWidth;
    store(last, inside ? load(last) : broadcast(kFar));
    const Index x = search.own - lines.offsets[line];
    if (x >= 0 && x < lines.length) distances[line * per_line * kWidth + x] = kFar;
  }
  const float limit = bisect(distances, n_vectors * kWidth, count - 1);
  Index found = 0;
  nearest[found++] = search.own;
  for (const bool takes_ties : {false, true}) {
    for (Index line = 0; line < lines.count && found < count; ++line) {
      for (Index x = 0; x < lines.length; x += kWidth) {
        const Vec<float> values = load(distances + line * per_line * kWidth + x);
        for (unsigned bits = lane_bits(takes_ties ? values == limit : values < limit);
             bits != 0 && found < count; bits &= bits - 1)
          nearest[found++] = lines.offsets[line] + x + __builtin_ctz(bits);
      }
    }
  }
}

template <class Level>
void StackKernels<Level>::filter(const Stack& guide, const Stack& noisy, const Ridge& ridge, float* gains,
                                 Buffer<float>& scratch) {
  const Index n_rows = round_up(guide.count, maximum(kWidth, kPanel));
  float means[kMostChannels];
  center(guide, n_rows, means);
  center(noisy, n_rows, means);
  float variance = ridge.variance;
  if (ridge.most_share > 0) {
    const float squares = dot(guide.values, guide.values, guide.count * guide.channels * guide.pitch);
    // The floor keeps a flat stack's Gram matrix invertible.
    variance =
        minimum(variance, maximum(ridge.most_share * squares /
                                      static_cast<float>(guide.count * guide.channels * guide.plane_size),
                                  1e-16F));
  }
  // Even a flat patch keeps some noise, in the mean.
  for (Index i = 0; i < n_rows; ++i) gains[i] = 0.3F / static_cast<float>(guide.count);
  const auto filter_channels = [&](Index first, Index count) {
    const auto part = [&](const Stack& stack) {
      return MatrixView<float>(stack.at(0, first), n_rows, count * stack.pitch, stack.channels * stack.pitch);
    };
    regress(part(guide), part(noisy), variance * static_cast<float>(count * guide.plane_size), gains,
            scratch);
  };
  if (guide.channels == 1) {
    filter_channels(0, 1);
  } else {
    float normal[kMostChannels] = {};
    find_mirror(guide, variance, normal);
    reflect(guide, normal);
    reflect(noisy, normal);
    filter_channels(0, 1);
    filter_channels(1, guide.channels - 1);
    reflect(guide, normal);
  }
  for (Index c = 0; c < guide.channels; ++c) {
    float* values = guide.at(0, c);
    for_each_vector(guide,
                    [&, mean = means[c]](Index at, Index) { store(values + at, load(values + at) + mean); });
  }
}

template struct StackKernels<ThisLevel>;

}  // namespace fewatoms::detail
