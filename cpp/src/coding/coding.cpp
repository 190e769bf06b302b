// The public coding interface: the coders' options, encode() and SparseEncoder.
#include "fewatoms/coding.hpp"

#include <cmath>
#include <limits>

#include "coding/encoder.hpp"
#include "coding/tile_loader.hpp"
#include "input/samples.hpp"
#include "io/optional_state.hpp"
#include "runtime/check.hpp"

namespace fewatoms {
namespace {

using detail::require;

void require_amount(double value, const char* name) {
  require(std::isfinite(value) && value >= 0, name, " must be finite and not negative, got ", value);
}

}  // namespace

void validate(const Coder& coder) {
  if (const auto* lasso = std::get_if<LassoOptions>(&coder)) {
    require_amount(lasso->alpha, "alpha");
    require_amount(lasso->l2, "l2");
    return;
  }
  const auto& omp = std::get<OmpOptions>(coder);
  if (omp.n_nonzero) require(*omp.n_nonzero >= 1, "n_nonzero must be at least 1, got ", *omp.n_nonzero);
  if (omp.max_squared_error) require_amount(*omp.max_squared_error, "max_squared_error");
}

State coder_state(const Coder& coder) {
  State state;
  if (const auto* lasso = std::get_if<LassoOptions>(&coder)) {
    state.texts["method"] = "lasso";
    state.put_scalar("alpha", lasso->alpha);
    state.put_scalar("l2", lasso->l2);
    state.put_scalar("positive", lasso->positive);
    return state;
  }
  const auto& omp = std::get<OmpOptions>(coder);
  state.texts["method"] = "omp";
  state.texts["select"] = omp.select == Selection::kResidual ? "residual" : "correlation";
  detail::put_optional<std::int64_t>(state, "n_nonzero", omp.n_nonzero);
  detail::put_optional<double>(state, "max_squared_error", omp.max_squared_error);
  state.put_scalar("positive", omp.positive);
  return state;
}

Coder coder_from_state(const State& state) {
  Coder coder;
  if (state.text("method") == "lasso") {
    coder = LassoOptions{state.scalar<double>("alpha"), state.scalar<double>("l2"),
                         state.scalar<bool>("positive")};
  } else {
    require(state.text("method") == "omp", "the saved model's coder is unknown");
    const std::string& select = state.text("select");
    require(select == "residual" || select == "correlation", "the saved model's 'select' is unknown");
    OmpOptions omp;
    omp.n_nonzero = detail::optional_of<std::int64_t>(state, "n_nonzero");
    omp.max_squared_error = detail::optional_of<double>(state, "max_squared_error");
    omp.positive = state.scalar<bool>("positive");
    omp.select = select == "residual" ? Selection::kResidual : Selection::kCorrelation;
    coder = omp;
  }
  validate(coder);
  return coder;
}

template <class T>
SparseCodes<T> encode(const Samples& X, const Samples& D, const Coder& coder, const Known& known,
                      const Execution& execution) {
  detail::Job job(execution);
  detail::require_dictionary(D);
  detail::require_signals(X, "X", known, D.cols);
  // Signals with missing values cannot use a Gram matrix.
  const double n_signals = known ? 0 : static_cast<double>(X.rows);
  return detail::Encoder<T>(D, coder, n_signals, job, /*borrowed=*/true)
      .encode(X, known, job, /*report=*/true);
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
SparseCodes<T> SparseEncoder<T>::encode(const Samples& X, const Known& known,
                                        const Execution& execution) const {
  detail::Job job(execution);
  return impl_->encoder.encode(X, known, job, /*report=*/true);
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
  require(state.text("model") == "SparseEncoder", "the saved model is not a SparseEncoder");
  return SparseEncoder(state.matrix<T>("dictionary"), coder_from_state(state.part("coder")));
}

template SparseCodes<float> encode(const Samples&, const Samples&, const Coder&, const Known&,
                                   const Execution&);
template SparseCodes<double> encode(const Samples&, const Samples&, const Coder&, const Known&,
                                    const Execution&);
template class SparseEncoder<float>;
template class SparseEncoder<double>;

}  // namespace fewatoms
