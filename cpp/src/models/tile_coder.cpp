#include "models/tile_coder.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/check.hpp"
#include "runtime/level.hpp"

namespace fewatoms::detail {

template <class T>
void append_row(const std::int32_t* atoms, const double* values, Index count, Index row,
                SparseCodes<T>& codes) {
  Index size = codes.atoms.size();
  codes.atoms.resize(size + count);
  codes.values.resize(size + count);
  std::int32_t* kept_atoms = codes.atoms.data();
  T* kept_values = codes.values.data();
  bool finite = true;
  for (Index p = 0; p < count; ++p) {
    const auto value = static_cast<T>(values[p]);
    finite &= std::isfinite(value);
    kept_atoms[size] = atoms[p];
    kept_values[size] = value;
    size += value != 0;
  }
  require(finite, "the code of row ", row, " overflows float", 8 * sizeof(T),
          ": X is too large for atoms as short as D's");
  codes.atoms.resize(size);
  codes.values.resize(size);
  codes.starts.resize(codes.starts.size() + 1);
  codes.starts[codes.rows()] = size;
}

Rule rule_for(const Coder& coder, Index n_atoms, Index n_features) {
  validate(coder);
  if (const auto* lasso = std::get_if<LassoOptions>(&coder))
    return LassoRule{lasso->alpha, lasso->l2, lasso->positive};
  const auto& omp = std::get<OmpOptions>(coder);
  const Index wanted =
      omp.n_nonzero.value_or(omp.max_squared_error ? n_features : std::max<Index>(1, n_features / 10));
  return OmpRule{std::min({wanted, n_atoms, n_features}), omp.max_squared_error.value_or(-1), omp.positive,
                 omp.select == Selection::kResidual};
}

template <class T>
template <class Precision>
void TileCoder<T>::Solver<Precision>::solve(const Tile<Precision>& tile, const Rule& rule, Job& job) {
  solutions.used = 0;
  dispatch([&](auto level) {
    using Level = decltype(level);
    if (const auto* greedy = std::get_if<OmpRule>(&rule)) {
      OmpKernels<Level, Precision>::solve(tile, *greedy, omp, solutions, job);
    } else {
      LassoKernels<Level, Precision>::solve(tile, std::get<LassoRule>(rule), lasso, solutions, job);
    }
  });
}

template <class T>
void TileCoder<T>::append(const PreparedDictionary<T>& dictionary, const Rule& rule, const Samples& X,
                          const Known& known, Index first, Index count, SparseCodes<T>& codes, Job& job) {
  fast_.solve(fast_.loader.load(dictionary, X, "X", known, first, count), rule, job);
  for (Index i = 0; i < count; ++i) {
    const bool solved = fast_.solutions.count[i] != Solutions::kUnsolved;
    const Solutions& found = solved ? fast_.solutions : repair(dictionary, rule, X, known, first + i, job);
    const Index slot = solved ? i : 0;
    append_row(found.atoms.data() + found.first[slot], found.values.data() + found.first[slot],
               found.count[slot], first + i, codes);
    if (!solved) ++codes.n_repaired;
  }
}

template <class T>
const Solutions& TileCoder<T>::repair(const PreparedDictionary<T>& dictionary, const Rule& rule,
                                      const Samples& X, const Known& known, Index row, Job& job) {
  if (!safe_) safe_ = std::make_unique<Solver<double>>();
  Tile<double>& tile = safe_->loader.load(dictionary.widened(), X, "X", known, row, 1);
  tile.atoms.gram = {};
  // Chasing what lies below the input's own precision would fit its rounding errors with huge coefficients.
  tile.epsilon = std::numeric_limits<T>::epsilon();
  for (const bool last_resort : {false, true}) {
    if (!last_resort && std::is_same_v<T, double>) continue;  // That was the attempt that failed.
    tile.last_resort = last_resort;
    safe_->solve(tile, rule, job);
    if (safe_->solutions.count[0] != Solutions::kUnsolved) return safe_->solutions;
  }
  const auto* lasso = std::get_if<LassoRule>(&rule);
  const double* inverses = tile.atoms.inverse_lengths;
  const double shortest = 1 / *std::max_element(inverses, inverses + tile.atoms.count);
  require(lasso == nullptr || std::sqrt(lasso->l2) < 1e60 * shortest,
          "l2 is too large for atoms as short as D's");
  throw std::runtime_error(join("no solver found a verified code for row ", row, " of X"));
}

template class TileCoder<float>;
template class TileCoder<double>;
template void append_row(const std::int32_t*, const double*, Index, Index, SparseCodes<double>&);

}  // namespace fewatoms::detail
