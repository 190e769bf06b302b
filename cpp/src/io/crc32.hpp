// The CRC-32 of zlib, gzip and PNG.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace fewatoms::detail {

constexpr std::size_t kCrcStride = 16;

// Table k gives the effect of a byte that k more bytes follow, so that a whole stride is looked up at once.
inline constexpr auto kCrcTables = [] {
  std::array<std::array<std::uint32_t, 256>, kCrcStride> tables{};
  for (std::uint32_t byte = 0; byte < 256; ++byte) {
    std::uint32_t crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1U) ^ ((crc & 1U) * 0xEDB88320U);
      table[byte] = crc;
    }
  }
  return tables;
}();

/// Continues `crc`, which starts at 0, over more bytes.
inline std::uint32_t crc32(std::uint32_t crc, const char* data, std::size_t size) {
  crc = ~crc;
  for (; size >= kCrcStride; data += kCrcStride, size -= kCrcStride) {
    std::uint32_t next = 0;
    for (std::size_t i = 0; i < kCrcStride; ++i) {
      const std::uint32_t carried = i < 4 ? crc >> (8 * i) : 0;
      next ^= kCrcTables[kCrcStride - 1 - i][(static_cast<unsigned char>(data[i]) ^ carried) & 0xFFU];
    }
    crc = next;
  }
  for (; size > 0; ++data, --size) {
    crc = (crc >> 8U) ^ kCrcTables[0][(static_cast<unsigned char>(*data) ^ crc) & 0xFFU];
  }
  return ~crc;
}

}  // namespace fewatoms::detail
