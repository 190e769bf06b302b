#include <stdexcept>

#include "fewatoms/bidirectional.hpp"
#include "fewatoms/deep.hpp"
#include "fewatoms/dictionary_learning.hpp"
#include "fewatoms/local_network.hpp"
#include "fewatoms/map.hpp"
#include "fewatoms/whitening.hpp"
#include "fuzz.hpp"

namespace fewatoms::fuzz {
namespace {

constexpr Index kRows = 12;
constexpr Index kMaxWidth = 1 << 12;

struct Cancelled : std::exception {};

// A sound model may ask for any amount of work. A call that does not even answer its monitor is a finding.
const Execution kBrief{1, [](const Progress&) { throw Cancelled{}; }};

Matrix<float> inputs(Index width) {
  if (width > kMaxWidth) throw Cancelled{};
  Matrix<float> X(kRows, width);
  detail::Random random;
  for (float& value : X.values) value = static_cast<float>(random.normal());
  return X;
}

// Each step runs even if the one before was refused.
template <class... Steps>
void attempt(const Steps&... steps) {
  const auto one = [](const auto& step) {
    try {
      step();
    } catch (const std::invalid_argument&) {
      return;
    } catch (const std::length_error&) {
      return;
    } catch (const std::runtime_error&) {  // A solver that cannot verify its answer says so.
      return;
    } catch (const Cancelled&) {
      return;
    }
  };
  (one(steps), ...);
}

template <class T>
void use(SparseEncoder<T>& encoder) {
  encoder.encode(inputs(encoder.n_features()), {}, kBrief);
}

template <class T>
void use(DictionaryLearner<T>& learner) {
  const Matrix<float> X = inputs(learner.is_started() ? learner.dictionary().cols : 4);
  attempt([&] { learner.encode(X, {}, kBrief); }, [&] { learner.history(); }, [&] { learner.usage(); },
          [&] { learner.partial_fit(X, kBrief); });
}

template <class T>
void use(Whitener<T>& whitener) {
  const Matrix<float> X = inputs(static_cast<Index>(whitener.moments().mean.size()));
  const auto transform = [&] {
    const Whitening<T> whitening = whitener.whitening(kBrief);
    Matrix<T> white(kRows, whitening.n_outputs());
    whitening.transform(X, white.view(), kBrief);
  };
  attempt(transform, [&] { whitener.partial_fit(X, kBrief); }, transform);
}

template <class Network>
void use_grids(Network& network) {
  const Matrix<float> X = inputs(network.n_features());
  const std::vector<std::int32_t> y(kRows);
  const Labels labels = network.n_classes() > 0 ? Labels{y.data(), kRows, network.n_classes()} : Labels{};
  attempt([&] { network.predict_proba(X, kBrief); }, [&] { network.winners(X, 2, 0, kBrief); },
          [&] { network.weights(0); }, [&] { network.imagine(labels, 0, kBrief); },
          [&] { network.summary(0); }, [&] { network.forget_samples(kBrief); },
          [&] { network.partial_fit(X, labels, kBrief); }, [&] { network.predict(X, kBrief); });
}

template <class T>
void use(BidirectionalNetwork<T>& network) {
  attempt([&] { network.encode(inputs(network.n_features()), kBrief); }, [&] { use_grids(network); });
}

template <class T>
void use(LocalNetwork<T>& network) {
  attempt([&] { network.filters(); }, [&] { network.features(inputs(network.n_features()), kBrief); },
          [&] { use_grids(network); });
}

template <class T>
void use(SelfOrganizingMap<T>& map) {
  const Matrix<float> X = inputs(map.n_features());
  attempt([&] { map.best_cells(X, 2, kBrief); }, [&] { map.encode(X, kBrief); },
          [&] { map.partial_fit(X, kBrief); }, [&] { map.errors(X, kBrief); });
}

template <class T>
void use(DeepSparseNetwork<T>& network) {
  const Matrix<float> X = inputs(network.options().input.size());
  const auto finetune = [&] {
    const auto outputs = static_cast<Index>(network.head().bias.size());
    Matrix<float> classes(kRows, 1);
    for (Index i = 0; i < kRows; ++i) classes(i, 0) = static_cast<float>(i % 2);
    FinetuneOptions options;
    options.n_epochs = 1;
    attempt([&] { network.finetuned(X, {classes, outputs}, options, {}, kBrief); },
            [&] { network.finetuned(X, {inputs(outputs), 0}, options, {}, kBrief); });
  };
  attempt([&] { network.transform(X, kBrief); }, [&] { network.probabilities(X, kBrief); },
          [&] { network.patterns(0); }, finetune);
}

template <class Model>
void restore_and_use_as(const State& state) {
  attempt([&] {
    Model model = Model::from_state(state);
    attempt([&] { use(model); });
    model.state();
  });
}

template <template <class> class... Models>
void restore_and_use_as_each(const State& state) {
  (restore_and_use_as<Models<float>>(state), ...);
  (restore_and_use_as<Models<double>>(state), ...);
}

}  // namespace

void restore_and_use(const State& state) {
  restore_and_use_as_each<SparseEncoder, DictionaryLearner, Whitener, BidirectionalNetwork, LocalNetwork,
                          SelfOrganizingMap, DeepSparseNetwork>(state);
}

}  // namespace fewatoms::fuzz
