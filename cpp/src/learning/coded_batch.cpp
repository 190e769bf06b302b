#include "learning/coded_batch.hpp"

#include <cmath>
#include <limits>
#include <numeric>

#include "input/samples.hpp"
#include "runtime/check.hpp"
#include "runtime/machine.hpp"

namespace fewatoms::detail {
namespace {

// Entries that have faded to nothing beside `scale` are cleared before they turn denormal, which is slow.
template <class T>
void fade(T keep, T scale, T* values, Index size) {
  const T faded = scale * T(1e-18);
  for (Index j = 0; j < size; ++j) {
    const T kept = keep * values[j];
    values[j] = std::abs(kept) < faded ? 0 : kept;
  }
}

template <class T>
void add_nonzeros(T factor, const SparseRow<T>& row, T* target) {
  for (Index k = 0; k < row.size(); ++k) target[row.columns[k]] += factor * row.values[k];
}

}  // namespace

bool is_clustering(const Coder& coder, Index n_features) {
  return method_of(coder)->max_nonzero(std::numeric_limits<Index>::max(), n_features) == 1;
}

bool stays_sparse(const TrainingRows& rows, Index n_atoms) {
  return rows.X.is_sparse() && !rows.known && span_pays(n_atoms, rows.X.cols);
}

Index bounded_rows(const TrainingRows& rows, Index n_atoms) {
  constexpr Index kMostValues = Index{1} << 24U;
  return std::clamp<Index>(kMostValues / (stays_sparse(rows, n_atoms) ? n_atoms : rows.X.cols), 96, 4096);
}

template <class T>
void CodedBatch<T>::prepare(const TrainingRows& rows, double n_rows, const Matrix<T>& dictionary,
                            const Coder& coder, Job& job) {
  dictionary_ = &dictionary;
  encoder_.reset();
  sparse_ = stays_sparse(rows, dictionary.rows);
  if (sparse_) {
    span_.set(dictionary.view(), job);
    span_atoms_ = read_all<T>(span_.atoms(), "D");
  }
  encoder_ = std::make_unique<Encoder<T>>(
      atoms(), sparse_ ? coder_for_span(coder, dictionary.rows, dictionary.cols) : coder, n_rows, job,
      Preparation{true});
}

template <class T>
void CodedBatch<T>::prepare(const Matrix<T>& dictionary, const Encoder<T>& encoder) {
  dictionary_ = &dictionary;
  sparse_ = false;
  encoder_ = std::make_unique<Encoder<T>>(encoder);
}

template <class T>
void CodedBatch<T>::code(const KeptRows& X, const Places& places, Job& job) {
  const Index count = places.count;
  const bool masked = X.source().known.has_value();
  const Index width = atoms().cols;
  const Index stride = padded<T>(width);
  const Index n_arrays = masked ? 3 : 2;
  const double values = static_cast<double>(count) * static_cast<double>(stride);
  if (count > size())
    require_memory(static_cast<double>(n_arrays) * values * sizeof(T), "a batch of batch_size rows");
  rows_ = {storage_.reserve(n_arrays * count * stride), count, width, stride};
  residuals_ = {rows_.row(count), count, width, stride};
  masks_ = {rows_.row(2 * count), masked ? count : 0, width, stride};
  if (sparse_) nonzeros_.resize(count);
  weights_.resize(X.is_weighted() ? count : 0);
  workers_.resize(job.threads());
  codes_.resize(count);
  // Tiles are of equal size, since a batch has so few that a short one would leave a thread idle.
  const Index tile_rows = ceil_div(count, ceil_div(count, kMostTileRows));
  tiles_.resize(ceil_div(count, tile_rows));
  job.parallel_blocks(count, tile_rows, 8 * values * static_cast<double>(atoms().rows),
                      [&](Index start, Index n_rows, int worker) {
                        read(X, places, start, n_rows, workers_[worker]);
                        CodedTile& tile = tiles_[start / tile_rows];
                        tile.codes.clear();
                        encoder_->append_codes(rows_.middle_rows(start, n_rows), workers_[worker].workspace,
                                               tile.codes, job,
                                               masked ? Known(masks_.middle_rows(start, n_rows)) : Known());
                        measure(start, tile);
                        job.advance(n_rows);
                      });
  objective_ = 0;
  for (const CodedTile& tile : tiles_) objective_ += tile.objective;
  weight_ =
      weights_.empty() ? static_cast<double>(count) : std::accumulate(weights_.begin(), weights_.end(), 0.0);
  index_by_atom();
  if (masked) measure_shares();
}

template <class T>
void CodedBatch<T>::read(const KeptRows& X, const Places& batch, Index first, Index count, Worker& worker) {
  const TrainingRows& source = X.source();
  const MatrixView<T> target = rows_.middle_rows(first, count);
  Index places[kMostTileRows] = {};
  std::iota(places, places + count, batch.first + first);
  if (batch.order != nullptr) batch.order->fill(batch.first + first, count, places);
  Index rows[kMostTileRows] = {};
  bool consecutive = true;
  for (Index i = 0; i < count; ++i) {
    rows[i] = X[places[i]];
    consecutive &= rows[i] == rows[0] + i;
    if (X.is_weighted()) weights_[first + i] = static_cast<T>(X.weight(places[i]));
  }
  if (sparse_) {
    for (Index i = 0; i < count; ++i) nonzeros_[first + i].read(source.X, rows[i], "X");
    const MatrixView<double> coordinates(worker.coordinates.reserve(count * target.cols), count, target.cols);
    span_.project(&nonzeros_[first], coordinates, worker.scratch);
    require(convert_rows(coordinates, target), kTooLargeToSquare);
  } else if (source.known) {
    for (Index i = 0; i < count; ++i) {
      read_observed(source.X, *source.known, rows[i], target.row(i), masks_.row(first + i));
    }
  } else if (consecutive) {
    read_rows(source.X, rows[0], target, "X");
  } else {
    gather_rows(source.X, rows, target, "X");
  }
}

template <class T>
void CodedBatch<T>::set_coefficient(Index row, Index atom, T value) {
  const SparseView<T>& code = codes_[row];
  code.values[std::lower_bound(code.indices, code.indices + code.size, atom) - code.indices] = value;
}

template <class T>
void CodedBatch<T>::measure(Index first, CodedTile& tile) {
  const Method& method = encoder_->method();
  double objective = 0;
  SparseCodes<T>& codes = tile.codes;
  for (Index i = first; i < first + codes.rows(); ++i) {
    const Index start = codes.starts[i - first];
    codes_[i] = {codes.atoms.data() + start, codes.values.data() + start,
                 codes.starts[i - first + 1] - start};
    const SparseView<const T> code = code_of(i);
    T* row = rows_.row(i);
    T* residual = residuals_.row(i);
    combine<T>(1, row, -1, code, atoms().view(), residual);
    if (masks_.rows > 0) {
      const T* mask = masks_.row(i);
      for (Index j = 0; j < rows_.cols; ++j) {
        row[j] -= (1 - mask[j]) * residual[j];
        residual[j] *= mask[j];
      }
    }
    double own = dot_product<T>(residual, residual, rows_.cols) / 2.0;
    for (Index k = 0; k < code.size; ++k) own += method.penalty(code.values[k], 1, {});
    objective += weight_of(i) * own;
  }
  require(std::isfinite(objective), kTooLargeToSquare);
  tile.objective = objective;
}

template <class T>
double CodedBatch<T>::energy() const {
  double sum = 0;
  std::vector<T> known(masks_.cols);
  for (Index i = 0; i < size(); ++i) {
    const T* row = rows_.row(i);
    if (masks_.rows > 0)
      std::transform(row, row + rows_.cols, masks_.row(i), known.begin(), std::multiplies<>());
    sum += double{weight_of(i)} * dot_product<T>(row, masks_.rows > 0 ? known.data() : row, rows_.cols);
  }
  return sum / 2;
}

template <class T>
void CodedBatch<T>::index_by_atom() {
  // Counted two places on, so that filling moves each start into its place.
  atom_starts_.assign(atoms().rows + 2, 0);
  for (const CodedTile& tile : tiles_) {
    for (const std::int32_t atom : tile.codes.atoms) ++atom_starts_[atom + 2];
  }
  std::partial_sum(atom_starts_.begin(), atom_starts_.end(), atom_starts_.begin());
  users_.resize(atom_starts_.back());
  coefficients_.resize(atom_starts_.back());
  for (Index row = 0; row < size(); ++row) {
    const SparseView<const T> code = code_of(row);
    for (Index k = 0; k < code.size; ++k) {
      const Index place = atom_starts_[code.indices[k] + 1]++;
      users_[place] = static_cast<std::int32_t>(row);
      coefficients_[place] = code.values[k];
    }
  }
  weighted_.resize(weights_.empty() ? 0 : users_.size());
  for (std::size_t i = 0; i < weighted_.size(); ++i) weighted_[i] = weights_[users_[i]] * coefficients_[i];
}

template <class T>
void CodedBatch<T>::measure_shares() {
  known_shares_.assign(masks_.cols, 0);
  for (Index i = 0; i < size(); ++i) {
    std::transform(masks_.row(i), masks_.row(i) + masks_.cols, known_shares_.begin(), known_shares_.begin(),
                   std::plus<>());
  }
  for (T& share : known_shares_) share /= static_cast<T>(size());
}

template <class T>
void CodedBatch<T>::add_uses(std::vector<std::int64_t>& counts) const {
  for (Index atom = 0; atom < static_cast<Index>(counts.size()); ++atom) counts[atom] += uses(atom).size;
}

template <class T>
void CodedBatch<T>::add_products(const std::vector<T>& keep, Matrix<T>& code_products,
                                 Matrix<T>& data_products, Job& job) const {
  const Index n_atoms = code_products.rows;
  const double flops = 16 * static_cast<double>(n_nonzeros() * rows_.cols) +
                       4 * static_cast<double>(n_atoms * (n_atoms + data_products.cols));
  job.parallel_blocks(n_atoms, std::clamp<Index>(n_atoms / 8, 1, 32), flops,
                      [&](Index first, Index count, int) {
                        std::vector<T> scratch;
                        for (Index atom = first; atom < first + count; ++atom) {
                          add_products(atom, keep[atom], code_products.row(atom), data_products.row(atom));
                          add_missing_pull(atom, 1, data_products.row(atom), scratch);
                        }
                      });
}

template <class T>
void CodedBatch<T>::add_products(Index atom, T keep, T* code_products, T* data_products) const {
  const SparseView<const T> users = weighted_uses(atom);
  if (users.size == 0 && keep == 1) return;
  const T energy = code_products[atom];
  fade(keep, energy, code_products, atoms().rows);
  for (Index i = 0; i < users.size; ++i) {
    const SparseView<const T> code = code_of(users.indices[i]);
    const T value = users.values[i];
    for (Index k = 0; k < code.size; ++k) code_products[code.indices[k]] += value * code.values[k];
  }
  require(code_products[atom] < std::numeric_limits<T>::max() / 16, kTooLargeToSquare);
  if (!sparse_) {
    combine<T>(keep, data_products, 1, users, rows_, data_products);
    return;
  }
  fade(keep, energy, data_products, dictionary_->cols);
  for (Index i = 0; i < users.size; ++i)
    add_nonzeros(users.values[i], nonzeros_[users.indices[i]], data_products);
}

// Each feature's pull is stretched by the atom's energy over that of the rows that know the feature. One
// average row joins both, or a feature that only a faint row knows would take a huge step.
template <class T>
void CodedBatch<T>::add_missing_pull(Index atom, T factor, T* target, std::vector<T>& scratch) const {
  const SparseView<const T> users = weighted_uses(atom);
  if (masks_.rows == 0 || users.size == 0) return;
  const Index size = masks_.cols;
  scratch.assign(2 * size + users.size, 0);
  T* pull = scratch.data();
  T* known_energy = pull + size;
  T* energies = known_energy + size;
  std::transform(users.values, users.values + users.size, uses(atom).values, energies, std::multiplies<>());
  const T energy = std::accumulate(energies, energies + users.size, T{0});
  const T average = energy / static_cast<T>(users.size);
  combine<T>(0, pull, factor, users, residuals_, pull);
  combine<T>(average, known_shares_.data(), 1, {users.indices, energies, users.size}, masks_, known_energy);
  for (Index j = 0; j < size; ++j) {
    const T known = std::max(known_energy[j], std::numeric_limits<T>::min());
    if (pull[j] != 0) target[j] += pull[j] * std::max(T{0}, (energy + average) / known - 1);
  }
}

template <class T>
Matrix<T> CodedBatch<T>::candidates(Index count, const Coder& coder) const {
  std::vector<std::pair<T, Index>> ranking;
  for (Index i = 0; count > 0 && i < size(); ++i) {
    const T error = dot_product<T>(residuals_.row(i), residuals_.row(i), rows_.cols);
    if (error > T(1e-8) * dot_product<T>(rows_.row(i), rows_.row(i), rows_.cols)) {
      ranking.emplace_back(-weight_of(i) * error, i);
    }
  }
  Matrix<T> worst(std::min(count, static_cast<Index>(ranking.size())), dictionary_->cols);
  std::partial_sort(ranking.begin(), ranking.begin() + worst.rows, ranking.end());
  // A residual is what the dictionary lacks, but it is of use only beside other atoms.
  const bool whole = worst.rows > 0 && is_clustering(coder, worst.cols);
  for (Index i = 0; i < worst.rows; ++i) {
    const Index row = ranking[i].second;
    T* values = worst.row(i);
    if (sparse_) {
      add_nonzeros(T{1}, nonzeros_[row], values);
      if (!whole) combine<T>(1, values, -1, code_of(row), dictionary_->view(), values);
    } else {
      std::copy_n((whole ? rows_ : residuals_).row(row), worst.cols, values);
    }
    const T square = dot_product<T>(values, values, worst.cols);
    const T scale = square > 0 ? std::sqrt(-ranking[i].first / square) : 0;
    std::transform(values, values + worst.cols, values, [&](T value) { return scale * value; });
  }
  return worst;
}

template class CodedBatch<float>;
template class CodedBatch<double>;

}  // namespace fewatoms::detail
