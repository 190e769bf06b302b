#include "fewatoms/execution.hpp"
#include "runtime/job.hpp"
#include "simd/level.hpp"

namespace fewatoms {

Configuration configuration() {
  Configuration result;
  result.version = FEWATOMS_VERSION;
  result.simd_available = detail::available_levels();
  result.simd = result.simd_available[detail::active_level()];
#ifdef _OPENMP
  result.openmp = true;
#endif
  result.default_threads = detail::default_threads();
#ifdef __clang__
  result.compiler = __VERSION__;
#else
  result.compiler = "GCC " __VERSION__;
#endif
  return result;
}

}  // namespace fewatoms
