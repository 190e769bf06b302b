#include "fewatoms/model_file.hpp"

#include <cerrno>
#include <cstdio>
#include <memory>
#include <random>
#include <system_error>

#ifdef _WIN32
#include <io.h>
#else
#include <unistd.h>
#endif

#include "io/container.hpp"
#include "io/permissions.hpp"
#include "runtime/check.hpp"

namespace fewatoms {
namespace {

namespace fs = std::filesystem;
using detail::require;

struct Close {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Close>;

File open_to_read(const fs::path& path) {
#ifdef _WIN32
  return File(_wfopen(path.c_str(), L"rb"));
#else
  return File(std::fopen(path.c_str(), "rb"));
#endif
}

bool flush_to_disk(std::FILE* file) {
#ifdef _WIN32
  return std::fflush(file) == 0 && _commit(_fileno(file)) == 0;
#else
  return std::fflush(file) == 0 && fsync(fileno(file)) == 0;
#endif
}

void require_success(bool succeeded, const fs::path& path) {
  if (succeeded) return;
  const std::error_code cause(errno, std::generic_category());
  throw fs::filesystem_error("cannot access the model file", path, cause);
}

// Renaming over a device would destroy it, and opening a pipe could wait for ever. A loop of links throws.
void require_plain_file(const fs::path& path) {
  require(path.native().find(fs::path::value_type{}) == fs::path::string_type::npos,
          "path contains a null character");
  const fs::file_status status = fs::status(path);
  if (fs::is_directory(status)) {
    throw fs::filesystem_error("not a model file", path, std::make_error_code(std::errc::is_a_directory));
  }
  require(!fs::exists(status) || fs::is_regular_file(status), path.string(), " is not a regular file");
}

// Removes the file on the way out, unless it has been renamed by then.
struct TemporaryPath {
  fs::path path;
  ~TemporaryPath() {
    std::error_code ignored;
    fs::remove(path, ignored);
  }
};

}  // namespace

void write_state(const State& state, const fs::path& path, const Execution& execution) {
  require_plain_file(path);
  // A link keeps pointing at the model. The temporary file lies beside it, as renaming needs one file system.
  fs::path target = path;
  while (fs::is_symlink(target)) target = target.parent_path() / fs::read_symlink(target);
  std::random_device entropy;
  const TemporaryPath temporary{target.parent_path() /
                                detail::join(".fewatoms-", std::hex, entropy(), entropy(), ".tmp")};
  File file(detail::create_like(temporary.path, target));
  require_success(file != nullptr, path);

  const auto write = [&](const char* data, std::size_t size) {
    require_success(std::fwrite(data, 1, size, file.get()) == size, path);
  };
  detail::Job job(execution);
  detail::write_container(state, write, job);
  require_success(flush_to_disk(file.get()) && std::fclose(file.release()) == 0, path);
  fs::rename(temporary.path, target);
}

State read_state(const fs::path& path, const Execution& execution) {
  require_plain_file(path);
  const File file = open_to_read(path);
  require_success(file != nullptr, path);
  // The size of the file that is open: by now another may have been saved under its name.
#ifdef _WIN32
  const std::int64_t size = _filelengthi64(_fileno(file.get()));
#else
  const std::int64_t size = lseek(fileno(file.get()), 0, SEEK_END);
#endif
  require_success(size >= 0 && std::fseek(file.get(), 0, SEEK_SET) == 0, path);

  const auto read = [&](char* data, std::size_t count) {
    if (std::fread(data, 1, count, file.get()) == count) return;
    require_success(std::ferror(file.get()) == 0, path);
    detail::refuse("was truncated while it was being read");
  };
  detail::Job job(execution);
  try {
    return detail::read_container(read, size, job);
  } catch (const std::invalid_argument& reason) {
    detail::refuse(path.string(), " ", reason.what());
  }
}

void detail::require_precision(const State& state, const char* wanted) {
  require(!state.has("precision") || state.text("precision") == wanted, "the saved model is not ", wanted,
          ": load it in the precision that it was trained in");
}

}  // namespace fewatoms
