// Checking the memory that a caller provides for a result.
#pragma once

#include "fewatoms/views.hpp"
#include "runtime/check.hpp"

namespace fewatoms::detail {

template <class T>
void require_shape(MatrixView<T> result, Index rows, Index cols, const char* name) {
  require(result.rows == rows && result.cols == cols && rows >= 0 && result.stride >= cols, name,
          " must have shape (", rows, ", ", cols, "), got (", result.rows, ", ", result.cols, ")");
  require(result.data != nullptr || rows == 0, name, " is a null pointer");
}

}  // namespace fewatoms::detail
