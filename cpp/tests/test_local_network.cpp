#include <doctest/doctest.h>

#include <stdexcept>

#include "fewatoms/local_network.hpp"
#include "runtime/random.hpp"

namespace fewatoms {
namespace {

using Network = LocalNetwork<float>;

// A short bar anywhere in a noisy image: across in class 0, and down in class 1.
struct Bars {
  Bars(const MapShape& shape, Index count, std::uint64_t seed) : X(count, shape.size()) {
    detail::Random random{seed};
    for (float& value : X.values) value = static_cast<float>(0.1 * random.uniform());
    for (Index i = 0; i < count; ++i) {
      classes.push_back(static_cast<std::int32_t>(i % 2));
      const Index corner = random.below(shape.height - 5) * shape.width + random.below(shape.width - 5);
      for (Index step = 0; step < 6; ++step) {
        X(i, (corner + step * (i % 2 == 0 ? 1 : shape.width)) * shape.channels) += 1;
      }
    }
  }

  Labels y(Index first, Index count) const { return {classes.data() + first, count, 2}; }

  Matrix<float> X;
  std::vector<std::int32_t> classes;
};

TEST_CASE("a local layer learns, imagines and resumes, in gray and in color") {
  for (const MapShape shape : {MapShape{17, 19, 1}, MapShape{16, 16, 2}}) {
    const Bars train(shape, 70, 1);
    const Bars test(shape, 40, 2);
    const Network fitted = Network::fit(train.X, train.y(0, 70), {shape}, {});
    REQUIRE(fitted.is_local());
    const std::vector<std::int32_t> predicted = fitted.predict(test.X);
    Index right = 0;
    for (Index i = 0; i < test.X.rows; ++i) right += predicted[i] == test.classes[i] ? 1 : 0;
    CHECK(right >= 36);
    CHECK(fitted.imagine(train.y(0, 3), 0).cols == shape.size());
    CHECK(fitted.weights(0).cols == shape.size());
    CHECK(fitted.filters().weights.cols == fitted.filters().window.size());
    CHECK(Network::from_state(fitted.state()).predict_proba(test.X).values ==
          fitted.predict_proba(test.X).values);
  }
}

TEST_CASE("a local layer's stream may be cut anywhere, and a refused call changes nothing") {
  const MapShape shape{16, 16, 1};
  const Bars data(shape, 40, 1);
  Network at_once({shape, true}, {});
  at_once.partial_fit(data.X, data.y(0, 40));
  Network cut({shape, true}, {});
  for (Index first = 0; first < 40; first += 5) {
    Labels wrong = data.y(first, 5);
    wrong.n_classes = 1;
    CHECK_THROWS_AS(cut.partial_fit(Samples(data.X).middle_rows(first, 5), wrong), std::invalid_argument);
    cut.partial_fit(Samples(data.X).middle_rows(first, 5), data.y(first, 5));
    cut = Network::from_state(cut.state());
  }
  CHECK(cut.predict_proba(data.X).values == at_once.predict_proba(data.X).values);
}

TEST_CASE("a LocalNetwork opens a network of whole inputs") {
  const Bars data({8, 8, 1}, 30, 1);
  const auto whole = BidirectionalNetwork<float>::fit(data.X, data.y(0, 30), {});
  const Network opened = Network::from_state(whole.state());
  CHECK(opened.predict_proba(data.X).values == whole.predict_proba(data.X).values);
  CHECK_THROWS_AS(opened.filters(), std::invalid_argument);
  CHECK(Network::fit(data.X, data.y(0, 30), {{8, 8, 1}}, {}).state().text("model") == "BidirectionalNetwork");
}

}  // namespace
}  // namespace fewatoms
