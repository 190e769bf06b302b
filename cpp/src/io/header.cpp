#include "io/header.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <utility>

#include "fewatoms/model_file.hpp"
#include "runtime/check.hpp"

namespace fewatoms {
namespace detail {
namespace {

using Json = nlohmann::json;

constexpr const char* kMetadata = "__metadata__";
constexpr const char* kFormatKey = "format";
constexpr const char* kVersionKey = "format_version";
constexpr const char* kFormat = "fewatoms";

constexpr std::size_t kMaxRank = 8;
constexpr std::uint64_t kMaxBytes = std::uint64_t{1} << 48U;

// In the order of ElementType.
constexpr std::array<std::string_view, 11> kTypeNames = {"F16", "F32", "F64", "I8",  "I16", "I32",
                                                         "I64", "U8",  "U16", "U32", "U64"};

// Whether the type and shape account for exactly the entry's bytes. The extents of an empty tensor are
// bounded too, so that nobody's product of them overflows.
bool is_consistent(const TensorEntry& entry) {
  auto bytes = static_cast<double>(element_size(entry.type));
  bool empty = false;
  for (const Index extent : entry.shape) {
    if (extent < 0) return false;
    empty |= extent == 0;
    bytes *= static_cast<double>(std::max<Index>(extent, 1));
  }
  return entry.shape.size() <= kMaxRank && bytes <= static_cast<double>(kMaxBytes) &&
         entry.bytes == (empty ? 0 : static_cast<std::uint64_t>(bytes));
}

// Names and values from a file go into messages, which must stay short and on one line.
std::string shown(std::string text) {
  text.resize(std::min<std::size_t>(text.size(), 60));
  std::replace_if(text.begin(), text.end(), [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return "'" + text + "'";
}

const Json& member(const Json& object, const char* key) {
  static const Json missing;
  const auto found = object.find(key);
  return found == object.end() ? missing : *found;
}

std::string text_or_empty(const Json& value) { return value.is_string() ? value.get<std::string>() : ""; }

bool is_size_list(const Json& list) {
  return list.is_array() && std::all_of(list.begin(), list.end(), [](const Json& value) {
           return value.is_number_unsigned() && value.get<std::uint64_t>() <= kMaxBytes;
         });
}

// A header with the texts and the version.
Header parse_metadata(const Json& root) {
  const Json& metadata = member(root, kMetadata);
  if (text_or_empty(member(metadata, kFormatKey)) != kFormat) {
    require(root.contains(kChecksum), "is not a fewatoms model file");
    refuse(
        "has the tensors of a fewatoms model but not its metadata: a program that writes a model file again "
        "must pass on the metadata as it is");
  }
  const std::string version = text_or_empty(member(metadata, kVersionKey));
  const bool is_number = !version.empty() && version.size() < 6 && version[0] != '0' &&
                         version.find_first_not_of("0123456789") == std::string::npos;
  require(is_number, "is damaged: its format version is ", shown(version));
  Header header;
  header.version = std::stoi(version);
  require(header.version <= kFormatVersion, "has the newer format version ", version,
          ", and this fewatoms reads up to version ", kFormatVersion, ": upgrade fewatoms");
  for (auto item = metadata.begin(); item != metadata.end(); ++item) {
    require(item->is_string(), "is damaged: its metadata ", shown(item.key()), " is not text");
    if (item.key() != kFormatKey && item.key() != kVersionKey)
      header.texts[item.key()] = item->get<std::string>();
  }
  return header;
}

struct PlacedEntry {
  std::uint64_t begin = 0;
  TensorEntry entry;
};

PlacedEntry parse_tensor(const std::string& name, const Json& fields) {
  const auto type = static_cast<std::size_t>(
      std::find(kTypeNames.begin(), kTypeNames.end(), text_or_empty(member(fields, "dtype"))) -
      kTypeNames.begin());
  const Json& shape = member(fields, "shape");
  const Json& offsets = member(fields, "data_offsets");
  require(type < kTypeNames.size() && is_size_list(shape) && is_size_list(offsets) && offsets.size() == 2,
          "is damaged: tensor ", shown(name), " lacks a valid type, shape or position");
  const auto begin = offsets[0].get<std::uint64_t>();
  TensorEntry entry{name, static_cast<ElementType>(type), {}, offsets[1].get<std::uint64_t>() - begin};
  for (const Json& extent : shape) entry.shape.push_back(extent.get<Index>());
  require(is_consistent(entry), "is damaged: the size of tensor ", shown(name), " does not match its shape");
  return {begin, std::move(entry)};
}

}  // namespace

Header header_for(const State& state, int version) {
  for (const char* name : {kMetadata, kChecksum, kFormatKey, kVersionKey}) {
    require(!state.has(name), "the name '", name, "' is reserved in model files");
  }
  Header header{state.texts, {}, kChecksumBytes, version};
  for (const Index width : {8, 4, 2, 1}) {
    for (const auto& [name, tensor] : state.tensors) {
      if (element_size(tensor.type) != width) continue;
      require(tensor.type != ElementType::kBool, "tensor ", shown(name), " must hold its booleans as kUint8");
      require(tensor.type != ElementType::kBFloat16, "tensor ", shown(name), " cannot be saved as kBFloat16");
      header.tensors.push_back({name, tensor.type, tensor.shape, tensor.bytes.size()});
      require(is_consistent(header.tensors.back()), "tensor ", shown(name), " has more than ", kMaxRank,
              " dimensions, or a size that does not match its shape");
      header.data_bytes += tensor.bytes.size();
    }
  }
  header.tensors.push_back({kChecksum, ElementType::kUint8, {kChecksumBytes}, kChecksumBytes});
  return header;
}

std::string format_header(const Header& header) {
  Json root;
  Json& metadata = root[kMetadata];
  for (const auto& [name, text] : header.texts) metadata[name] = text;
  metadata[kFormatKey] = kFormat;
  metadata[kVersionKey] = std::to_string(header.version);

  std::uint64_t offset = 0;
  for (const TensorEntry& entry : header.tensors) {
    Json& fields = root[entry.name];
    fields["dtype"] = std::string(kTypeNames[static_cast<std::size_t>(entry.type)]);
    fields["shape"] = entry.shape;
    fields["data_offsets"].push_back(offset);
    offset += entry.bytes;
    fields["data_offsets"].push_back(offset);
  }

  try {
    std::string text = root.dump();
    text.resize((text.size() + 7) / 8 * 8, ' ');
    return text;
  } catch (const Json::type_error&) {
    refuse("the names and texts of a state must be UTF-8");
  }
}

Header parse_header(std::string_view text) {
  const Json root = Json::parse(text.begin(), text.end(), nullptr, /*allow_exceptions=*/false);
  require(root.is_object(), "is damaged, or not a fewatoms model file: its header is not valid JSON");
  Header header = parse_metadata(root);

  // Empty tensors come before the one that starts where they do.
  std::multimap<std::pair<std::uint64_t, std::uint64_t>, TensorEntry> by_position;
  for (auto item = root.begin(); item != root.end(); ++item) {
    if (item.key() == kMetadata) continue;
    PlacedEntry placed = parse_tensor(item.key(), *item);
    const std::pair position(placed.begin, placed.entry.bytes);
    by_position.emplace(position, std::move(placed.entry));
  }
  for (auto& [position, entry] : by_position) {
    require(position.first == header.data_bytes, "is damaged: tensor ", shown(entry.name),
            " overlaps another or follows a gap");
    header.data_bytes += entry.bytes;
    header.tensors.push_back(std::move(entry));
  }
  require(root.contains(kChecksum), "has lost its checksum, the tensor ", kChecksum,
          ": a program that writes a model file again must keep every tensor");
  return header;
}

}  // namespace detail

std::vector<std::string> class_labels(const State& state) {
  if (!state.has("labels")) return {};
  const std::string_view text = state.text("labels");
  const auto list = detail::Json::parse(text.begin(), text.end(), nullptr, /*allow_exceptions=*/false);
  detail::require(list.is_array(), "the saved model's labels are not a list");
  std::vector<std::string> labels;
  for (const detail::Json& label : list) {
    detail::require(label.is_string(), "the saved model's labels are not all text");
    labels.push_back(label.get<std::string>());
  }
  return labels;
}

}  // namespace fewatoms
