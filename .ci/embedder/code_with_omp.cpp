// code_with_omp FILE: codes the file's X against its D, and adds the codes and the SIMD level to it.
#include <Eigen/Core>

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
  const auto codes = fa::omp<float>(X, fa::Samples(D.data(), D.cols(), D.rows()), options);
  state.put("values", codes.values.data(), {codes.values.size()});
  state.texts["simd"] = fa::configuration().simd;
  fa::write_state(state, argv[1]);
  return 0;
}
