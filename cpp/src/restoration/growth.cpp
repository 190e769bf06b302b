#include "restoration/growth.hpp"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "restoration/spectrum.hpp"

namespace fewatoms::detail {
namespace {

constexpr Index kSteps = 8;
constexpr Index kMostPatches = 1200;  // Of a step.
constexpr std::size_t kFewestSteps = 4;

struct Step {
  double brightness;
  double variance;
  double sure_variance;  ///< What no scene could account for.
};

double brightness_of(MatrixView<const float> patches, Index row) {
  return std::accumulate(patches.row(row), patches.row(row) + patches.cols, 0.0) /
         static_cast<double>(patches.cols);
}

// The noise of the darkest eighth of the patches, of the next, and so on, as far as it is not clipped.
std::vector<Step> measure_steps(MatrixView<const float> patches, float lowest, float highest, Job& job) {
  constexpr Index kFewestPatches = 200;
  constexpr double kRoom = 1.5;  // Clipping this many deviations away takes an eighth of the variance.
  const auto is_clipped = [&](float value) { return value <= lowest || value >= highest; };
  std::vector<std::pair<double, Index>> ranking;
  for (Index i = 0; i < patches.rows; ++i) {
    if (std::count_if(patches.row(i), patches.row(i) + patches.cols, is_clipped) <= patches.cols / 8)
      ranking.emplace_back(brightness_of(patches, i), i);
  }
  std::sort(ranking.begin(), ranking.end());
  const Index per_step = static_cast<Index>(ranking.size()) / kSteps;
  if (per_step < kFewestPatches) return {};
  std::vector<Step> steps;
  for (Index step = 0; step < kSteps; ++step) {
    const auto first = ranking.begin() + step * per_step;
    // The variance is that of the quieter patches, which are the darker if it grows.
    const double brightness = first[per_step / 4].first;
    // Back in the order in which they were drawn, which is random.
    std::sort(first, first + per_step, [](const auto& a, const auto& b) { return a.second < b.second; });
    Matrix<float> chosen(std::min(per_step, kMostPatches), patches.cols);
    for (Index i = 0; i < chosen.rows; ++i)
      std::copy_n(patches.row(first[i].second), patches.cols, chosen.row(i));
    const Spectrum spectrum(std::move(chosen), job);
    const double variance = spectrum.most_white();
    if (variance > 0 && std::min(brightness - lowest, highest - brightness) > kRoom * std::sqrt(variance))
      steps.push_back({brightness, variance, std::min(variance, spectrum.least_white())});
  }
  return steps;
}

// The variance, or of speckle the deviation, as a linear function of the brightness.
struct Line {
  bool is_speckle;
  std::vector<Step> steps;
  double slope = 0;
  double intercept = 0;

  double at(double brightness) const { return intercept + slope * brightness; }
  double variance_at(double brightness) const {
    return std::pow(std::max(at(brightness), 0.0), is_speckle ? 2 : 1);
  }
  double height(const Step& step) const { return is_speckle ? std::sqrt(step.variance) : step.variance; }

  // Least squares on the relative errors.
  void fit() {
    const auto mean = [&](const auto& value) {
      double sum = 0;
      double total = 0;
      for (const Step& step : steps) {
        sum += value(step) / std::pow(height(step), 2);
        total += 1 / std::pow(height(step), 2);
      }
      return sum / total;
    };
    const double middle = mean([](const Step& step) { return step.brightness; });
    const double spread = mean([&](const Step& step) { return std::pow(step.brightness - middle, 2); });
    slope = spread > 0
                ? mean([&](const Step& step) { return (step.brightness - middle) * height(step); }) / spread
                : 0;
    intercept = mean([&](const Step& step) { return height(step); }) - slope * middle;
  }
};

// No step may hold far less than the line says, or surely far more.
bool accounts_for(const Line& line, const std::vector<Step>& steps) {
  constexpr double kFar = 2;
  return std::all_of(steps.begin(), steps.end(), [&](const Step& step) {
    const double expected = line.variance_at(step.brightness);
    return expected < kFar * step.variance && step.sure_variance < kFar * expected;
  });
}

// Of the lines through two steps, the one that most steps lie near, fitted to those. Texture only adds, so
// steps above a line do not count against it, but those beneath do.
Line best_line(const std::vector<Step>& steps) {
  constexpr double kNear = 1.25;
  Line best{false, {}};
  Index most_votes = 0;
  for (const bool is_speckle : {false, true}) {
    for (std::size_t j = 0; j < steps.size(); ++j) {
      for (std::size_t i = 0; i < j; ++i) {
        Line line{is_speckle, {steps[i], steps[j]}};
        line.fit();
        if (!accounts_for(line, steps)) continue;
        line.steps.clear();
        Index votes = 0;
        for (const Step& step : steps) {
          const double expected = line.variance_at(step.brightness);
          if (step.variance > kNear * expected) continue;
          const bool is_near = kNear * step.variance > expected;
          votes += is_near ? 1 : -1;
          if (is_near) line.steps.push_back(step);
        }
        if (votes > most_votes) best = line;
        most_votes = std::max(most_votes, votes);
      }
    }
  }
  if (!best.steps.empty()) best.fit();
  return best;
}

// Texture can feign growth, so what is surely noise in some step must well exceed all that a darker one
// holds. Less growth costs next to nothing, and few patches leave more to chance.
bool surely_grows(const std::vector<Step>& steps, Index n_patches) {
  const double least =
      1 + 0.5 * std::sqrt(std::max(1.0, kSteps * kMostPatches / static_cast<double>(n_patches)));
  return std::any_of(steps.begin(), steps.end(),
                     [&](const Step& step) { return step.sure_variance > least * steps.front().variance; });
}

}  // namespace

Growth measure_growth(MatrixView<const float> patches, float lowest, float highest, Job& job) {
  const std::vector<Step> steps = measure_steps(patches, lowest, highest, job);
  const Line line = best_line(steps);
  if (line.steps.size() < kFewestSteps || line.slope <= 0 || !surely_grows(line.steps, patches.rows))
    return {};

  // The line is trusted for a while below the darkest step, but not to where it has no noise left.
  const double least =
      std::max(line.at(lowest), line.height(line.steps.front()) / (line.is_speckle ? 4 : 16));
  const double extra = line.is_speckle ? 0 : Growth::kAnscombe * line.slope * line.slope;
  const double knee = (least - line.intercept) / line.slope;
  double variance = 0;
  for (Index i = 0; i < patches.rows; ++i)
    variance +=
        line.variance_at(std::max(brightness_of(patches, i), knee)) / static_cast<double>(patches.rows);
  return {line.is_speckle, line.slope, knee, least + extra, std::sqrt(variance)};
}

}  // namespace fewatoms::detail
