#include "preprocessing/patch_cutting.hpp"

#include "simd/level.hpp"

namespace fewatoms::detail {

template <class T>
void copy_patches(const T* image, const PatchGrid& grid, Index first, MatrixView<T> patches) {
  dispatch([&](auto level) { PatchKernels<decltype(level), T>::copy(image, grid, first, patches); });
}

template <class T>
void normalize_patches(MatrixView<T> patches, double epsilon) {
  dispatch([&](auto level) { PatchKernels<decltype(level), T>::normalize(patches, epsilon); });
}

template void copy_patches(const float*, const PatchGrid&, Index, MatrixView<float>);
template void copy_patches(const double*, const PatchGrid&, Index, MatrixView<double>);
template void normalize_patches(MatrixView<float>, double);
template void normalize_patches(MatrixView<double>, double);

}  // namespace fewatoms::detail
