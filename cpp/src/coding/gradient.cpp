#include "fewatoms/gradient.hpp"

#include <algorithm>

#include "coding/code_gradient.hpp"
#include "coding/method.hpp"
#include "input/samples.hpp"
#include "runtime/check.hpp"

namespace fewatoms {
namespace detail {
namespace {

template <class T>
void require_codes(const SparseCodes<T>& codes, Index n_signals, Index n_atoms, Index n_derivatives) {
  require(codes.rows() == n_signals && codes.n_atoms == n_atoms, "codes must have shape (", n_signals, ", ",
          n_atoms, "), got (", codes.rows(), ", ", codes.n_atoms, ")");
  const Index size = codes.values.size();
  require(codes.starts[0] == 0 && codes.starts[n_signals] == size && codes.atoms.size() == size &&
              std::is_sorted(codes.starts.begin(), codes.starts.end()) &&
              std::all_of(codes.atoms.begin(), codes.atoms.end(),
                          [&](Index atom) { return atom >= 0 && atom < n_atoms; }),
          "codes are not valid compressed rows");
  require(n_derivatives == size, "gradient has ", n_derivatives, " values, but the codes have ", size);
}

// A block of signals takes two steps: threads share the signals to find their adjoints, and then the atoms to
// add those up. So each atom's sum runs in the order of the signals, and no thread needs a sum of its own.
template <class T>
class BatchDerivative {
 public:
  BatchDerivative(const Samples& X, MatrixView<const T> atoms, const SparseCodes<T>& codes,
                  const double* gradient, double l2, const Known& known, Job& job, CodeGradients<T>& result)
      : X_(X),
        atoms_(atoms),
        codes_(codes),
        gradient_(gradient),
        l2_(l2),
        known_(known),
        job_(job),
        result_(result),
        workers_(job.threads()) {}

  void run() {
    constexpr Index kValuesInBlock = 1 << 16;
    const Index block = std::max(kValuesInBlock / X_.cols, 2 * kSignalsInTask * job_.threads());
    vectors_.reserve(2 * std::min(block, X_.rows) * X_.cols);
    for (first_ = 0; first_ < X_.rows; first_ += block) {
      const Index count = std::min(block, X_.rows - first_);
      const auto n_nonzero = static_cast<double>(codes_.starts[first_ + count] - codes_.starts[first_]);
      const double flops = 8 * n_nonzero * static_cast<double>(X_.cols);
      job_.parallel_blocks(count, kSignalsInTask, flops * (2 + n_nonzero / static_cast<double>(4 * count)),
                           [&](Index first, Index size, int worker) {
                             find_adjoints(first_ + first, size, workers_[worker]);
                           });
      if (result_.atoms.rows > 0) {
        job_.parallel_blocks(atoms_.rows, ceil_div(atoms_.rows, job_.threads()), flops,
                             [&](Index first, Index size, int) { add_to_atoms(first, size, count); });
      }
      job_.advance(count);
    }
    for (Index p = 0; p < codes_.values.size(); ++p) result_.penalties[p] *= codes_.values[p] > 0 ? -1 : 1;
  }

 private:
  static constexpr Index kSignalsInTask = 16;

  struct Worker {
    Buffer<double> signals, known, values, scratch;
    Buffer<std::int32_t> places;
  };

  // The solutions wait in the place of the penalties' derivatives, which differ from them in sign alone.
  Adjoint<double> adjoint_of(Index row) {
    double* vectors = vectors_.data() + 2 * (row - first_) * X_.cols;
    return {result_.penalties.data() + codes_.starts[row], vectors, vectors + X_.cols};
  }

  void find_adjoints(Index first, Index count, Worker& worker) {
    const MatrixView<const double> signals = unchecked_rows(X_.middle_rows(first, count), worker.signals);
    MatrixView<const double> known;
    if (known_) known = unchecked_rows(known_->middle_rows(first, count), worker.known);
    for (Index i = 0; i < count; ++i) {
      const Index start = codes_.starts[first + i];
      const Index size = codes_.starts[first + i + 1] - start;
      std::copy_n(codes_.values.data() + start, size, worker.values.reserve(size));
      const CodedSignal<double> coded{signals.row(i), codes_.atoms.data() + start, worker.values.data(),
                                      gradient_ + start, size};
      const Adjoint<double> adjoint = adjoint_of(first + i);
      const bool found = dispatch([&](auto level) {
        return CodeGradientKernels<decltype(level), T>::find_adjoint(
            atoms_, l2_, coded, known_ ? known.row(i) : nullptr, adjoint, worker.scratch, worker.places);
      });
      require(found, "the gradient needs atoms with lengths between 1e-140 and 1e140: rescale D");
      std::transform(adjoint.signal_gradient, adjoint.signal_gradient + X_.cols,
                     result_.signals.row(first + i), [](double value) { return static_cast<T>(value); });
      job_.checkpoint();
    }
  }

  void add_to_atoms(Index first_atom, Index n_atoms, Index n_signals) {
    dispatch([&](auto level) {
      for (Index row = first_; row < first_ + n_signals; ++row) {
        const Adjoint<double> adjoint = adjoint_of(row);
        for (Index p = codes_.starts[row]; p < codes_.starts[row + 1]; ++p) {
          const Index atom = codes_.atoms[p];
          if (atom < first_atom || atom >= first_atom + n_atoms) continue;
          CodeGradientKernels<decltype(level), T>::add_to_atom(
              adjoint, p - codes_.starts[row], codes_.values[p], X_.cols, result_.atoms.row(atom));
        }
      }
    });
  }

  const Samples& X_;
  MatrixView<const T> atoms_;
  const SparseCodes<T>& codes_;
  const double* gradient_;
  double l2_;
  const Known& known_;
  Job& job_;
  CodeGradients<T>& result_;
  std::vector<Worker> workers_;
  Buffer<double> vectors_;
  Index first_ = 0;
};

}  // namespace
}  // namespace detail

template <class T>
CodeGradients<T> differentiate(const Samples& X, const Samples& D, const SparseCodes<T>& codes,
                               const std::vector<double>& gradient, const GradientOptions& options,
                               const Known& known, const Execution& execution) {
  detail::require_rows(D, "D");
  detail::require_width(X, D.cols, "X");
  if (known) {
    detail::require_width(*known, D.cols, "known");
    detail::require(known->rows == X.rows, "known has ", known->rows, " rows, but X has ", X.rows);
  }
  detail::require_amount(options.l2, "l2");
  detail::require_codes(codes, X.rows, D.rows, static_cast<Index>(gradient.size()));

  detail::Job job(execution);
  job.begin("differentiating", X.rows);
  CodeGradients<T> result{
      {X.rows, X.cols}, {options.by_atoms ? D.rows : 0, D.cols}, std::vector<double>(gradient.size())};
  detail::Buffer<T> converted;
  detail::BatchDerivative<T>(X, detail::unchecked_rows(D, converted), codes, gradient.data(), options.l2,
                             known, job, result)
      .run();
  return result;
}

template CodeGradients<float> differentiate(const Samples&, const Samples&, const SparseCodes<float>&,
                                            const std::vector<double>&, const GradientOptions&, const Known&,
                                            const Execution&);
template CodeGradients<double> differentiate(const Samples&, const Samples&, const SparseCodes<double>&,
                                             const std::vector<double>&, const GradientOptions&, const Known&,
                                             const Execution&);

}  // namespace fewatoms
