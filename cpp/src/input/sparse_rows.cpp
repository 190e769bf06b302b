#include "input/sparse_rows.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "input/samples.hpp"
#include "runtime/check.hpp"

namespace fewatoms::detail {
namespace {

template <class Integer>
Index integer_at(const void* integers, Index place) {
  Integer value = 0;
  std::memcpy(&value, static_cast<const char*>(integers) + place * Index{sizeof(value)}, sizeof(value));
  return value;
}

Index index_at(const void* indices, ElementType type, Index place) {
  return type == ElementType::kInt32 ? integer_at<std::int32_t>(indices, place)
                                     : integer_at<std::int64_t>(indices, place);
}

// Where a row's entries start, and how many it has.
std::pair<Index, Index> extent_of(const Samples& source, Index row) {
  const void* starts = source.middle_rows(row, 1).data;
  const Index first = index_at(starts, source.sparse.start_type, 0);
  const Index end = index_at(starts, source.sparse.start_type, 1);
  require(0 <= first && first <= end && end <= source.sparse.count,
          "the sparse matrix is malformed: a row runs from entry ", first, " to ", end, ", of ",
          source.sparse.count);
  return {first, end - first};
}

}  // namespace

Index count_entries(const Samples& source) {
  Index count = 0;
  for (Index row = 0; row < source.rows; ++row) count += extent_of(source, row).second;
  return count;
}

template <class T>
bool SparseRow<T>::convert(const Samples& source, Index row) {
  const auto [first, count] = extent_of(source, row);
  columns.resize(count);
  values.resize(count);
  if (count == 0) return true;
  bool ascending = true;
  for (Index i = 0; i < count; ++i) {
    const Index column = index_at(source.sparse.columns, source.sparse.column_type, first + i);
    require(column >= 0 && column < source.cols, "the sparse matrix is malformed: it has ", source.cols,
            " columns, but an entry in column ", column);
    columns[i] = static_cast<std::int32_t>(column);
    ascending &= i == 0 || columns[i - 1] < column;
  }
  Samples stored;
  stored.type = source.type;
  stored.rows = 1;
  stored.cols = count;
  stored.col_bytes = element_size(source.type);
  stored.data = static_cast<const char*>(source.sparse.values) + first * stored.col_bytes;
  bool finite = convert_rows(stored, MatrixView<T>(values.data(), 1, count));
  if (!ascending) {
    merge_duplicates(source.type == ElementType::kBool);
    finite = all_finite<T>({values.data(), 1, size()});
  }
  Index kept = 0;
  for (Index i = 0; i < size(); ++i) {
    columns[kept] = columns[i];
    values[kept] = values[i];
    kept += values[i] != 0;
  }
  columns.resize(kept);
  values.resize(kept);
  return finite;
}

template <class T>
void SparseRow<T>::read(const Samples& source, Index row, const char* name) {
  if (!convert(source, row)) refuse_row<T>(source, row, name);
}

template <class T>
void SparseRow<T>::merge_duplicates(bool flags) {
  std::vector<std::pair<std::int32_t, T>> entries(size());
  for (Index i = 0; i < size(); ++i) entries[i] = {columns[i], values[i]};
  std::sort(entries.begin(), entries.end(), [](auto a, auto b) { return a.first < b.first; });
  columns.clear();
  values.clear();
  for (const auto& [column, value] : entries) {
    if (columns.empty() || columns.back() != column) {
      columns.push_back(column);
      values.push_back(value);
    } else {
      values.back() = flags ? std::max(values.back(), value) : values.back() + value;
    }
  }
}

template class SparseRow<float>;
template class SparseRow<double>;

}  // namespace fewatoms::detail
