// code_with_omp FILE: codes the file's X against its D, and adds the codes, the time and the SIMD level to
// it.
#include <Eigen/Core>
#include <algorithm>
#include <ctime>

#include "fewatoms/coding.hpp"
#include "fewatoms/model_file.hpp"

namespace fa = fewatoms;

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  fa::State state = fa::read_state(argv[1]);
  const fa::Matrix<float> X = state.matrix<float>("X");
  const fa::Matrix<float> atoms = state.matrix<float>("D");
  // An atom per column, which in Eigen's order of storage is a row per atom.
  const Eigen::MatrixXf D = Eigen::Map<const Eigen::MatrixXf>(atoms.values.data(), atoms.cols, atoms.rows);

  fa::OmpOptions options;
  options.n_nonzero = state.scalar<std::int64_t>("n_nonzero");
  double seconds = 1e9;
  for (std::int64_t round = 0; round < state.scalar<std::int64_t>("rounds"); ++round) {
    const std::clock_t start = std::clock();
    const auto codes = fa::omp<float>(X, fa::Samples(D.data(), D.cols(), D.rows()), options, {}, {1, {}});
    seconds = std::min(seconds, static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
    state.put("values", codes.values.data(), {codes.values.size()});
  }
  state.put_scalar("seconds", seconds);
  state.texts["simd"] = fa::configuration().simd;
  fa::write_state(state, argv[1]);
  return 0;
}
