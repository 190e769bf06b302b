#include "networks/bidirectional/contrastive/calibration.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace fewatoms::detail::bidirectional {
namespace {

constexpr double kPrior = 1;  // The inverse variance of a say.
constexpr std::array<double, 2> kLeastSay{0.01, 0};

// Adds the slopes of the trial's log likelihood to `slopes`, and its curvature to the calibration's.
void accumulate(Calibration& calibration, const Trial& trial, double weight, std::array<double, 2>& slopes) {
  double best = -HUGE_VAL;
  for (const Evidence& evidence : trial.evidence) best = std::max(best, calibration.logit(evidence));
  double total = 0;
  std::array<double, 2> mean{};
  std::array<double, 3> products{};
  for (const Evidence& evidence : trial.evidence) {
    const double odds = std::exp(calibration.logit(evidence) - best);
    const double votes = evidence[0] - trial.evidence[trial.truth][0];
    const double score = evidence[1] - trial.evidence[trial.truth][1];
    total += odds;
    mean = {mean[0] + odds * votes, mean[1] + odds * score};
    products = {products[0] + odds * votes * votes, products[1] + odds * votes * score,
                products[2] + odds * score * score};
  }
  for (int k = 0; k < 2; ++k) slopes[k] -= weight * (mean[k] /= total);
  for (int k = 0; k < 3; ++k)
    calibration.curvature[k] += weight * (products[k] / total - mean[k / 2] * mean[(k + 1) / 2]);
}

// A short Newton step. Where one say stops at its bound, the other does its best alone.
void step(Calibration& calibration, const std::array<double, 2>& slopes) {
  constexpr double kLongest = 0.25;
  std::array<double, 2>& say = calibration.say;
  const std::array<double, 2> own{std::max(calibration.curvature[0], 0.0) + kPrior,
                                  std::max(calibration.curvature[2], 0.0) + kPrior};
  const double shared = calibration.curvature[1];
  const double determinant = std::max(own[0] * own[1] - shared * shared, kPrior * kPrior);
  std::array<double, 2> change{(own[1] * slopes[0] - shared * slopes[1]) / determinant,
                               (own[0] * slopes[1] - shared * slopes[0]) / determinant};
  for (int k = 0; k < 2; ++k) {
    if (say[k] + change[k] >= kLeastSay[k]) continue;
    change[k] = kLeastSay[k] - say[k];
    change[1 - k] = (slopes[1 - k] - shared * change[k]) / own[1 - k];
  }
  const double share = kLongest / std::max({kLongest, std::abs(change[0]), std::abs(change[1])});
  for (int k = 0; k < 2; ++k)
    say[k] = std::clamp(say[k] + share * change[k], kLeastSay[k], Calibration::kMostSay);
}

}  // namespace

void Calibration::update(const Trial& trial) {
  constexpr double kMemory = 0.9995;  // The network that earlier trials met is gone.
  for (double& entry : curvature) entry *= kMemory;
  std::array<double, 2> slopes{};
  accumulate(*this, trial, 1, slopes);
  step(*this, slopes);
}

void Calibration::fit(const std::vector<Trial>& trials) {
  constexpr int kRounds = 12;
  constexpr double kEven = 0.5;
  if (trials.empty()) return;
  // Copies of one input meet the same cells, so together they tell little more about those than one does.
  std::map<Evidence, double> copies;
  for (const Trial& trial : trials) ++copies[trial.evidence[0]];
  say = {kEven, kEven};
  for (int round = 0; round < kRounds; ++round) {
    std::array<double, 2> slopes{kPrior * (kEven - say[0]), kPrior * (kEven - say[1])};
    curvature = {};
    for (const Trial& trial : trials) {
      const double count = copies[trial.evidence[0]];
      accumulate(*this, trial, (1 + std::log(count)) / count, slopes);
    }
    step(*this, slopes);
  }
}

}  // namespace fewatoms::detail::bidirectional
