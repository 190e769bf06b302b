#include <doctest/doctest.h>

#include <algorithm>
#include <functional>
#include <limits>
#include <numeric>
#include <stdexcept>

#include "fewatoms/bidirectional.hpp"
#include "runtime/random.hpp"

namespace fewatoms {
namespace {

using Network = BidirectionalNetwork<float>;

// Three classes, each bright in its own third of the features.
struct Stripes {
  Stripes() {
    detail::Random random;
    for (Index i = 0; i < X.rows; ++i) {
      classes.push_back(static_cast<std::int32_t>(i % 3));
      for (Index j = 0; j < X.cols; ++j)
        X(i, j) = static_cast<float>(random.uniform() + (j % 3 == i % 3 ? 2 : 0));
    }
  }

  Labels y() const { return {classes.data(), X.rows, 3}; }

  Matrix<float> X{700, 67};
  std::vector<std::int32_t> classes;
};

BidirectionalOptions options_for(LearningRule rule, std::vector<Grid> grids) {
  BidirectionalOptions options;
  options.rule = rule;
  options.grids = std::move(grids);
  options.n_epochs = 1;
  return options;
}

TEST_CASE("every kind of bidirectional network learns, imagines and resumes") {
  const Stripes data;
  std::vector<BidirectionalOptions> kinds{options_for(LearningRule::kContrastive, {{9, 13}}),
                                          options_for(LearningRule::kContrastive, {{5, 4}, {3, 3}}),
                                          options_for(LearningRule::kPaper, {{9, 13}, {4, 5}}),
                                          options_for(LearningRule::kPaper, {{6, 7}})};
  kinds[2].pretrain_grids = {{5, 6}, {4, 4}};
  kinds[2].pretrain_samples = 200;
  kinds[3].n_nonzero = 2;
  for (const BidirectionalOptions& options : kinds) {
    Network network = Network::fit(data.X, data.y(), options);
    // The published rule with two layers is by far the weakest.
    const std::vector<std::int32_t> predicted = network.predict(data.X);
    CHECK(std::inner_product(predicted.begin(), predicted.end(), data.classes.begin(), 0, std::plus<>(),
                             std::equal_to<>()) > 500);
    CHECK(network.predict(network.imagine({data.classes.data(), 3}, 1)) ==
          std::vector<std::int32_t>{0, 1, 2});

    Network restored = Network::from_state(network.state());
    const std::vector<std::int32_t> fourth(data.X.rows, 3);
    for (Network* learner : {&network, &restored})
      learner->partial_fit(data.X, {fourth.data(), data.X.rows, 4});
    CHECK(restored.weights(0).values == network.weights(0).values);
    CHECK(restored.summary(0).class_probabilities.cols == 4);
  }
}

TEST_CASE("weights leave samples out of a bidirectional network, and bad ones are named") {
  const Stripes data;
  std::vector<double> weights(data.X.rows, 2);
  for (Index i = 0; i < data.X.rows; i += 3) weights[i] = 0;
  Labels y = data.y();
  y.weights = weights.data();
  Network network = Network::fit(data.X, y, options_for(LearningRule::kContrastive, {{4, 4}}));
  const std::vector<std::int32_t> predicted = network.predict(data.X);
  CHECK(std::count(predicted.begin(), predicted.end(), 0) == 0);
  CHECK(predicted[2] == 2);
  weights[5] = -1;
  CHECK_THROWS_WITH(network.partial_fit(data.X, y), doctest::Contains("row 5"));
}

TEST_CASE("a map learns without labels") {
  const Stripes data;
  BidirectionalOptions options = options_for(LearningRule::kPaper, {{4, 5}});
  CHECK_THROWS_WITH(Network::fit(data.X, {}, options), doctest::Contains("y is missing"));
  options.top_down = {0};
  const Network map = Network::fit(data.X, {}, options);
  CHECK(map.encode(data.X).atoms[0] == map.winners(data.X).cells(0, 0));
  CHECK(map.errors(data.X).quantization < 0.3);
  CHECK_THROWS_WITH(map.predict(data.X), doctest::Contains("without labels"));
}

TEST_CASE("a bidirectional network names bad input, and stays as it was") {
  Stripes data;
  CHECK_THROWS_WITH(Network(67, options_for(LearningRule::kPaper, {{0, 3}})), doctest::Contains("grids"));
  Network network(67, options_for(LearningRule::kContrastive, {{3, 3}}));
  CHECK_THROWS_AS(network.predict(data.X), std::invalid_argument);
  CHECK_THROWS_WITH(network.weights(1), doctest::Contains("layer"));
  CHECK_THROWS_WITH(network.partial_fit(data.X, {data.classes.data(), 700, 2}),
                    doctest::Contains("y has the label"));
  CHECK_THROWS_WITH(network.partial_fit(data.X.view().middle_cols(0, 5), data.y()),
                    doctest::Contains("X has 5"));
  data.X(699, 0) = std::numeric_limits<float>::infinity();
  CHECK_THROWS_WITH(network.partial_fit(data.X, data.y()), doctest::Contains("row 699"));
  CHECK(network.n_samples_seen() == 0);
  CHECK(network.n_classes() == 0);
}

}  // namespace
}  // namespace fewatoms
