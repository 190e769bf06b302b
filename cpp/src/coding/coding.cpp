// The public coding interface: encode() and SparseEncoder.
#include "fewatoms/coding.hpp"

#include "coding/encoder.hpp"
#include "coding/tile_loader.hpp"
#include "input/samples.hpp"
#include "runtime/check.hpp"

namespace fewatoms {

template <class T>
SparseCodes<T> encode(const Samples& X, const Samples& D, const Coder& coder, const Known& known,
                      const Execution& execution, const PerSignal& each) {
  detail::Job job(execution);
  detail::require_dictionary(D);
  detail::require_signals(X, "X", known, D.cols);
  // Signals with missing values cannot use a Gram matrix.
  const double n_signals = known ? 0 : static_cast<double>(X.rows);
  return detail::Encoder<T>(D, coder, n_signals, job, {/*borrowed=*/true})
      .encode(X, known, job, /*report=*/true, each);
}

template <class T>
struct SparseEncoder<T>::Impl {
  Matrix<T> dictionary;
  Coder coder;
  detail::Encoder<T> encoder;
};

template <class T>
SparseEncoder<T>::SparseEncoder(const Samples& D, const Coder& coder, const Execution& execution) {
  detail::Job job(execution);
  detail::require_dictionary(D);
  impl_ = std::make_shared<const Impl>(
      Impl{detail::read_all<T>(D, "D"), coder, detail::Encoder<T>(D, coder, detail::kUnknownSignals, job)});
}

template <class T>
SparseCodes<T> SparseEncoder<T>::encode(const Samples& X, const Known& known, const Execution& execution,
                                        const PerSignal& each) const {
  detail::Job job(execution);
  return impl_->encoder.encode(X, known, job, /*report=*/true, each);
}

template <class T>
Index SparseEncoder<T>::n_atoms() const {
  return impl_->dictionary.rows;
}

template <class T>
Index SparseEncoder<T>::n_features() const {
  return impl_->dictionary.cols;
}

template <class T>
const Matrix<T>& SparseEncoder<T>::dictionary() const {
  return impl_->dictionary;
}

template <class T>
const Coder& SparseEncoder<T>::coder() const {
  return impl_->coder;
}

template <class T>
State SparseEncoder<T>::state() const {
  State state;
  state.texts["model"] = "SparseEncoder";
  state.put_matrix("dictionary", impl_->dictionary);
  state.put_part("coder", coder_state(impl_->coder));
  return state;
}

template <class T>
SparseEncoder<T> SparseEncoder<T>::from_state(const State& state) {
  detail::require(state.text("model") == "SparseEncoder", "the saved model is not a SparseEncoder");
  return SparseEncoder(state.matrix<T>("dictionary"), coder_from_state(state.part("coder")));
}

template SparseCodes<float> encode(const Samples&, const Samples&, const Coder&, const Known&,
                                   const Execution&, const PerSignal&);
template SparseCodes<double> encode(const Samples&, const Samples&, const Coder&, const Known&,
                                    const Execution&, const PerSignal&);
template class SparseEncoder<float>;
template class SparseEncoder<double>;

}  // namespace fewatoms
