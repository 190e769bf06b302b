#include "input/samples.hpp"

#include "simd/vector.simd.hpp"

namespace fewatoms::detail {
namespace {

struct Half {
  std::uint16_t bits;
};

struct BFloat {
  std::uint16_t bits;
};

struct Flag {
  std::uint8_t byte;
};

template <class To, class From>
To bits_as(From value) {
  To result;
  std::memcpy(&result, &value, sizeof(To));
  return result;
}

// Without branches, so that the loops below vectorize, and without subnormal floats, which are slow.
float widen(Half half) {
  const std::int32_t size = half.bits & 0x7FFF;
  const std::int32_t rebias = size >= 0x7C00 ? 224 << 23 : 112 << 23;
  const std::int32_t normal = (size << 13) + rebias;
  const auto subnormal = bits_as<std::int32_t>(static_cast<float>(size) * 0x1p-24F);
  const std::int32_t is_subnormal = -static_cast<std::int32_t>(size < 0x400);
  const auto result = static_cast<std::uint32_t>((subnormal & is_subnormal) | (normal & ~is_subnormal));
  return bits_as<float>(result | (std::uint32_t{half.bits} & 0x8000U) << 16U);
}

float widen(BFloat value) { return bits_as<float>(std::uint32_t{value.bits} << 16U); }

std::uint8_t widen(Flag flag) { return flag.byte != 0 ? 1 : 0; }

template <class Source>
Source widen(Source value) {
  return value;
}

template <class Source, class T>
[[gnu::always_inline]] inline bool convert_run(const char* __restrict source, Index step,
                                               T* __restrict target, Index count) {
  LaneInt<T> not_finite = 0;
  for (Index j = 0; j < count; ++j) {
    Source stored;
    std::memcpy(&stored, source + j * step, sizeof(Source));  // NumPy arrays need not be aligned.
    const auto value = static_cast<T>(widen(stored));
    target[j] = value;
    if constexpr (!std::is_integral_v<decltype(widen(stored))>)
      not_finite |= bits_as<LaneInt<T>>(value * T{0});
  }
  // A finite value times zero leaves at most the sign bit.
  return bits_as<T>(not_finite) == 0;
}

template <class Source, class T>
bool convert_from(const Samples& source, MatrixView<T> target) {
  const auto* bytes = static_cast<const char*>(source.data);
  bool finite = true;
  if (source.col_bytes == sizeof(Source)) {
    // The end of a run is slow, so rows that follow one another are taken as one.
    const bool joined = source.row_bytes == source.cols * source.col_bytes && target.stride == source.cols;
    const Index step = joined ? source.rows : 1;
    for (Index i = 0; i < source.rows; i += step) {
      finite &= convert_run<Source>(bytes + i * source.row_bytes, sizeof(Source), target.row(i),
                                    step * source.cols);
    }
    return finite;
  }
  if constexpr (std::is_same_v<Source, T>) {
    if (source.row_bytes == sizeof(T) &&
        (reinterpret_cast<std::uintptr_t>(bytes) | source.col_bytes) % sizeof(T) == 0) {
      const Index stride = source.col_bytes / Index{sizeof(T)};
      copy_transposed<T>({static_cast<const T*>(source.data), source.cols, source.rows, stride}, target);
      return SampleKernels<ThisLevel, T>::all_finite(target);
    }
  }
  // A few columns at a time: in Fortran order the next row then finds their cache lines loaded.
  constexpr Index kColumns = 8;
  for (Index first = 0; first < source.cols; first += kColumns) {
    const Index count = minimum(kColumns, source.cols - first);
    for (Index i = 0; i < source.rows; ++i) {
      finite &= convert_run<Source>(bytes + i * source.row_bytes + first * source.col_bytes, source.col_bytes,
                                    target.row(i) + first, count);
    }
  }
  return finite;
}

}  // namespace

template <class Level, class T>
bool SampleKernels<Level, T>::convert(const Samples& source, MatrixView<T> target) {
  // In the order of ElementType.
  static constexpr bool (*kConverters[])(const Samples&, MatrixView<T>) = {
      convert_from<Half, T>,          convert_from<float, T>,         convert_from<double, T>,
      convert_from<std::int8_t, T>,   convert_from<std::int16_t, T>,  convert_from<std::int32_t, T>,
      convert_from<std::int64_t, T>,  convert_from<std::uint8_t, T>,  convert_from<std::uint16_t, T>,
      convert_from<std::uint32_t, T>, convert_from<std::uint64_t, T>, convert_from<Flag, T>,
      convert_from<BFloat, T>,
  };
  return kConverters[static_cast<int>(source.type)](source, target);
}

template <class Level, class T>
bool SampleKernels<Level, T>::all_finite(MatrixView<const T> rows) {
  if (rows.stride == rows.cols) rows = {rows.data, 1, rows.rows * rows.cols};
  // A finite value times zero leaves at most the sign bit.
  Vec<LaneInt<T>> bits{};
  T rest = 0;
  for (Index i = 0; i < rows.rows; ++i) {
    const T* values = rows.row(i);
    Index j = 0;
    for (; j + kLanes<T> <= rows.cols; j += kLanes<T>) bits |= bits_as<Vec<LaneInt<T>>>(load(values + j) * 0);
    for (; j < rows.cols; ++j) rest += values[j] * 0;
  }
  return lane_sum(bits_as<Vec<T>>(bits)) + rest == 0;
}

template struct SampleKernels<ThisLevel, float>;
template struct SampleKernels<ThisLevel, double>;

}  // namespace fewatoms::detail
