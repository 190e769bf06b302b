// Non-owning views of the caller's arrays, and a plain owning matrix for results.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

namespace fewatoms {

using Index = std::ptrdiff_t;

/// A row-major matrix whose rows lie `stride` elements apart.
template <class T>
struct MatrixView {
  T* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index stride = 0;

  MatrixView() = default;
  MatrixView(T* data, Index rows, Index cols) : MatrixView(data, rows, cols, cols) {}
  MatrixView(T* data, Index rows, Index cols, Index stride)
      : data(data), rows(rows), cols(cols), stride(stride) {}
  template <class U, class = std::enable_if_t<std::is_same_v<const U, T>>>
  MatrixView(const MatrixView<U>& other) : MatrixView(other.data, other.rows, other.cols, other.stride) {}

  T* row(Index i) const { return data + i * stride; }
  T& operator()(Index i, Index j) const { return row(i)[j]; }
  MatrixView middle_rows(Index first, Index count) const { return {row(first), count, cols, stride}; }
  MatrixView middle_cols(Index first, Index count) const { return {data + first, rows, count, stride}; }
};

namespace detail {

/// Asks the system for huge pages, if the block is large. They make its first touch several times cheaper.
void prefer_huge_pages(void* block, std::size_t bytes) noexcept;

}  // namespace detail

/// A contiguous row-major matrix that owns its values, which start at zero.
template <class T>
struct Matrix {
  Index rows = 0;
  Index cols = 0;
  std::vector<T> values;

  Matrix() = default;
  Matrix(Index rows, Index cols) : rows(rows), cols(cols) {
    const auto size = static_cast<std::size_t>(rows * cols);
    values.reserve(size);
    detail::prefer_huge_pages(values.data(), size * sizeof(T));
    values.resize(size);
  }

  T* row(Index i) { return values.data() + i * cols; }
  const T* row(Index i) const { return values.data() + i * cols; }
  T& operator()(Index i, Index j) { return row(i)[j]; }
  const T& operator()(Index i, Index j) const { return row(i)[j]; }
  MatrixView<T> view() { return {values.data(), rows, cols}; }
  MatrixView<const T> view() const { return {values.data(), rows, cols}; }
};

enum class ElementType : std::uint8_t {
  kFloat16,
  kFloat32,
  kFloat64,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kBool,      ///< For Samples alone: bytes, of which all but 0 stand for 1, as in NumPy.
  kBFloat16,  ///< For Samples alone: the upper half of a float32.
};

template <class T>
constexpr ElementType element_type_of() {
  using E = ElementType;
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8, "not a supported element type");
  if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? E::kFloat32 : E::kFloat64;
  } else {
    constexpr int kWidthRank = sizeof(T) == 8 ? 3 : sizeof(T) / 2;
    return static_cast<E>(static_cast<int>(std::is_signed_v<T> ? E::kInt8 : E::kUint8) + kWidthRank);
  }
}

/// Bytes in one element.
Index element_size(ElementType type);

/// The entries of compressed sparse rows (CSR). Within a row they may come in any order; duplicates add up.
struct SparseEntries {
  const void* values = nullptr;
  const void* columns = nullptr;
  Index count = -1;                               ///< Negative if the samples are dense.
  ElementType column_type = ElementType::kInt32;  ///< This and the next are kInt32 or kInt64.
  ElementType start_type = ElementType::kInt32;
};

/// Read-only input, one sample per row, of any real type and layout. The library converts it a block at a
/// time, so a memory-mapped file is never loaded whole, and a sparse matrix never made dense whole.
struct Samples {
  const void* data = nullptr;  ///< The values; or, if sparse, where the first row's entries start and end.
  ElementType type = ElementType::kFloat32;
  Index rows = 0;
  Index cols = 0;
  Index row_bytes = 0;  ///< From one row to the next.
  Index col_bytes = 0;  ///< From one column to the next; 0 if sparse.
  SparseEntries sparse;

  Samples() = default;
  template <class T>
  Samples(MatrixView<T> view)
      : data(view.data),
        type(element_type_of<std::remove_const_t<T>>()),
        rows(view.rows),
        cols(view.cols),
        row_bytes(view.stride * Index{sizeof(T)}),
        col_bytes(sizeof(T)) {}
  template <class T>
  Samples(const Matrix<T>& matrix) : Samples(matrix.view()) {}
  template <class T>
  Samples(const T* data, Index rows, Index cols) : Samples(MatrixView<const T>(data, rows, cols)) {}

  /// Row i has the entries from starts[i] up to starts[i + 1], of `count` in all. Indices are checked as they
  /// are read. Whatever takes rows takes these; images must be dense.
  template <class T, class Column, class Start>
  static Samples csr(const T* values, const Column* columns, Index count, const Start* starts, Index rows,
                     Index cols) {
    Samples samples(values, rows, cols);
    samples.data = starts;
    samples.row_bytes = sizeof(Start);
    samples.col_bytes = 0;
    samples.sparse = {values, columns, count, element_type_of<Column>(), element_type_of<Start>()};
    return samples;
  }

  bool is_sparse() const { return sparse.count >= 0; }

  Samples middle_rows(Index first, Index count) const {
    Samples part = *this;
    part.data = static_cast<const char*>(data) + first * row_bytes;
    part.rows = count;
    return part;
  }
};

}  // namespace fewatoms
