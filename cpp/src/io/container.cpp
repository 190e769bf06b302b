#include "io/container.hpp"

#include <algorithm>
#include <string>

#include "io/crc32.hpp"
#include "io/header.hpp"
#include "runtime/check.hpp"
#include "runtime/machine.hpp"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "model files hold numbers as they are in memory");

namespace fewatoms::detail {
namespace {

constexpr std::uint64_t kLengthBytes = 8;
constexpr std::uint64_t kMaxHeaderBytes = 1U << 25U;
// Small enough to be in the cache still when its checksum is taken.
constexpr std::size_t kPieceBytes = 1U << 18U;

// Passes bytes to a sink, or fills them from a source, and keeps their checksum.
template <class Byte>
struct CheckedStream {
  const std::function<void(Byte*, std::size_t)>& move;
  Job& job;
  std::uint32_t crc = 0;

  void pass(Byte* data, std::size_t size) {
    for (std::size_t done = 0; done < size; done += kPieceBytes) {
      const std::size_t piece = std::min(kPieceBytes, size - done);
      job.checkpoint();
      move(data + done, piece);
      crc = crc32(crc, data + done, piece);
    }
  }
};

Header read_header(CheckedStream<char>& stream, std::uint64_t size) {
  require(size > 0, "is empty");
  require(size > kLengthBytes, "is truncated, or not a fewatoms model file: it has only ", size, " bytes");
  std::uint64_t length = 0;
  stream.pass(reinterpret_cast<char*>(&length), kLengthBytes);
  std::string text(1, ' ');
  stream.pass(text.data(), 1);
  require(text == "{" && length > 0 && length <= kMaxHeaderBytes, "is not a fewatoms model file");
  require(length <= size - kLengthBytes, "is truncated: it ends inside its header");
  text.resize(length);
  stream.pass(text.data() + 1, length - 1);

  Header header = parse_header(text);
  const std::uint64_t expected = kLengthBytes + length + header.data_bytes;
  require(size >= expected, "is truncated: it has ", size, " of its ", expected, " bytes");
  require(size == expected, "is damaged: ", size - expected, " bytes follow its end");
  return header;
}

}  // namespace

void write_container(const State& state, const Sink& sink, Job& job) {
  const Header header = header_for(state);
  const std::string text = format_header(header);
  const std::uint64_t length = text.size();
  require(length <= kMaxHeaderBytes, "the model's labels, names and other texts take ", length,
          " bytes, and a model file holds ", kMaxHeaderBytes);

  CheckedStream<const char> stream{sink, job};
  stream.pass(reinterpret_cast<const char*>(&length), kLengthBytes);
  stream.pass(text.data(), text.size());
  for (const TensorEntry& entry : header.tensors) {
    stream.pass(state.tensors.at(entry.name).bytes.data(), entry.bytes);
  }
  sink(reinterpret_cast<const char*>(&stream.crc), kChecksumBytes);
}

State read_container(const Source& source, std::uint64_t size, Job& job) {
  CheckedStream<char> stream{source, job};
  Header header = read_header(stream, size);
  require_memory(static_cast<double>(header.data_bytes), "the saved model");

  State state{{}, std::move(header.texts)};
  for (TensorEntry& entry : header.tensors) {
    Tensor& tensor = state.tensors[entry.name] = Tensor{entry.type, std::move(entry.shape), {}};
    // Growing piece by piece touches new memory between checkpoints, not all at once.
    tensor.bytes.reserve(entry.bytes);
    for (std::size_t done = 0; done < entry.bytes; done = tensor.bytes.size()) {
      tensor.bytes.resize(std::min<std::size_t>(done + kPieceBytes, entry.bytes));
      stream.pass(tensor.bytes.data() + done, tensor.bytes.size() - done);
    }
  }
  std::uint32_t saved_crc = 0;
  source(reinterpret_cast<char*>(&saved_crc), kChecksumBytes);
  require(saved_crc == stream.crc, "is damaged: its checksum does not match");
  return state;
}

}  // namespace fewatoms::detail
