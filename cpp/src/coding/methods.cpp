// The list of coders, and what follows from it.
#include <array>
#include <cmath>

#include "coding/lasso/lasso.hpp"
#include "coding/nnls/nnls.hpp"
#include "coding/omp/omp.hpp"
#include "runtime/check.hpp"

namespace fewatoms {
namespace detail {
namespace {

template <class... Methods>
struct MethodList {
  static_assert(std::is_same_v<Coder, std::variant<typename Methods::Options...>>,
                "each of Coder's alternatives needs its Method, in the same order");

  static const char* name(const Coder& coder) { return std::array{Methods::kName...}.at(coder.index()); }

  static std::unique_ptr<const Method> make(const Coder& coder) {
    using Make = std::unique_ptr<const Method> (*)(const Coder&);
    return std::array<Make, sizeof...(Methods)>{make_as<Methods>...}.at(coder.index())(coder);
  }

  static Coder read(const State& state) {
    Coder coder;
    const bool known =
        ((state.text("method") == Methods::kName && (coder = Methods::read(state), true)) || ...);
    require(known, "the saved model's coder is unknown");
    return coder;
  }

  template <class Subclass>
  static std::unique_ptr<const Method> make_as(const Coder& coder) {
    return std::make_unique<const Subclass>(std::get<typename Subclass::Options>(coder));
  }
};

using Methods = MethodList<Omp, Lasso, Nnls>;

}  // namespace

std::unique_ptr<const Method> method_of(const Coder& coder) { return Methods::make(coder); }

void require_amount(double value, const char* name) {
  require(std::isfinite(value) && value >= 0, name, " must be finite and not negative, got ", value);
}

}  // namespace detail

void validate(const Coder& coder) { detail::method_of(coder); }

State coder_state(const Coder& coder) {
  State state = detail::method_of(coder)->state();
  state.texts["method"] = detail::Methods::name(coder);
  return state;
}

Coder coder_from_state(const State& state) {
  Coder coder = detail::Methods::read(state);
  validate(coder);
  return coder;
}

}  // namespace fewatoms
