// Refusing bad input with a message that names the cause.
#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

namespace fewatoms::detail {

template <class... Parts>
std::string join(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

template <class... Parts>
[[noreturn, gnu::noinline, gnu::cold]] void refuse(const Parts&... parts) {
  throw std::invalid_argument(join(parts...));
}

/// Throws std::invalid_argument with the joined `parts` unless `condition` holds.
template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) refuse(parts...);
}

}  // namespace fewatoms::detail
