#include "networks/local/trial.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "input/samples.hpp"

namespace fewatoms::detail::local {
namespace {

struct Half {
  std::vector<Index> places;  ///< In the list of rows.
  std::vector<Index> rows;
  std::vector<std::int32_t> classes;
};

template <class T>
std::vector<std::int32_t> predictions(const Samples& X, const std::vector<Index>& known, const Labels& y,
                                      const std::vector<Index>& unknown, std::uint64_t seed,
                                      const Execution& execution) {
  const auto gathered = [&](const std::vector<Index>& rows) {
    Matrix<T> some(static_cast<Index>(rows.size()), X.cols);
    gather_rows(X, rows.data(), some.view(), "X");
    return some;
  };
  BidirectionalOptions options;
  options.seed = seed;
  BidirectionalNetwork<T> network(X.cols, options);
  network.partial_fit(gathered(known), y, execution);
  return network.predict(gathered(unknown), execution);
}

}  // namespace

template <class T>
bool layer_helps(const Layer::Learned& learned, const Samples& X, const std::vector<Index>& rows,
                 const std::int32_t* labels, std::uint64_t seed, const Execution& execution) {
  constexpr Index kMostValues = Index{1} << 24;
  const Index count = std::min<Index>(rows.size(), std::clamp<Index>(kMostValues / X.cols, 64, 1024));
  struct Tally {
    Index size = 0;
    Index dealt = 0;
    std::int32_t number = 0;
  };
  std::map<std::int32_t, Tally> tallies;
  for (Index place = 0; place < count; ++place) ++tallies[labels[rows[place]]].size;

  // The images of each class that has several are dealt to the halves in turn.
  std::array<Half, 2> halves;
  std::int32_t n_classes = 0;
  for (Index place = 0; place < count; ++place) {
    Tally& tally = tallies[labels[rows[place]]];
    if (tally.size < 2) continue;
    if (tally.dealt == 0) tally.number = n_classes++;
    Half& half = halves[tally.dealt++ % 2];
    half.places.push_back(place);
    half.rows.push_back(rows[place]);
    half.classes.push_back(tally.number);
  }
  if (n_classes < 2) return learned.is_promising;

  // McNemar's test: only the images that just one of the two gets right count.
  double lead = 0;
  double disputed = 0;
  for (std::size_t side = 0; side < 2; ++side) {
    const Half& known = halves[side];
    const Half& unknown = halves[1 - side];
    const Labels y{known.classes.data(), static_cast<Index>(known.classes.size()), n_classes};
    const auto local = predictions<float>(learned.features, known.places, y, unknown.places, seed, execution);
    const auto whole = predictions<T>(X, known.rows, y, unknown.rows, seed, execution);
    for (std::size_t i = 0; i < unknown.classes.size(); ++i) {
      const int gain = int{local[i] == unknown.classes[i]} - int{whole[i] == unknown.classes[i]};
      lead += gain;
      disputed += gain * gain;
    }
  }
  const double deviation = std::sqrt(disputed);
  return learned.is_promising ? lead + 1 >= -deviation : lead - 1 > 2 * deviation;
}

template bool layer_helps<float>(const Layer::Learned&, const Samples&, const std::vector<Index>&,
                                 const std::int32_t*, std::uint64_t, const Execution&);
template bool layer_helps<double>(const Layer::Learned&, const Samples&, const std::vector<Index>&,
                                  const std::int32_t*, std::uint64_t, const Execution&);

}  // namespace fewatoms::detail::local
