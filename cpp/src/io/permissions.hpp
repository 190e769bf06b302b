// Who may read a file that takes the place of another.
#pragma once

#include <cstdio>
#include <filesystem>

namespace fewatoms::detail {

/// Creates `path`, which must not exist, for writing. If `original` exists, the new file gets its owner,
/// group and permissions, and is never open to anyone whom those exclude. Returns null and sets errno on
/// failure.
std::FILE* create_like(const std::filesystem::path& path, const std::filesystem::path& original);

}  // namespace fewatoms::detail
