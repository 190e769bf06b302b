#include <doctest/doctest.h>

#include <fstream>
#include <iterator>
#include <random>
#include <stdexcept>

#include "fewatoms/model_file.hpp"
#include "io/crc32.hpp"

namespace fewatoms {
namespace {

namespace fs = std::filesystem;

struct Folder {
  fs::path root = fs::temp_directory_path() / ("fewatoms-" + std::to_string(std::random_device()()));
  fs::path path = root / "model";
  Folder() { fs::create_directory(root); }
  ~Folder() { fs::remove_all(root); }

  std::string content() const {
    std::ifstream file(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }
  void overwrite(const std::string& content) const { std::ofstream(path, std::ios::binary) << content; }
};

State example() {
  State state;
  state.put_vector<std::uint8_t>("bytes", {1, 2, 3});
  state.put_vector<double>("values", {0.5, -2});
  state.put_matrix("empty", Matrix<float>(0, 4));
  state.texts["labels"] = R"(["café", "a \"b\""])";
  return state;
}

TEST_CASE("the checksum is zlib's") {
  const std::string text = "The quick brown fox jumps over the lazy dog";
  CHECK(detail::crc32(0, text.data(), text.size()) == 0x414FA339U);
  CHECK(detail::crc32(detail::crc32(0, text.data(), 7), text.data() + 7, text.size() - 7) == 0x414FA339U);
}

TEST_CASE_FIXTURE(Folder, "a state comes back from its file") {
  write_state(example(), path);
  const State state = read_state(path);
  CHECK(state.vector<double>("values") == std::vector<double>{0.5, -2});
  CHECK(state.matrix<float>("empty").cols == 4);
  CHECK(state.tensors.size() == 3);
  CHECK(state.texts == example().texts);
  CHECK(class_labels(state) == std::vector<std::string>{"café", "a \"b\""});
}

TEST_CASE_FIXTURE(Folder, "every cut and every changed byte is refused") {
  write_state(example(), path);
  const std::string whole = content();
  for (std::size_t i = 0; i < whole.size(); ++i) {
    overwrite(whole.substr(0, i));
    CHECK_THROWS_AS(read_state(path), std::invalid_argument);
    std::string changed = whole;
    changed[i] ^= 1;
    overwrite(changed);
    CHECK_THROWS_AS(read_state(path), std::invalid_argument);
  }
}

TEST_CASE_FIXTURE(Folder, "a state that cannot be written leaves the old file and nothing else") {
  write_state(example(), path);
  const std::string before = content();
  State bad = example();
  SUBCASE("a wrong shape") { bad.tensors["values"].shape = {3}; }
  SUBCASE("a reserved name") { bad.texts["format"] = "mine"; }
  SUBCASE("not UTF-8") { bad.texts["note"] = "\xFF"; }
  CHECK_THROWS_AS(write_state(bad, path), std::invalid_argument);
  CHECK(content() == before);
  CHECK(std::distance(fs::directory_iterator(root), {}) == 1);
}

TEST_CASE_FIXTURE(Folder, "the system's refusals are filesystem errors") {
  CHECK_THROWS_AS(read_state(path), fs::filesystem_error);
  CHECK_THROWS_AS(write_state(example(), root / "absent" / "model"), fs::filesystem_error);
}

}  // namespace
}  // namespace fewatoms
