#include "coding/tile_coder.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "coding/rounding.hpp"
#include "runtime/check.hpp"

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

template <class T>
void TileCoder<T>::append(const PreparedDictionary<T>& dictionary, const Gram<T>* gram, const Method& method,
                          const Signals& signals, Index first, Index count, SparseCodes<T>& codes, Job& job) {
  Tile<T>& tile = fast_.loader.load(dictionary, signals, first, count);
  if (gram != nullptr) tile.atoms = gram->atoms;
  fast_.solve(tile, method, job);
  const Solutions& found = fast_.solutions;
  std::vector<Repair> repairs;
  for (Index i = 0; i < count; ++i) {
    if (found.count[i] == Solutions::kUnsolved) repairs.emplace_back().row = first + i;
  }
  if (!repairs.empty()) {
    const bool with_gram =
        std::is_same_v<T, float> && gram != nullptr && method.repairs_with_gram(tile.atoms.count);
    const PreparedDictionary<double>& widened = dictionary.widened();
    repair(widened, with_gram ? &widened.own_gram(job) : nullptr, method, signals, repairs, job);
  }
  auto next = repairs.begin();
  for (Index i = 0; i < count; ++i) {
    if (found.count[i] == Solutions::kUnsolved) {
      const Repair& best = *next++;
      append_row(best.atoms.data(), best.values.data(), best.atoms.size(), first + i, codes);
    } else {
      append_row(found.atoms.data() + found.first[i], found.values.data() + found.first[i], found.count[i],
                 first + i, codes);
    }
  }
  codes.n_repaired += repairs.size();
}

// Float64's own tolerance gives the best code, unless that fits the input's rounding errors with coefficients
// too large to survive rounding to T. Wider tolerances are tried while that may be so.
template <class T>
void TileCoder<T>::repair(const PreparedDictionary<double>& dictionary, const Gram<double>* gram,
                          const Method& method, const Signals& signals, std::vector<Repair>& repairs,
                          Job& job) {
  constexpr double kWidening = 1024;
  constexpr double kWidest = std::numeric_limits<T>::epsilon();
  if (!safe_) safe_ = std::make_unique<Solver<double>>();
  const Index first = repairs.front().row;
  Tile<double>& tile = safe_->loader.load(dictionary, signals, first, repairs.back().row + 1 - first);
  for (Repair& repair : repairs) repair.signal = tile.signals[repair.row - first];
  if (gram != nullptr) tile.atoms = gram->atoms;
  tile.values.data = repaired_values_.reserve(static_cast<Index>(repairs.size()) * tile.values.stride);
  for (;; tile.epsilon = std::min(kWidest, kWidening * tile.epsilon)) {
    std::vector<Repair*> open;
    for (Repair& repair : repairs) {
      if (!repair.settled) open.push_back(&repair);
    }
    for (const bool last_resort : {false, true}) {
      // For float64, the first is the attempt that failed.
      if (open.empty() || (!last_resort && std::is_same_v<T, double>)) continue;
      tile.last_resort = last_resort;
      tile.size = 0;
      for (const Repair* repair : open) {
        std::copy_n(repair->signal.values, tile.values.stride, tile.values.row(tile.size));
        tile.signals[tile.size++] = repair->signal;
      }
      tile.values.rows = tile.size;
      safe_->solve(tile, method, job);
      Index slot = 0;
      for (Repair* repair : std::exchange(open, {})) {
        if (!repair->offer(safe_->solutions, slot++, tile.atoms, method)) open.push_back(repair);
      }
    }
    if (tile.epsilon == kWidest) break;
  }
  for (const Repair& repair : repairs) {
    if (repair.solved) continue;
    method.diagnose(tile.atoms);
    throw std::runtime_error(join("no solver found a verified code for row ", repair.row, " of X"));
  }
}

template <class T>
bool TileCoder<T>::Repair::offer(const Solutions& found, Index slot, const Atoms<double>& dictionary,
                                 const Method& method) {
  const Index count = found.count[slot];
  if (count == Solutions::kUnsolved) return false;
  const std::int32_t* support = found.atoms.data() + found.first[slot];
  const double* code = found.values.data() + found.first[slot];

  // The code as it would be returned, in the units of the normalized signal.
  std::vector<double> residual(signal.values, signal.values + dictionary.n_features);
  double mass = 0;
  double least = signal.norm;
  double penalty = 0;
  for (Index p = 0; p < count; ++p) {
    const double value = static_cast<T>(code[p]) / signal.scale;
    const double inverse_length = dictionary.inverse_lengths[support[p]];
    const double weight = inverse_length > 0 ? value / inverse_length : 0;
    const double* atom = dictionary.unit.row(support[p]);
    for (Index j = 0; j < dictionary.n_features; ++j) residual[j] -= weight * atom[j];
    const double observed = signal.inverse_length(dictionary, support[p]);
    const double size = observed > 0 ? std::abs(value) / observed : 0;
    mass += size;
    least = std::min(least, size);
    const double factor = signal.weights == nullptr ? 1 : signal.weights[support[p]];
    penalty += method.penalty(static_cast<T>(code[p]), factor, signal.limits) / signal.scale / signal.scale;
  }
  double error = 0;
  for (Index j = 0; j < dictionary.n_features; ++j) {
    if (signal.mask == nullptr || signal.mask[j] != 0) error += residual[j] * residual[j];
  }
  constexpr double kEpsilon = std::numeric_limits<T>::epsilon();
  const double rounding = kEpsilon * (signal.norm + mass);
  settled =
      rounding * rounding <= kNegligibleLoss * error || survives_rounding(kEpsilon, signal.norm, mass, least);
  // Of two codes that only rounding tells apart, the shorter is better.
  const double allowance = count < static_cast<Index>(atoms.size()) ? signal.error_floor(kEpsilon, mass) : 0;
  if (solved && !(error + 2 * penalty < objective + allowance)) return true;
  solved = true;
  objective = error + 2 * penalty;
  atoms.assign(support, support + count);
  values.assign(code, code + count);
  return true;
}

template class TileCoder<float>;
template class TileCoder<double>;
template void append_row(const std::int32_t*, const double*, Index, Index, SparseCodes<double>&);

}  // namespace fewatoms::detail
