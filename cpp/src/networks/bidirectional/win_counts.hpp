// How often each cell has won each class. A cell meets few of the classes, so only those are stored.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "fewatoms/views.hpp"

namespace fewatoms::detail::bidirectional {

class WinCounts {
 public:
  struct Entry {
    Index label;
    std::int64_t count;
  };

  WinCounts() = default;
  explicit WinCounts(Index n_cells) : cells_(n_cells) {}

  /// In ascending order of class.
  const std::vector<Entry>& of(Index cell) const { return cells_[cell]; }

  std::int64_t operator()(Index label, Index cell) const {
    const std::vector<Entry>& entries = cells_[cell];
    const auto found = std::lower_bound(entries.begin(), entries.end(), label, precedes);
    return found != entries.end() && found->label == label ? found->count : 0;
  }

  void add(Index label, Index cell, std::int64_t count = 1) {
    std::vector<Entry>& entries = cells_[cell];
    auto found = std::lower_bound(entries.begin(), entries.end(), label, precedes);
    if (found == entries.end() || found->label != label) found = entries.insert(found, {label, 0});
    found->count += count;
  }

  void forget(Index cell) { cells_[cell].clear(); }
  void resize(Index n_cells) { cells_.resize(n_cells); }

 private:
  static bool precedes(const Entry& entry, Index label) { return entry.label < label; }

  std::vector<std::vector<Entry>> cells_;
};

}  // namespace fewatoms::detail::bidirectional
