#include "networks/bidirectional/contrastive/contest.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace fewatoms::detail::bidirectional {
namespace {

// Chosen on validation splits of images and of small tables. None depends on the data's units.
constexpr double kMargin = 0.5;       // The lead, in log votes, that a sample's class aims for...
constexpr double kShift = 0.2;        // ...even if the sample lay this many √spread nearer its rivals.
constexpr double kSafeLead = 2;       // With less, a sample is near a boundary.
constexpr double kStep = 2.5;         // Times α: the share of the way to a sample that a young cell may move.
constexpr double kMaturity = 25;      // The age from which steps shrink.
constexpr double kLeastSlope = 0.02;  // A cell on which the loss depends less is not worth moving.

// The log of the summed votes of `matches`, of which there is at least one.
template <class T>
double log_votes(const Matches<T>& matches, double sharpness) {
  const auto weaker = [](const Match<T>& a, const Match<T>& b) { return a.cosine < b.cosine; };
  const double best = std::max_element(matches.begin(), matches.end(), weaker)->cosine;
  double sum = 0;
  for (const Match<T>& match : matches) sum += std::exp(sharpness * (match.cosine - best));
  return sharpness * best + std::log(sum);
}

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

}  // namespace

template <class T>
void make_message(const ContrastiveLayer<T>& layer, Matches<T>& matches) {
  const double sharpness = layer.sharpness();
  const double total = log_votes(matches, sharpness);
  for (Match<T>& match : matches)
    match.response = static_cast<T>(std::exp((sharpness * match.cosine - total) / 2));
}

template <class T>
void find_sides(const ContrastiveLayer<T>& layer, WinnerSearch<T>& search, Cell label, Matches<T>& own,
                Matches<T>& rivals) {
  rivals.clear();
  if (layer.alpha == 0) return search.find(kContenders, own);
  search.find(kContenders, own, {1, nullptr, layer.owners.data(), label, true});
  search.find(kContenders, rivals, {1, nullptr, layer.owners.data(), label, false});
}

template <class T>
void Bout<T>::open(const ContrastiveLayer<T>& layer, const Probe<T>& sample, bool fresh) {
  input = sample;
  decided = false;
  voters.resize(own.size() + rivals.size());
  std::merge(own.begin(), own.end(), rivals.begin(), rivals.end(), voters.begin());
  voters.resize(std::min<std::size_t>(voters.size(), kVoters));
  if (own.empty() || !fresh) return;
  distance = 1 - with_winner_kernels<T>([&](auto kernels) {
               return kernels.dot(layer.exemplars.row(own[0].cell), input.values, layer.exemplars.cols());
             });
}

template <class T>
void Bout<T>::weigh(const ContrastiveLayer<T>& layer) {
  deficit_ = own.empty() ? HUGE_VAL : -HUGE_VAL;
  if (!own.empty() && !rivals.empty())
    deficit_ = log_votes(rivals, layer.sharpness()) - log_votes(own, layer.sharpness());
}

template <class T>
bool Bout<T>::struggling() const {
  return deficit_ > -kSafeLead;
}

// Pulls and pushes are kept or dropped by one test, which ignores the rate. Otherwise the small steps of old
// cells would not add up to the gradient, and more samples would make the layer worse.
template <class T>
void Bout<T>::decide(const ContrastiveLayer<T>& layer, double rate) {
  if (own.empty() || rivals.empty()) return;
  decided = true;
  probe = input;
  shifted_own_ = own;
  shifted_rivals_ = rivals;
  // Where classes overlap, shifting the samples on the wrong side too would draw rival cells onto one spot.
  if (deficit_ <= 0) shift(layer);
  const double sharpness = layer.sharpness();
  loss_slope = logistic(log_votes(shifted_rivals_, sharpness) - log_votes(shifted_own_, sharpness) + kMargin);
  moves.clear();
  if (loss_slope <= kLeastSlope) return;
  for_each_contender(sharpness, [&](const Match<T>& match, double share) {
    const double size = std::abs(loss_slope * share);
    if (size <= kLeastSlope) return;
    // Small moves fade in, so that rounding cannot turn one on or off.
    const double slope = std::copysign(std::min(size, 2 * (size - kLeastSlope)), share);
    const auto age = static_cast<double>(layer.ages[match.cell]);
    const double step = rate * kStep * layer.alpha * slope / std::sqrt(1 + age / kMaturity);
    moves.push_back(tangent_move(match, std::clamp(step, -kLongestStep, kLongestStep)));
  });
}

template <class T>
void Bout<T>::shift(const ContrastiveLayer<T>& layer) {
  std::array<Cell, 2 * kContenders> cells{};
  std::array<T, 2 * kContenders> values{};
  Index count = 0;
  for_each_contender(layer.sharpness(), [&](const Match<T>& match, double share) {
    cells[count] = match.cell;
    values[count++] = static_cast<T>(-share);
  });
  const auto length = static_cast<T>(kShift * std::sqrt(layer.spread));
  probe = layer.bottom_up.shifted(input, cells.data(), values.data(), count, length, shifted_memory_);
  layer.bottom_up.cosines(cells.data(), count, probe.values, values.data());
  const T* cosine = values.data();
  for (Matches<T>* side : {&shifted_own_, &shifted_rivals_}) {
    for (Match<T>& match : *side) match.cosine = *cosine++;
  }
}

template <class T>
template <class Visit>
void Bout<T>::for_each_contender(double sharpness, const Visit& visit) const {
  for (const Matches<T>* side : {&shifted_own_, &shifted_rivals_}) {
    const double total = log_votes(*side, sharpness);
    const double sign = side == &shifted_own_ ? 1 : -1;
    for (const Match<T>& match : *side) visit(match, sign * std::exp(sharpness * match.cosine - total));
  }
}

template void make_message(const ContrastiveLayer<float>&, Matches<float>&);
template void make_message(const ContrastiveLayer<double>&, Matches<double>&);
template void find_sides(const ContrastiveLayer<float>&, WinnerSearch<float>&, Cell, Matches<float>&,
                         Matches<float>&);
template void find_sides(const ContrastiveLayer<double>&, WinnerSearch<double>&, Cell, Matches<double>&,
                         Matches<double>&);
template class Bout<float>;
template class Bout<double>;

}  // namespace fewatoms::detail::bidirectional
