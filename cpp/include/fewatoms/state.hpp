// A model taken apart into named arrays and texts. Model files and Python's pickle both go through it.
#pragma once

#include <cstring>
#include <map>
#include <string>
#include <vector>

#include "fewatoms/views.hpp"

namespace fewatoms {

struct Tensor {
  ElementType type = ElementType::kUint8;
  std::vector<Index> shape;
  std::vector<char> bytes;  ///< C order.
};

/// A state may come from a damaged file, so every getter checks type and shape, and throws
/// std::invalid_argument with the entry's name.
class State {
 public:
  /// In an expected shape: any size.
  static constexpr Index kAny = -1;

  std::map<std::string, Tensor> tensors;
  std::map<std::string, std::string> texts;

  bool has(const std::string& name) const { return tensors.count(name) + texts.count(name) > 0; }

  template <class T>
  void put(const std::string& name, const T* values, std::vector<Index> shape) {
    put_bytes(name, element_type_of<T>(), values, std::move(shape));
  }
  template <class T>
  void put_scalar(const std::string& name, T value) {
    put(name, &value, {});
  }
  template <class T>
  void put_vector(const std::string& name, const std::vector<T>& values) {
    put(name, values.data(), {static_cast<Index>(values.size())});
  }
  template <class T>
  void put_matrix(const std::string& name, const Matrix<T>& matrix) {
    put(name, matrix.values.data(), {matrix.rows, matrix.cols});
  }
  /// Adds the entries of `part` as "prefix.name".
  void put_part(const std::string& prefix, State part);

  /// The entry `name`, whose floating-point values are all finite.
  const Tensor& tensor(const std::string& name, ElementType type, const std::vector<Index>& shape) const;
  const std::string& text(const std::string& name) const;
  /// The entries that put_part stored under `prefix`.
  State part(const std::string& prefix) const;

  template <class T>
  T scalar(const std::string& name) const {
    const Tensor& entry = tensor(name, element_type_of<T>(), {});
    if constexpr (std::is_same_v<T, bool>) {
      return entry.bytes[0] != 0;
    } else {
      return values_of<T>(entry)[0];
    }
  }
  template <class T>
  std::vector<T> vector(const std::string& name, Index size = kAny) const {
    return values_of<T>(tensor(name, element_type_of<T>(), {size}));
  }
  template <class T>
  Matrix<T> matrix(const std::string& name, Index rows = kAny, Index cols = kAny) const {
    const Tensor& entry = tensor(name, element_type_of<T>(), {rows, cols});
    Matrix<T> result;
    result.rows = entry.shape[0];
    result.cols = entry.shape[1];
    result.values = values_of<T>(entry);
    return result;
  }

 private:
  void put_bytes(const std::string& name, ElementType type, const void* values, std::vector<Index> shape);

  template <class T>
  static std::vector<T> values_of(const Tensor& entry) {
    std::vector<T> values(entry.bytes.size() / sizeof(T));
    if (!values.empty()) std::memcpy(values.data(), entry.bytes.data(), values.size() * sizeof(T));
    return values;
  }
};

}  // namespace fewatoms
