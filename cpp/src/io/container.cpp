#include "io/container.hpp"

#include <algorithm>
#include <string>

#include "io/crc32.hpp"
#include "io/header.hpp"
#include "io/migration.hpp"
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

std::string read_header_text(CheckedStream<char>& stream, std::uint64_t size) {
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
  return text;
}

Tensor read_tensor(CheckedStream<char>& stream, const TensorEntry& entry) {
  Tensor tensor{entry.type, entry.shape, {}};
  // Growing piece by piece touches new memory between checkpoints, not all at once.
  tensor.bytes.reserve(entry.bytes);
  for (std::size_t done = 0; done < entry.bytes; done = tensor.bytes.size()) {
    tensor.bytes.resize(std::min<std::size_t>(done + kPieceBytes, entry.bytes));
    stream.pass(tensor.bytes.data() + done, tensor.bytes.size() - done);
  }
  return tensor;
}

// Writes all of a file but its checksum, and returns that.
std::uint32_t write_content(const State& state, int version, const Sink& sink, Job& job) {
  const Header header = header_for(state, version);
  const std::string text = format_header(header);
  const std::uint64_t length = text.size();
  require(length <= kMaxHeaderBytes, "the model's labels, names and other texts take ", length,
          " bytes, and a model file holds ", kMaxHeaderBytes);

  CheckedStream<const char> stream{sink, job};
  stream.pass(reinterpret_cast<const char*>(&length), kLengthBytes);
  stream.pass(text.data(), text.size());
  for (const TensorEntry& entry : header.tensors) {
    if (entry.name != kChecksum) stream.pass(state.tensors.at(entry.name).bytes.data(), entry.bytes);
  }
  return stream.crc;
}

}  // namespace

void write_container(const State& state, const Sink& sink, Job& job) {
  const std::uint32_t crc = write_content(state, kFormatVersion, sink, job);
  sink(reinterpret_cast<const char*>(&crc), kChecksumBytes);
}

State read_container(const Source& source, std::uint64_t size, Job& job) {
  CheckedStream<char> stream{source, job};
  const std::string text = read_header_text(stream, size);
  Header header = parse_header(text);
  const std::uint64_t expected = kLengthBytes + text.size() + header.data_bytes;
  require(size >= expected, "is truncated: it has ", size, " of its ", expected, " bytes");
  require(size == expected, "is damaged: ", size - expected, " bytes follow its end");
  require_memory(static_cast<double>(header.data_bytes), "the saved model");

  State state{{}, std::move(header.texts)};
  std::uint32_t saved_crc = 0;
  for (const TensorEntry& entry : header.tensors) {
    if (entry.name == kChecksum) {
      require(entry.bytes == kChecksumBytes, "is damaged: its checksum has ", entry.bytes, " bytes");
      source(reinterpret_cast<char*>(&saved_crc), kChecksumBytes);
    } else {
      state.tensors[entry.name] = read_tensor(stream, entry);
    }
  }
  if (saved_crc != stream.crc) {
    require(text != format_header(header_for(state, header.version)),
            "is damaged: its checksum does not match");
    // Another program has laid the file out in its own way. A state has only one layout of ours, which the
    // checksum describes.
    const auto discard = [](const char*, std::size_t) {};
    require(saved_crc == write_content(state, header.version, discard, job),
            "was written again by another program, and its checksum does not match: its tensors or metadata "
            "were changed, or it is damaged");
  }
  if (header.version == 1) upgrade_version_1(state);
  return state;
}

}  // namespace fewatoms::detail
