// What the rules of fine-tuning share: the held-out examples, the best epoch, and checkpoints.
#include <algorithm>
#include <cmath>

#include "models/deep/saving.hpp"
#include "models/deep/training.hpp"
#include "runtime/check.hpp"

namespace fewatoms::detail::deep {
namespace {

void validate(const FinetuneOptions& options) {
  require(options.rule <= FinetuneRule::kPutback, "rule is unknown");
  require(options.n_epochs >= 1, "n_epochs must be at least 1, got ", options.n_epochs);
  require(options.batch_size >= 1, "batch_size must be at least 1, got ", options.batch_size);
  require(options.shift >= 0, "shift must be at least 0, got ", options.shift);
  require(options.validation_fraction > 0 && options.validation_fraction < 1,
          "validation_fraction must be between 0 and 1, got ", options.validation_fraction);
  const auto check_rate = [](double rate, const char* name) {
    require(std::isfinite(rate) && rate >= 0, name, " must be finite and at least 0, got ", rate);
  };
  check_rate(options.learning_rate.value_or(0), "learning_rate");
  check_rate(options.head_rate.value_or(0), "head_rate");
  require(options.rule == FinetuneRule::kGradient ||
              (!options.flip && options.shift == 0 && options.batch_size == FinetuneOptions{}.batch_size),
          "flip, shift and batch_size belong to the gradient rule: putback takes all inputs at once, as they "
          "are");
}

// Appends `report`, and says whether it is the best so far.
bool record(FinetuneHistory& history, const EpochReport& report) {
  require(std::isfinite(report.training_loss) && std::isfinite(report.validation.loss),
          "fine-tuning diverged: lower learning_rate or head_rate");
  history.training_loss.push_back(report.training_loss);
  history.validation_loss.push_back(report.validation.loss);
  history.validation_accuracy.push_back(report.validation.accuracy);
  const Index best = history.best_epoch;
  if (!report.validation.beats({history.validation_loss[best], history.validation_accuracy[best]}))
    return false;
  history.best_epoch = static_cast<Index>(history.training_loss.size()) - 1;
  return true;
}

}  // namespace

template <class T>
EpochReport Tuning<T>::report(MatrixView<const float> features) const {
  const auto judge = [&](Index first, Index count) {
    const Head& head = predictor.head;
    return head.evaluate(head.score_rows(features.middle_rows(first, count), job),
                         examples.targets(first, count));
  };
  return {judge(0, n_train).loss, judge(n_train, examples.size() - n_train)};
}

template <class T>
void Tuning<T>::retrain_head(MatrixView<const float> features) {
  Head& head = predictor.head;
  head = fit_head(features.middle_rows(0, n_train), examples.targets(0, n_train), head.has_classes,
                  head.ridge, job);
  const Index n_held = examples.size() - n_train;
  head.calibrate(head.score_rows(features.middle_rows(n_train, n_held), job),
                 examples.targets(n_train, n_held));
}

template <class T>
FinetuneHistory finetune(Predictor<T>& predictor, const DeepOptions& layout, const Examples& examples,
                         const FinetuneOptions& options, std::uint64_t seed, const Checkpoints& checkpoints,
                         Job& job) {
  validate(options);
  const Index count = examples.size();
  require(count >= 2, "X must have at least 2 rows, to hold one out");
  const auto n_held =
      static_cast<Index>(std::llround(options.validation_fraction * static_cast<double>(count)));
  Tuning<T> tuning{predictor, examples, options, count - std::clamp<Index>(n_held, 1, count - 1), job};
  const std::unique_ptr<Rule<T>> rule =
      options.rule == FinetuneRule::kGradient ? gradient_rule(tuning, seed) : putback_rule(tuning);

  FinetuneHistory history;
  const auto n_reports = [&] { return static_cast<Index>(history.training_loss.size()); };
  const auto save = [&] {
    if (!checkpoints.save) return;
    State state;
    state.put_part("history", history_state(history));
    state.put_part("best", predictor.state());
    state.put_part("latest", tuning.predictor.state());
    state.put_part("rule", rule->state());
    checkpoints.save("epoch", std::move(state));
  };
  if (const std::optional<State> saved = recall(checkpoints, "epoch")) {
    history = history_from_state(saved->part("history"));
    predictor = Predictor<T>::from_state(layout, saved->part("best"), job);
    tuning.predictor = Predictor<T>::from_state(layout, saved->part("latest"), job);
    require(n_reports() > 0 && tuning.predictor.head.n_outputs() == examples.outputs.values.cols,
            "the checkpoint belongs to another call");
    if (n_reports() <= options.n_epochs) rule->resume(saved->part("rule"));
  } else {
    record(history, rule->start());
    save();
  }
  while (n_reports() <= options.n_epochs) {
    if (record(history, rule->run_epoch(n_reports() - 1))) predictor = rule->result();
    save();
  }
  return history;
}

#define FEWATOMS_INSTANTIATE(T)                                                         \
  template struct Tuning<T>;                                                            \
  template FinetuneHistory finetune(Predictor<T>&, const DeepOptions&, const Examples&, \
                                    const FinetuneOptions&, std::uint64_t, const Checkpoints&, Job&);
FEWATOMS_INSTANTIATE(float)
FEWATOMS_INSTANTIATE(double)
#undef FEWATOMS_INSTANTIATE

}  // namespace fewatoms::detail::deep
