#include "coding/prepared_dictionary.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "input/samples.hpp"
#include "runtime/check.hpp"
#include "runtime/lazy.hpp"
#include "runtime/machine.hpp"
#include "simd/level.hpp"

namespace fewatoms::detail {

void require_dictionary(const Samples& D) {
  constexpr Index kLimit = Index{1} << 30;
  require_rows(D, "D");
  require(D.rows <= kLimit && D.cols <= kLimit, "D has shape (", D.rows, ", ", D.cols, "), but at most ",
          kLimit, " atoms and features are supported");
}

template <class T>
PreparedDictionary<T>::PreparedDictionary(const Samples& D, bool borrowed) : given_(D) {
  require_dictionary(D);
  const Index padded_count = round_up(D.rows, kAtomPadding);
  const Index width = padded<T>(D.cols);
  const bool copied = !borrowed && std::is_same_v<T, float>;
  require_memory(
      (copied ? 3.0 : 2.0) * sizeof(T) * static_cast<double>(padded_count) * static_cast<double>(width),
      "preparing D");
  const MatrixView<T> unit = padded_rows(unit_, padded_count, D.cols, width);
  std::fill(unit.row(D.rows), unit.row(padded_count), T{0});
  lengths_.assign_zeros(padded_count);
  inverse_lengths_.assign_zeros(padded_count);
  relative_lengths_.assign_zeros(padded_count);

  if (copied) {
    const MatrixView<T> copy(copy_.reserve(D.rows * D.cols), D.rows, D.cols);
    read_rows(D, 0, copy, "D");
    given_ = copy;
  }
  for (Index first = 0; first < D.rows; first += kAtomBlock) {
    const MatrixView<T> block = unit.middle_rows(first, std::min(kAtomBlock, D.rows - first));
    read_rows(D, first, block, "D");
    dispatch([&](auto level) { TileKernels<decltype(level), T>::normalize_atoms(block, &lengths_[first]); });
  }
  double longest = std::numeric_limits<double>::min();
  for (Index j = 0; j < D.rows; ++j) {
    if (lengths_[j] == 0) continue;
    require(std::isnormal(lengths_[j]), "the length of row ", j, " of D is outside the range of float64");
    inverse_lengths_[j] = 1 / lengths_[j];
    longest = std::max(longest, lengths_[j]);
  }
  for (Index j = 0; j < D.rows; ++j) {
    const auto relative = static_cast<T>(lengths_[j] / longest);
    relative_lengths_[j] = lengths_[j] == 0 ? 0 : std::max(relative, std::numeric_limits<T>::min());
  }
  transposed_.pack(transposed(unit));
  atoms_ = {D.rows,
            padded_count,
            D.cols,
            unit,
            &transposed_,
            {},
            {},
            inverse_lengths_.data(),
            relative_lengths_.data(),
            longest};
}

template <class T>
Gram<T> PreparedDictionary<T>::make_gram(bool int16, Job& job) const {
  Gram<T> made{atoms_, {}, {}};
  const Index count = atoms_.count;
  const MatrixView<T> gram = padded_rows(made.exact, count, count, odd_stride<T>(atoms_.padded_count));
  multiply_by_transpose<T>(atoms_.unit.middle_rows(0, count), gram, job);
  for (Index j = 0; j < count; ++j) gram(j, j) = lengths_[j] == 0 ? 0 : 1;
  made.atoms.gram = gram;
  if (!int16) return made;
  const Index width = atoms_.padded_count;
  const auto rounded = padded_rows(made.int16, count, width, odd_stride<std::int16_t>(width));
  Buffer<T> squared_lengths(count);
  job.parallel_blocks(
      count, 64, 32.0 * static_cast<double>(count * width), [&](Index first, Index rows, int) {
        for (Index j = first; j < first + rows; ++j) {
          squared_lengths[j] = dispatch([&](auto level) {
            return TileKernels<decltype(level), T>::round_to_int16(gram.row(j), width, rounded.row(j));
          });
        }
      });
  made.atoms.int16_gram = rounded;
  made.atoms.gram_row_length = std::sqrt(*std::max_element(&squared_lengths[0], &squared_lengths[count]));
  return made;
}

template <class T>
const PackedMatrix<T>& PreparedDictionary<T>::squares() const {
  return get_or_make(squares_, [&] {
    Matrix<T> squared(atoms_.padded_count, atoms_.n_features);
    for (Index j = 0; j < atoms_.count; ++j) {
      std::transform(atoms_.unit.row(j), atoms_.unit.row(j) + squared.cols, squared.row(j),
                     [](T v) { return v * v; });
    }
    return PackedMatrix<T>(transposed(squared.view()));
  });
}

template <class T>
const PreparedDictionary<double>& PreparedDictionary<T>::widened() const {
  if constexpr (std::is_same_v<T, double>) {
    return *this;
  } else {
    // Behind a pointer, because atoms_ points into the object.
    return *get_or_make(widened_, [&] { return std::make_unique<PreparedDictionary<double>>(given_, true); });
  }
}

template <class T>
const Gram<T>& PreparedDictionary<T>::own_gram(Job& job) const {
  return get_or_make(own_gram_, [&] { return make_gram(/*int16=*/false, job); });
}

template class PreparedDictionary<float>;
template class PreparedDictionary<double>;

}  // namespace fewatoms::detail
