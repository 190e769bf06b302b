#include "learning/atom_steps.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <string_view>
#include <unordered_set>

#include "linalg/product.hpp"
#include "runtime/check.hpp"
#include "runtime/shuffle.hpp"
#include "simd/level.hpp"

namespace fewatoms::detail {
namespace {

constexpr Index kBlockAtoms = 48;

template <class T>
bool project(T* atom, Index size, bool positive) {
  return dispatch([&](auto level) { return AtomKernels<decltype(level), T>::project(atom, size, positive); });
}

// The descent takes a block of atoms at a time. Their gradients come from matrix products, and only the moves
// within the block are accounted for one by one. That part is serial, so meanwhile the other threads find all
// of the next block's gradient that does not depend on it.
template <class T>
class BlockDescent {
 public:
  BlockDescent(const Matrix<T>& code_products, const Matrix<T>& data_products, Matrix<T>& dictionary)
      : code_products_(code_products),
        data_products_(data_products),
        dictionary_(dictionary),
        packed_(ceil_div(dictionary.rows, kBlockAtoms)) {
    for (Index first = 0; first < dictionary.rows; first += kBlockAtoms) pack(first);
  }

  void run(const std::vector<std::int64_t>& uses, bool positive, Job& job) {
    constexpr Index kTaskRows = 12;
    constexpr Index kTaskCols = 128;
    const Index size = dictionary_.cols;
    const Index across = ceil_div(size, kTaskCols);
    std::vector<Buffer<T>> scratch(job.threads());
    Block blocks[2];
    Block* current = &blocks[0];
    Block* next = &blocks[1];
    Index previous = kNone;
    for (choose(0, uses, *next); current->first != kNone || next->first != kNone;) {
      const Index count = next->steps.rows;
      const auto flops = 2 * static_cast<double>((count + current->steps.rows) * dictionary_.rows * size);
      job.parallel_for(1 + ceil_div(count, kTaskRows) * across, flops, [&](Index task, int worker) {
        if (task == 0) {
          if (current->first != kNone) sweep(*current, previous, positive, scratch[worker]);
          return;
        }
        const Index row = (task - 1) / across * kTaskRows;
        const Index col = (task - 1) % across * kTaskCols;
        const MatrixView<T> part = next->steps.middle_rows(row, std::min(kTaskRows, count - row))
                                       .middle_cols(col, std::min(kTaskCols, size - col));
        start_gradients(&next->atoms[row], col, current->first, part, scratch[worker]);
      });
      previous = current->first;
      std::swap(current, next);
      choose(current->first == kNone ? dictionary_.rows : current->first + kBlockAtoms, uses, *next);
    }
  }

 private:
  static constexpr Index kNone = -1;

  struct Block {
    Index first = kNone;
    std::vector<Index> atoms;  // Those that move.
    Buffer<T> storage;
    MatrixView<T> steps;  // For each, the negative gradient, then the new atom, and last the atom's move.
  };

  Index block_size(Index first) const { return std::min(kBlockAtoms, dictionary_.rows - first); }

  void pack(Index first) {
    packed_[first / kBlockAtoms].pack(dictionary_.view().middle_rows(first, block_size(first)));
  }

  // The first block from there on that has an atom to move.
  void choose(Index first, const std::vector<std::int64_t>& uses, Block& block) const {
    block.atoms.clear();
    for (; first < dictionary_.rows && block.atoms.empty(); first += kBlockAtoms) {
      for (Index atom = first; atom < first + block_size(first); ++atom) {
        const bool moves = uses[atom] > 0 && code_products_(atom, atom) > std::numeric_limits<T>::min();
        if (moves) block.atoms.push_back(atom);
      }
    }
    const auto count = static_cast<Index>(block.atoms.size());
    block.first = count > 0 ? first - kBlockAtoms : kNone;
    block.steps = {block.storage.reserve(count * dictionary_.cols), count, dictionary_.cols};
  }

  // Some columns of the atoms' code products, side by side.
  MatrixView<T> gather(const Index* atoms, Index count, Index first, Index size, Buffer<T>& scratch) const {
    const Index stride = odd_stride<T>(size);
    const MatrixView<T> weights(scratch.reserve(count * stride), count, size, stride);
    for (Index i = 0; i < count; ++i) std::copy_n(code_products_.row(atoms[i]) + first, size, weights.row(i));
    return weights;
  }

  // Leaves out the share of the block that is `moving`.
  void start_gradients(const Index* atoms, Index col, Index moving, MatrixView<T> part,
                       Buffer<T>& scratch) const {
    const MatrixView<T> weights = gather(atoms, part.rows, 0, dictionary_.rows, scratch);
    for (Index i = 0; i < part.rows; ++i) {
      std::copy_n(data_products_.row(atoms[i]) + col, part.cols, part.row(i));
    }
    for (Index first = 0; first < dictionary_.rows; first += kBlockAtoms) {
      if (first == moving) continue;
      multiply<T>(weights.middle_cols(first, block_size(first)), packed_[first / kBlockAtoms], part,
                  Update::kSubtract, col);
    }
  }

  // The gradients still lack the share of the `previous` block.
  void sweep(Block& block, Index previous, bool positive, Buffer<T>& scratch) {
    const Index size = dictionary_.cols;
    const std::vector<Index>& atoms = block.atoms;
    if (previous != kNone) {
      multiply<T>(gather(atoms.data(), block.steps.rows, previous, kBlockAtoms, scratch),
                  packed_[previous / kBlockAtoms], block.steps, Update::kSubtract);
    }
    std::int32_t earlier[kBlockAtoms];
    std::iota(earlier, earlier + kBlockAtoms, 0);
    T couplings[kBlockAtoms];
    for (Index i = 0; i < block.steps.rows; ++i) {
      T* step = block.steps.row(i);
      T* atom = dictionary_.row(atoms[i]);
      const T* weights = code_products_.row(atoms[i]);
      for (Index k = 0; k < i; ++k) couplings[k] = weights[atoms[k]];
      const T rate = 1 / weights[atoms[i]];
      combine<T>(rate, step, -rate, {earlier, couplings, i}, block.steps, step);
      for (Index j = 0; j < size; ++j) step[j] += atom[j];
      if (!project(step, size, positive)) std::copy_n(atom, size, step);
      for (Index j = 0; j < size; ++j) {
        const T moved = step[j];
        step[j] = moved - atom[j];
        atom[j] = moved;
      }
    }
    pack(block.first);
  }

  const Matrix<T>& code_products_;
  const Matrix<T>& data_products_;
  Matrix<T>& dictionary_;
  std::vector<PackedMatrix<T>> packed_;
};

// One power iteration for an atom and its coefficients, on the batch's residuals. Returns false if the atom
// has nowhere to go.
template <class T>
bool refit_on_residuals(CodedBatch<T>& batch, Index index, T rate, bool positive, Shrinkage shrinkage,
                        const Matrix<T>& dictionary, T* moved) {
  constexpr Index kRun = 64;  // Rows that stay in cache while their columns are summed in several passes.
  const MatrixView<T> residuals = batch.residuals();
  const SparseView<const T> uses = batch.weighted_uses(index);
  std::copy_n(dictionary.row(index), dictionary.cols, moved);
  for (Index i = 0; i < uses.size; i += kRun) {
    combine<T>(1, moved, rate, {uses.indices + i, uses.values + i, std::min(kRun, uses.size - i)}, residuals,
               moved);
  }
  std::vector<T> scratch;
  batch.add_missing_pull(index, rate, moved, scratch);
  if (!project(moved, dictionary.cols, positive)) return false;
  dispatch([&](auto level) {
    AtomKernels<decltype(level), T>::refit(dictionary.row(index), moved, batch.uses(index), shrinkage,
                                           residuals);
  });
  for (Index i = 0; batch.masks().rows > 0 && i < uses.size; ++i) {
    T* residual = residuals.row(uses.indices[i]);
    std::transform(residual, residual + residuals.cols, batch.masks().row(uses.indices[i]), residual,
                   std::multiplies<>());
  }
  return true;
}

// The same for sparse rows, whose residuals would be dense: all that it needs of them are inner products.
template <class T>
bool refit_on_nonzeros(CodedBatch<T>& batch, Index index, T rate, bool positive, Shrinkage shrinkage,
                       const Matrix<T>& dictionary, T* moved) {
  std::vector<T> products(dictionary.rows);
  std::fill_n(moved, dictionary.cols, T{0});
  batch.add_products(index, 0, products.data(), moved);
  products[index] -= 1 / rate;
  std::vector<std::int32_t> partners;
  std::vector<T> shared;
  for (Index other = 0; other < dictionary.rows; ++other) {
    if (products[other] == 0) continue;
    partners.push_back(static_cast<std::int32_t>(other));
    shared.push_back(products[other]);
  }
  combine<T>(rate, moved, -rate, {partners.data(), shared.data(), static_cast<Index>(shared.size())},
             dictionary.view(), moved);
  if (!project(moved, dictionary.cols, positive)) return false;
  std::vector<T> cosines(dictionary.rows);
  for (const Index other : partners)
    cosines[other] = other == index ? 0 : dot_product(dictionary.row(other), moved, dictionary.cols);
  const SparseView<const T> uses = batch.uses(index);
  for (Index i = 0; i < uses.size; ++i) {
    const SparseRow<T>& row = batch.nonzeros(uses.indices[i]);
    const SparseView<const T> code = batch.code_of(uses.indices[i]);
    T correlation = 0;
    for (Index k = 0; k < row.size(); ++k) correlation += row.values[k] * moved[row.columns[k]];
    for (Index k = 0; k < code.size; ++k) correlation -= code.values[k] * cosines[code.indices[k]];
    batch.set_coefficient(uses.indices[i], index, shrunk(correlation, shrinkage));
  }
  return true;
}

}  // namespace

template <class T>
bool make_atom(T* values, Index size, const LearnerOptions& options) {
  if (options.positive_atoms && !method_of(options.coder)->positive() &&
      std::accumulate(values, values + size, 0.0) < 0) {
    std::transform(values, values + size, values, std::negate<>());
  }
  return project(values, size, options.positive_atoms);
}

template <class T>
Index draw_atoms(const KeptRows& X, const LearnerOptions& options, Random& random, Matrix<T>& dictionary,
                 Job& job) {
  const Shuffle order(X.size(), random);
  Index drawn = 0;
  std::unordered_set<std::string_view> distinct;
  for (Index i = 0; i < X.size() && drawn < dictionary.rows; ++i) {
    T* atom = dictionary.row(drawn);
    read_filled(X.source(), X[order[i]], dictionary.view().middle_rows(drawn, 1));
    if (make_atom(atom, dictionary.cols, options) &&
        distinct.emplace(reinterpret_cast<const char*>(atom), dictionary.cols * sizeof(T)).second) {
      ++drawn;
    }
    job.checkpoint();
  }
  for (Index atom = drawn; atom < dictionary.rows;) {
    std::generate_n(dictionary.row(atom), dictionary.cols, [&] { return static_cast<T>(random.normal()); });
    if (make_atom(dictionary.row(atom), dictionary.cols, options)) ++atom;
    job.checkpoint();
  }
  return drawn;
}

template <class T>
void descend_atoms(const Matrix<T>& code_products, const Matrix<T>& data_products,
                   const std::vector<std::int64_t>& uses, bool positive, Matrix<T>& dictionary, Job& job) {
  BlockDescent<T>(code_products, data_products, dictionary).run(uses, positive, job);
}

template <class T>
void refit_atoms(CodedBatch<T>& batch, const LearnerOptions& options, std::vector<double>& energies,
                 Matrix<T>& dictionary, Job& job) {
  const Shrinkage shrinkage = method_of(options.coder)->shrinkage();
  const auto refit = batch.is_sparse() ? refit_on_nonzeros<T> : refit_on_residuals<T>;
  std::vector<T> moved(dictionary.cols);
  for (Index index = 0; index < dictionary.rows; ++index) {
    const SparseView<const T> uses = batch.uses(index);
    const T* weighted = batch.weighted_uses(index).values;
    for (Index i = 0; i < uses.size; ++i) energies[index] += double{weighted[i]} * uses.values[i];
    if (uses.size == 0 || energies[index] < std::numeric_limits<T>::min()) continue;
    job.checkpoint();
    require(energies[index] < std::numeric_limits<T>::max() / 16, kTooLargeToSquare);
    const auto rate = static_cast<T>(1 / energies[index]);
    if (refit(batch, index, rate, options.positive_atoms, shrinkage, dictionary, moved.data())) {
      std::copy(moved.begin(), moved.end(), dictionary.row(index));
    }
  }
}

template <class T>
std::vector<std::uint8_t> find_wasted_atoms(const Matrix<T>& dictionary,
                                            const std::vector<std::int64_t>& uses, const Coder& coder,
                                            Job& job) {
  constexpr double kDeadShare = 0.02;  // Of the mean use.
  // Clusters may lie close together, and of two equal ones the second is never used anyway.
  const bool may_be_close = is_clustering(coder, dictionary.cols);
  const Index n_atoms = dictionary.rows;
  const double mean = std::accumulate(uses.begin(), uses.end(), 0.0) / static_cast<double>(n_atoms);
  // Noise keeps the two halves of a split atom some degrees apart. They show by sharing the work of one.
  const auto are_duplicates = [&](double cosine, Index i, Index j) {
    return cosine > 0.99 || (cosine > 0.95 && static_cast<double>(uses[i] + uses[j]) < 1.5 * mean);
  };
  // Opposite atoms differ if codes cannot be negative.
  const bool signs_matter = method_of(coder)->positive();
  const PackedMatrix<T> packed(transposed(dictionary.view()));
  std::vector<std::uint8_t> wasted(n_atoms);
  const double flops = 2 * static_cast<double>(n_atoms * n_atoms) * static_cast<double>(dictionary.cols);
  job.parallel_blocks(n_atoms, kBlockAtoms, flops, [&](Index first, Index count, int) {
    Matrix<T> cosines(count, n_atoms);
    multiply<T>(dictionary.view().middle_rows(first, count), packed, cosines.view());
    for (Index i = first; i < first + count; ++i) {
      bool useless = static_cast<double>(uses[i]) <= kDeadShare * mean;
      for (Index j = 0; j < n_atoms && !useless && !may_be_close; ++j) {
        const T cosine = cosines(i - first, j);
        useless = are_duplicates(signs_matter ? cosine : std::abs(cosine), i, j) &&
                  (uses[j] > uses[i] || (uses[j] == uses[i] && j < i));
      }
      wasted[i] = useless;
    }
  });
  return wasted;
}

#define FEWATOMS_INSTANTIATE(T)                                                                             \
  template bool make_atom(std::add_pointer_t<T>, Index, const LearnerOptions&);                             \
  template Index draw_atoms(const KeptRows&, const LearnerOptions&, Random&, Matrix<T>&, Job&);             \
  template void descend_atoms(const Matrix<T>&, const Matrix<T>&, const std::vector<std::int64_t>&, bool,   \
                              Matrix<T>&, Job&);                                                            \
  template void refit_atoms(CodedBatch<T>&, const LearnerOptions&, std::vector<double>&, Matrix<T>&, Job&); \
  template std::vector<std::uint8_t> find_wasted_atoms(const Matrix<T>&, const std::vector<std::int64_t>&,  \
                                                       const Coder&, Job&);
FEWATOMS_INSTANTIATE(float)
FEWATOMS_INSTANTIATE(double)
#undef FEWATOMS_INSTANTIATE

}  // namespace fewatoms::detail
