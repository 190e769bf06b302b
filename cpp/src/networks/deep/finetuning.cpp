// What the rules of fine-tuning share: the held-out examples, the best epoch, and checkpoints.
#include <algorithm>
#include <cmath>

#include "networks/deep/saving.hpp"
#include "networks/deep/training.hpp"
#include "runtime/check.hpp"

namespace fewatoms::detail::deep {
namespace {

void validate(const FinetuneOptions& options) {
  require(options.rule <= FinetuneRule::kPutback, "rule is unknown");
  require(options.n_epochs >= 1, "n_epochs must be at least 1, got ", options.n_epochs);
  require(options.batch_size >= 1, "batch_size must be at least 1, got ", options.batch_size);
  require(options.shift.value_or(0) >= 0, "shift must be at least 0, got ", options.shift.value_or(0));
  require(options.validation_fraction > 0 && options.validation_fraction < 1,
          "validation_fraction must be between 0 and 1, got ", options.validation_fraction);
  const auto check_rate = [](double rate, const char* name) {
    require(std::isfinite(rate) && rate >= 0, name, " must be finite and at least 0, got ", rate);
  };
  check_rate(options.learning_rate.value_or(0), "learning_rate");
  check_rate(options.head_rate.value_or(0), "head_rate");
  require(options.rule == FinetuneRule::kGradient ||
              (!options.flip.value_or(false) && options.shift.value_or(0) == 0 &&
               options.batch_size == FinetuneOptions{}.batch_size),
          "flip, shift and batch_size belong to the gradient rule: putback takes all inputs at once, as they "
          "are");
}

// Appends `report`, and says whether it is the best so far.
template <class T>
bool record(FinetuneHistory& history, const EpochReport& report, const Tuning<T>& tuning) {
  const Score& score = report.validation;
  require(std::isfinite(report.training_loss) && std::isfinite(score.loss),
          "fine-tuning diverged: lower learning_rate or head_rate");
  history.training_loss.push_back(report.training_loss);
  history.validation_loss.push_back(score.loss);
  history.validation_accuracy.push_back(score.accuracy);
  const Index best = history.best_epoch;
  if (!score.beats({history.validation_loss[best], history.validation_accuracy[best]}) ||
      score.loss >= history.validation_loss[0] ||
      !tuning.judge.accepts(tuning.predictor.head, report.held_scores, tuning.held_targets())) {
    return false;
  }
  history.best_epoch = static_cast<Index>(history.training_loss.size()) - 1;
  return true;
}

// A history without epochs. As many training examples as are held out stand for all of them.
template <class T>
FinetuneHistory start_alone(const Tuning<T>& tuning) {
  const auto score = [&](Index first, Index count) {
    const auto& [stack, head, fingerprint] = tuning.predictor;
    Buffer<float> buffer;
    const MatrixView<float> features = reserve_features(buffer, count, stack.n_features());
    tuning.job.begin("coding", count);
    compute_features(stack, tuning.examples.X, &tuning.examples.rows[first], {}, features, tuning.job);
    return head.evaluate(head.score_rows(features, tuning.job), tuning.examples.targets(first, count));
  };
  const Score held = score(tuning.n_train, tuning.n_held());
  return {{score(0, std::min(tuning.n_train, tuning.n_held())).loss}, {held.loss}, {held.accuracy}};
}

}  // namespace

template <class T>
EpochReport Tuning<T>::start(MatrixView<const float> features) {
  const WeightedRows targets = examples.targets(0, examples.size());
  has_own_examples = was_fitted_to(given_head, features, targets, job);
  if (has_own_examples) predictor.head = solve_head(features, n_train);
  const Matrix<double> scores = predictor.head.score_rows(features, job);
  judge = Judge::against(predictor.head, scores, targets, n_train, !has_own_examples);
  if (!has_own_examples && examples.size() <= kMaxTrialRows) {
    judge.is_convinced =
        Judge::against(given_head, scores, targets, 0, true)
            .accepts(given_head, try_correction(given_head, features, targets, job), targets);
  }
  return report(features);
}

template <class T>
EpochReport Tuning<T>::report(MatrixView<const float> features) const {
  const Head& head = predictor.head;
  const Matrix<double> scores = head.score_rows(features.middle_rows(0, n_train), job);
  return report(head.evaluate(scores, examples.targets(0, n_train)).loss,
                features.middle_rows(n_train, n_held()));
}

template <class T>
EpochReport Tuning<T>::report(double training_loss, MatrixView<const float> held_features) const {
  Matrix<double> scores = predictor.head.score_rows(held_features, job);
  const Score validation = predictor.head.evaluate(scores, held_targets());
  return {training_loss, validation, std::move(scores)};
}

template <class T>
Head Tuning<T>::solve_head(MatrixView<const float> features, Index count) const {
  const MatrixView<const float> inputs = features.middle_rows(0, count);
  const WeightedRows targets = examples.targets(0, count);
  Head head = has_own_examples ? fit_head(inputs, targets, given_head, job)
                               : correct_head(given_head, inputs, targets, job);
  head.class_shares = given_head.class_shares;
  const Index n_others = examples.size() - count;
  head.calibrate(head.score_rows(features.middle_rows(count, n_others), job),
                 examples.targets(count, n_others));
  return head;
}

template <class T>
FinetuneHistory finetune(Predictor<T>& predictor, const DeepOptions& layout, const Examples& examples,
                         const FinetuneOptions& options, std::uint64_t seed, const Checkpoints& checkpoints,
                         Job& job) {
  validate(options);
  const Index count = examples.size();
  require(count >= 2, "X must have at least 2 different rows, to hold one out");
  const auto n_held =
      static_cast<Index>(std::llround(options.validation_fraction * static_cast<double>(count)));
  Tuning<T> tuning{predictor, examples, options, count - std::clamp<Index>(n_held, 1, count - 1), job};
  // Convolutions remember their examples, so none of those could judge an epoch.
  if (predictor.stack.convolutions && predictor.fingerprint == examples.fingerprint(job))
    return start_alone(tuning);
  const std::unique_ptr<TuningRule<T>> rule =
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
    state.put_part("judge", tuning.judge.state());
    state.put_scalar("has_own_examples", tuning.has_own_examples);
    checkpoints.save("epoch", std::move(state));
  };
  if (const std::optional<State> saved = recall(checkpoints, "epoch")) {
    history = history_from_state(saved->part("history"));
    predictor = Predictor<T>::from_state(layout, saved->part("best"), job);
    tuning.predictor = Predictor<T>::from_state(layout, saved->part("latest"), job);
    require(n_reports() > 0 && tuning.predictor.head.n_outputs() == examples.outputs.cols,
            "the checkpoint belongs to another call");
    tuning.flip = history.flip;
    tuning.shift = history.shift;
    tuning.has_own_examples = saved->scalar<bool>("has_own_examples");
    tuning.judge = Judge::from_state(saved->part("judge"), tuning.n_held(), !tuning.has_own_examples);
    if (n_reports() <= options.n_epochs) rule->resume(saved->part("rule"));
  } else {
    record(history, rule->start(), tuning);
    history.flip = tuning.flip;
    history.shift = tuning.shift;
    save();
  }
  while (n_reports() <= options.n_epochs) {
    if (record(history, rule->run_epoch(n_reports() - 1), tuning)) predictor = rule->result();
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
