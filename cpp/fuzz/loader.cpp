// libFuzzer's entry points. An input is a model file, and any outcome but a clear refusal or a working model
// is a finding.
#include <algorithm>
#include <cstring>
#include <optional>
#include <stdexcept>
#include <string>

#include "fewatoms/model_file.hpp"
#include "fuzz.hpp"
#include "io/container.hpp"

namespace {

using fewatoms::State;

const fewatoms::Execution kSerial{1, {}};

std::optional<State> parse(const std::uint8_t* data, std::size_t size) {
  const auto read = [&](char* target, std::size_t count) {
    std::memcpy(target, data, count);
    data += count;
  };
  fewatoms::detail::Job job(kSerial);
  try {
    return fewatoms::detail::read_container(read, size, job);
  } catch (const std::invalid_argument&) {
    return std::nullopt;
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::optional<State> state = parse(data, size);
  if (!state) return 0;
  try {
    fewatoms::class_labels(*state);
    fewatoms::fuzz::restore_and_use(*state);
  } catch (const std::invalid_argument&) {
    return 0;
  } catch (const std::length_error&) {
    return 0;
  }
  return 0;
}

// Changed bytes test the container, but its checksum keeps them from the models. So most mutations change the
// state instead, and write a sound file around it.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t max_size,
                                               unsigned seed) {
  fewatoms::detail::Random random{seed};
  std::optional<State> state = random.below(8) == 0 ? std::nullopt : parse(data, size);
  if (!state) return LLVMFuzzerMutate(data, size, max_size);

  do {
    fewatoms::fuzz::mutate(*state, random);
  } while (random.below(3) == 0);
  std::string file;
  fewatoms::detail::Job job(kSerial);
  try {
    fewatoms::detail::write_container(
        *state, [&](const char* bytes, std::size_t count) { file.append(bytes, count); }, job);
  } catch (const std::invalid_argument&) {
    return size;
  }
  if (file.size() > max_size) return size;
  std::copy(file.begin(), file.end(), data);
  return file.size();
}
