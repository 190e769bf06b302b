// A value that a const model computes on first use.
#pragma once

#include <memory>

namespace fewatoms::detail {

/// Threads that find the slot empty each compute the value, so none waits where it could not be cancelled.
/// The first to finish fills the slot for good.
template <class Value, class Make>
const Value& get_or_make(std::shared_ptr<const Value>& slot, const Make& make) {
  std::shared_ptr<const Value> value = std::atomic_load(&slot);
  if (value) return *value;
  const auto made = std::make_shared<const Value>(make());
  return std::atomic_compare_exchange_strong(&slot, &value, made) ? *made : *value;
}

}  // namespace fewatoms::detail
