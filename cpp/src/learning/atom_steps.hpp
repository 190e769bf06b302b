// The two ways of moving atoms, and the choice of new ones. Atoms always have unit length.
#pragma once

#include <vector>

#include "learning/blank_rows.hpp"
#include "learning/coded_batch.hpp"
#include "runtime/random.hpp"

namespace fewatoms::detail {

/// Turns `values` into an atom. Returns false, and spoils them, if they have no direction.
template <class T>
bool make_atom(T* values, Index size, const LearnerOptions& options);

/// Fills the dictionary with distinct nonzero rows of X, then with noise. Returns how many came from X.
template <class T>
Index draw_atoms(const KeptRows& X, const LearnerOptions& options, Random& random, Matrix<T>& dictionary,
                 Job& job);

/// One sweep of block coordinate descent on ½ tr(DᵀAD) − tr(DᵀB), over the atoms with any `uses`.
template <class T>
void descend_atoms(const Matrix<T>& code_products, const Matrix<T>& data_products,
                   const std::vector<std::int64_t>& uses, bool positive, Matrix<T>& dictionary, Job& job);

/// One K-SVD sweep. `energies`, the squared coefficients of earlier rows, hold each atom back, and gain
/// those of this batch.
template <class T>
void refit_atoms(CodedBatch<T>& batch, const LearnerOptions& options, std::vector<double>& energies,
                 Matrix<T>& dictionary, Job& job);

/// Atoms that are hardly used, and the less used of any two that are nearly parallel.
template <class T>
std::vector<std::uint8_t> find_wasted_atoms(const Matrix<T>& dictionary,
                                            const std::vector<std::int64_t>& uses, const Coder& coder,
                                            Job& job);

}  // namespace fewatoms::detail
