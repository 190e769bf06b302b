// run_jobs JOB INPUT MODEL ANSWER: runs JOB on one thread for each line of standard input, and prints a line
// when it is ready and after each run, so that the caller can time it. INPUT holds the rows X, and MODEL is
// the estimator that did the same job in Python. At the end, the last result goes to ANSWER.
#include <algorithm>
#include <functional>
#include <iostream>
#include <stdexcept>
#include <string>

#include "fewatoms/bidirectional.hpp"
#include "fewatoms/deep.hpp"
#include "fewatoms/dictionary_learning.hpp"
#include "fewatoms/model_file.hpp"

namespace fa = fewatoms;

namespace {

using Rows = fa::Matrix<float>;
using Job = std::function<Rows(const Rows& X, const fa::Execution& how)>;

// Only the deep network runs as it was trained. The other models just lend their options.
Job job_named(const std::string& name, const fa::State& model, const fa::State& input) {
  if (name == "coding") {
    return [encoder = fa::SparseEncoder<float>::from_state(model)](const Rows& X, const fa::Execution& how) {
      const auto codes = fa::encode<float>(X, encoder.dictionary(), encoder.coder(), {}, how);
      Rows values(1, codes.values.size());
      std::copy_n(codes.values.data(), values.cols, values.row(0));
      return values;
    };
  }
  if (name == "learning") {
    return [options = fa::DictionaryLearner<float>::from_state(model).options(),
            start = input.matrix<float>("D")](const Rows& X, const fa::Execution& how) {
      fa::DictionaryLearner<float> learner(options, start);
      learner.partial_fit(X, how);
      return learner.dictionary();
    };
  }
  if (name == "whitening") {
    return [options = fa::Whitener<float>::from_state(model).options()](const Rows& X,
                                                                        const fa::Execution& how) {
      fa::Whitener<float> whitener(options);
      whitener.fit(X, how);
      Rows white(X.rows, whitener.whitening().n_outputs());
      whitener.whitening().transform(X, white.view(), how);
      return white;
    };
  }
  if (name == "map") {
    return [options = fa::BidirectionalOptions::from_state(model.part("options"))](const Rows& X,
                                                                                   const fa::Execution& how) {
      return fa::BidirectionalNetwork<float>::fit(X, {}, options, how).weights(0);
    };
  }
  if (name == "deep") {
    return [network = fa::DeepSparseNetwork<float>::from_state(model)](
               const Rows& X, const fa::Execution& how) { return network.transform(X, how); };
  }
  throw std::invalid_argument("no such job: " + name);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 5) throw std::invalid_argument("usage: run_jobs JOB INPUT MODEL ANSWER");
  const fa::State input = fa::read_state(argv[2]);
  const Rows X = input.matrix<float>("X");
  const Job job = job_named(argv[1], fa::read_state(argv[3]), input);
  Rows result;
  for (std::string line; std::cout << "ready\n" << std::flush && std::getline(std::cin, line);) {
    result = job(X, {1, {}});
  }
  fa::State answer;
  answer.put_matrix("result", result);
  fa::write_state(answer, argv[4]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
