// The JSON header of a model file.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "fewatoms/state.hpp"

namespace fewatoms::detail {

/// We end a file with the CRC-32 of all that precedes it, and list that as the last tensor.
constexpr const char* kChecksum = "__crc32__";
constexpr std::uint64_t kChecksumBytes = 4;

constexpr int kFormatVersion = 2;

struct TensorEntry {
  std::string name;
  ElementType type = ElementType::kUint8;
  std::vector<Index> shape;
  std::uint64_t bytes = 0;
};

struct Header {
  std::map<std::string, std::string> texts;
  std::vector<TensorEntry> tensors;  ///< In the order of their data, which has no gaps. With the checksum.
  std::uint64_t data_bytes = 0;
  int version = kFormatVersion;
};

/// Lays out a state so that every tensor is aligned.
Header header_for(const State& state, int version = kFormatVersion);

/// The JSON text, padded to a multiple of 8 bytes.
std::string format_header(const Header& header);

/// Throws std::invalid_argument with a reason that completes "the file ...".
Header parse_header(std::string_view text);

}  // namespace fewatoms::detail
