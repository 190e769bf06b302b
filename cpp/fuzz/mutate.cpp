#include <algorithm>
#include <cstring>
#include <iterator>
#include <limits>

#include "fuzz.hpp"

namespace fewatoms::fuzz {
namespace {

using detail::Random;

constexpr double kMaxTensorBytes = 1 << 16;

template <class Values>
auto& any_of(Values& values, Random& random) {
  return *std::next(std::begin(values), random.below(static_cast<Index>(std::size(values))));
}

template <class T>
void set_some(Tensor& tensor, T value, Random& random) {
  const auto count = static_cast<Index>(tensor.bytes.size()) / element_size(tensor.type);
  const bool all = random.below(4) == 0;
  const Index first = all ? 0 : random.below(count);
  for (Index i = first; i < (all ? count : first + 1); ++i) {
    std::memcpy(tensor.bytes.data() + i * element_size(tensor.type), &value, element_size(tensor.type));
  }
}

template <class T>
void set_real(Tensor& tensor, Random& random) {
  using Limits = std::numeric_limits<T>;
  const T values[] = {
      0, 1, -1, 0.5, 2, 1e-20, 1e10, 1e20, Limits::max(), Limits::lowest(), Limits::denorm_min()};
  set_some(tensor, any_of(values, random), random);
}

void set_integer(Tensor& tensor, Random& random) {
  // Little-endian, so a narrower type takes the low bytes.
  const std::uint64_t power = std::uint64_t{1} << random.below(8 * element_size(tensor.type));
  const std::uint64_t values[] = {0, 1, ~std::uint64_t{0}, power, power - 1, random.next() % 20};
  set_some(tensor, any_of(values, random), random);
}

// Repeats or cuts the values to fill the new shape.
void reshape(Tensor& tensor, const std::vector<Index>& shape) {
  auto bytes = static_cast<double>(element_size(tensor.type));
  for (const Index extent : shape) bytes *= static_cast<double>(extent);
  if (bytes > kMaxTensorBytes) return;
  const std::size_t old_size = tensor.bytes.size();
  tensor.shape = shape;
  tensor.bytes.resize(static_cast<std::size_t>(bytes));
  for (std::size_t i = old_size; old_size > 0 && i < tensor.bytes.size(); ++i) {
    tensor.bytes[i] = tensor.bytes[i - old_size];
  }
}

Index other_extent(Index extent, Random& random) {
  const Index values[] = {0,
                          1,
                          extent + 1,
                          std::max<Index>(extent - 1, 0),
                          2 * extent,
                          random.below(70),
                          Index{1} << random.below(40)};
  return any_of(values, random);
}

// A size that is changed wherever it occurs passes the checks that compare one entry with another.
void replace_size(State& state, Index old_size, Index new_size) {
  for (auto& [name, tensor] : state.tensors) {
    std::vector<Index> shape = tensor.shape;
    std::replace(shape.begin(), shape.end(), old_size, new_size);
    reshape(tensor, shape);
    if (tensor.type == ElementType::kInt64 && shape.empty() && state.scalar<std::int64_t>(name) == old_size) {
      std::memcpy(tensor.bytes.data(), &new_size, sizeof(new_size));
    }
  }
}

void mutate_bytes(char* data, std::size_t size) {
  if (size > 0) LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(data), size, size);
}

void mutate_text(State& state, Random& random) {
  if (state.texts.empty()) return;
  auto& [name, text] = any_of(state.texts, random);
  if (random.below(4) == 0) {
    state.texts.erase(std::string(name));
    return;
  }
  const std::size_t size = text.size();
  text.resize(size + 16);
  text.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(text.data()), size, text.size()));
}

void mutate_values(Tensor& tensor, Random& random) {
  if (tensor.bytes.empty() || random.below(4) == 0) {
    mutate_bytes(tensor.bytes.data(), tensor.bytes.size());
  } else if (tensor.type == ElementType::kFloat32) {
    set_real<float>(tensor, random);
  } else if (tensor.type == ElementType::kFloat64) {
    set_real<double>(tensor, random);
  } else {
    set_integer(tensor, random);
  }
}

}  // namespace

void mutate(State& state, Random& random) {
  const Index choice = random.below(16);
  if (choice == 0 || state.tensors.empty()) return mutate_text(state, random);

  auto& [name, tensor] = any_of(state.tensors, random);
  std::vector<Index> shape = tensor.shape;
  if (choice == 1) {
    state.tensors.erase(std::string(name));
  } else if (choice == 2) {
    tensor = Tensor(any_of(state.tensors, random).second);
  } else if (choice < 5 && !shape.empty()) {
    Index& extent = any_of(shape, random);
    extent = other_extent(extent, random);
    reshape(tensor, shape);
  } else if (choice < 7 && !shape.empty()) {
    const Index extent = any_of(shape, random);
    replace_size(state, extent, other_extent(extent, random));
  } else {
    mutate_values(tensor, random);
  }
}

}  // namespace fewatoms::fuzz
