#include "io/permissions.hpp"

#ifdef _WIN32

std::FILE* fewatoms::detail::create_like(const std::filesystem::path& path, const std::filesystem::path&) {
  return _wfopen(path.c_str(), L"wbx");  // Access is inherited from the folder.
}

#else

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <vector>

#ifdef __linux__
#include <linux/limits.h>
#include <sys/xattr.h>
#endif

namespace fewatoms::detail {
namespace {

// With an access list, the group's bits of the mode are only a limit on what the list grants.
bool copy_access_list([[maybe_unused]] const char* original, [[maybe_unused]] int file) {
#ifdef __linux__
  constexpr const char* kName = "system.posix_acl_access";
  std::vector<char> list(XATTR_SIZE_MAX);
  const ssize_t size = getxattr(original, kName, list.data(), list.size());
  if (size >= 0) return fsetxattr(file, kName, list.data(), size, 0) == 0;
  fremovexattr(file, kName);  // The folder may have handed one down.
#endif
  return true;
}

}  // namespace

std::FILE* create_like(const std::filesystem::path& path, const std::filesystem::path& original) {
  struct stat old{};
  const bool replaces = stat(original.c_str(), &old) == 0;
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, replaces ? 0600 : 0666);
  if (file < 0) return nullptr;
  if (replaces) {
    // Only root can give a file away. What one group was allowed must not pass to another.
    const bool same_group =
        fchown(file, old.st_uid, old.st_gid) == 0 || fchown(file, static_cast<uid_t>(-1), old.st_gid) == 0;
    const bool same_access = same_group && copy_access_list(original.c_str(), file);
    fchmod(file, old.st_mode & (same_access ? 0777U : 0707U));  // Not every file system has permissions.
  }
  std::FILE* stream = fdopen(file, "wb");
  if (stream == nullptr) close(file);
  return stream;
}

}  // namespace fewatoms::detail

#endif
