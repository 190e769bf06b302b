// The model that gathers moments, and makes its Whitening from them when that is needed.
#include <algorithm>

#include "fewatoms/whitening.hpp"
#include "input/samples.hpp"
#include "io/fields.hpp"
#include "preprocessing/whitening_options.hpp"
#include "runtime/lazy.hpp"

namespace fewatoms {
namespace {

using detail::count_components;
using detail::is_bounded;

void list_fields(detail::Fields& field, WhiteningOptions& options) {
  field("method", options.method, {"zca", "pca"});
  field("n_components", options.n_components);
  field("regularization", options.regularization);
  field("power", options.power);
}

Index highest_rank(const Moments& moments) {
  Index varying = 0;
  for (Index j = 0; j < moments.scatter.rows; ++j) varying += moments.scatter(j, j) > 0 ? 1 : 0;
  return std::min<Index>(varying, moments.count - 1);
}

}  // namespace

State WhiteningOptions::state() const { return detail::write_fields(*this, list_fields); }

WhiteningOptions WhiteningOptions::from_state(const State& state) {
  return detail::read_fields(state, list_fields);
}

template <class T>
Whitener<T>::Whitener(const WhiteningOptions& options) : options_(options) {
  detail::validate(options);
}

template <class T>
void Whitener<T>::fit(const Samples& X, const Execution& execution) {
  detail::require_rows(X, "X");
  const Index n_components = count_components(options_, X.cols);
  // What is dropped may only have drowned in the rounding of the products, so it is measured precisely.
  const auto is_doubtful = [&](const Moments& moments, const Whitening<T>& whitening) {
    return !moments.is_precise && whitening.rank() < std::min(n_components, highest_rank(moments));
  };
  // Many rows are spared the rough pass if their first few, like patches without their mean, foretell that.
  const auto is_foretold = [&] {
    const Index few = 4 * X.cols;
    if (is_bounded(options_) || std::is_same_v<T, double> || X.rows < 64 * few) return false;
    const Moments first = Moments::of<T>(X.middle_rows(0, few), execution);
    return is_doubtful(first, Whitening<T>(first, options_, execution));
  };
  Moments moments = is_foretold() ? measure(X, execution) : Moments::of<T>(X, execution);
  Whitening<T> whitening(moments, options_, execution);
  if (is_doubtful(moments, whitening)) {
    moments = measure(X, execution);
    whitening = Whitening<T>(moments, options_, execution);
  }
  whitening_ = std::make_shared<const Whitening<T>>(std::move(whitening));
  moments_ = std::move(moments);
}

template <class T>
void Whitener<T>::partial_fit(const Samples& X, const Execution& execution) {
  detail::require_rows(X, "X");
  update(measure(X, execution));
}

template <class T>
Moments Whitener<T>::measure(const Samples& X, const Execution& execution) const {
  return is_bounded(options_) ? Moments::of<T>(X, execution) : Moments::of<double>(X, execution);
}

template <class T>
void Whitener<T>::update(const Moments& moments) {
  if (moments.count == 0) return;
  count_components(options_, moments.scatter.rows);
  moments_.add(moments);
  whitening_.reset();
}

template <class T>
Whitening<T> Whitener<T>::whitening(const Execution& execution) const {
  return detail::get_or_make(whitening_, [&] { return Whitening<T>(moments_, options_, execution); });
}

template <class T>
State Whitener<T>::state() const {
  State state;
  state.texts["model"] = "Whitener";
  state.put_part("options", options_.state());
  state.put_part("moments", moments_.state());
  if (const auto ready = std::atomic_load(&whitening_)) state.put_part("whitening", ready->state());
  return state;
}

template <class T>
Whitener<T> Whitener<T>::from_state(const State& state) {
  const auto options = WhiteningOptions::from_state(state.part("options"));
  Whitener whitener(options);
  whitener.moments_ = Moments::from_state(state.part("moments"));
  const Index n_features = whitener.moments_.scatter.rows;
  if (n_features > 0) count_components(options, n_features);
  if (state.has("whitening.mean")) {
    state.tensor("whitening.mean", element_type_of<T>(), {n_features});  // Checks the width.
    const auto whitening = Whitening<T>::from_state(state.part("whitening"));
    whitener.whitening_ = std::make_shared<const Whitening<T>>(whitening);
  }
  return whitener;
}

template class Whitener<float>;
template class Whitener<double>;

}  // namespace fewatoms
