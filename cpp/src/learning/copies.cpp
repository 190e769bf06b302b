#include "learning/copies.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "input/samples.hpp"
#include "input/sparse_rows.hpp"
#include "runtime/shuffle.hpp"

namespace fewatoms::detail {
namespace {

// Its values, and after them its mask, if it has one.
template <class T>
void read_whole(const TrainingRows& source, Index row, std::vector<T>& values) {
  const Index size = source.X.cols;
  values.resize(source.known ? 2 * size : size);
  if (source.known) {
    read_observed(source.X, *source.known, row, values.data(), values.data() + size);
  } else {
    read_rows(source.X, row, MatrixView<T>(values.data(), 1, size), "X");
  }
}

template <class Value>
std::size_t hash_of(const std::vector<Value>& values) {
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Value)});
}

// Tells rows apart by a hash.
template <class T>
class Fingerprints {
 public:
  explicit Fingerprints(const KeptRows& rows) : rows_(rows) {}

  std::size_t at(Index place) {
    const TrainingRows& source = rows_.source();
    if (source.X.is_sparse() && !source.known) {
      row_.read(source.X, rows_[place], "X");
      return 31 * hash_of(row_.columns) + hash_of(row_.values);
    }
    read_whole(source, rows_[place], row_.values);
    return hash_of(row_.values);
  }

 private:
  const KeptRows& rows_;
  SparseRow<T> row_;
};

struct Commonest {
  std::vector<std::size_t> fingerprints;
  Index majority = 0;  // Their copies for each other row, or 0 if there are no others.
};

template <class T>
Commonest find_commonest(const KeptRows& rows, Job& job) {
  constexpr Index kFirstLook = 48;  // Ordinary data shows no repeat in so many, and is let off.
  constexpr Index kSampleRows = 2048;
  constexpr Index kLeastCopies = 4;
  const Index n_sampled = std::min(rows.size(), kSampleRows);
  if (n_sampled < kFirstLook) return {};
  Random random;
  const Shuffle order(rows.size(), random);
  Fingerprints<T> fingerprints(rows);
  std::unordered_map<std::size_t, Index> copies;
  for (Index i = 0; i < n_sampled; ++i) {
    if (i == kFirstLook && static_cast<Index>(copies.size()) == i) return {};
    ++copies[fingerprints.at(order[i])];
    job.checkpoint();
  }
  Commonest found;
  Index others = 0;
  for (const auto& [fingerprint, count] : copies) {
    if (count < kLeastCopies) others += count;
    if (count >= kLeastCopies) found.fingerprints.push_back(fingerprint);
  }
  found.majority = others > 0 ? (n_sampled - others) / others : 0;
  return found;
}

}  // namespace

template <class T>
KeptRows merge_copies(const KeptRows& rows, std::vector<double>& weights, Job& job) {
  const TrainingRows& source = rows.source();
  std::vector<T> values;
  std::vector<T> earlier;
  // A projection on a fixed direction, so that the units of X do not change the order.
  std::vector<double> direction(source.X.cols);
  Random random;
  std::generate(direction.begin(), direction.end(), [&] { return random.uniform() - 0.5; });
  std::vector<std::pair<double, Index>> keys;
  for (Index place = 0; place < rows.size(); ++place) {
    read_whole(source, rows[place], values);
    const double key = std::inner_product(direction.begin(), direction.end(), values.begin(), 0.0);
    keys.emplace_back(std::isnan(key) ? 0 : key, place);
    job.checkpoint();
  }
  std::sort(keys.begin(), keys.end());
  weights.assign(source.X.rows, 0);
  KeptRows merged = KeptRows::none_of({source.X, source.known, weights.data()});
  for (const auto& [key, place] : keys) {
    read_whole(source, rows[place], values);
    if (values != earlier) merged.keep(rows[place]);
    weights[merged[merged.size() - 1]] += rows.weight(place) * rows.given_weight(place);
    std::swap(values, earlier);
    job.checkpoint();
  }
  return merged;
}

template <class T>
KeptRows thin_copies(const KeptRows& rows, Job& job) {
  constexpr Index kGreatMajority = 4;
  constexpr Index kLongestRun = 32;  // Or one pass would make too few updates.
  const Commonest commonest = find_commonest<T>(rows, job);
  if (commonest.majority < kGreatMajority) return rows;
  const Index run_length = std::min(commonest.majority, kLongestRun);
  // The first copy of each run stays, with the weight of them all.
  struct Run {
    std::size_t first = 0;
    Index left = 0;
  };
  std::unordered_map<std::size_t, Run> runs;
  for (const std::size_t fingerprint : commonest.fingerprints) runs.emplace(fingerprint, Run{});
  Fingerprints<T> fingerprints(rows);
  std::vector<std::pair<Index, double>> kept;
  for (Index place = 0; place < rows.size(); ++place) {
    job.checkpoint();
    const auto found = runs.find(fingerprints.at(place));
    if (found != runs.end() && found->second.left-- > 0) {
      auto& [first, weight] = kept[found->second.first];
      weight += rows.weight(place) * rows.given_weight(place) / rows.given_weight(first);
      continue;
    }
    if (found != runs.end()) found->second = {kept.size(), run_length - 1};
    kept.emplace_back(place, rows.weight(place));
  }
  KeptRows thinned = KeptRows::none_of(rows.source());
  for (const auto& [place, weight] : kept) thinned.keep(rows[place], weight);
  return thinned;
}

template KeptRows merge_copies<float>(const KeptRows&, std::vector<double>&, Job&);
template KeptRows merge_copies<double>(const KeptRows&, std::vector<double>&, Job&);
template KeptRows thin_copies<float>(const KeptRows&, Job&);
template KeptRows thin_copies<double>(const KeptRows&, Job&);

}  // namespace fewatoms::detail
