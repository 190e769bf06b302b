// Pooling the sparse codes of a grid of positions onto a coarser grid of cells, and the ways back.
#pragma once

#include <cstdint>
#include <vector>

#include "fewatoms/shapes.hpp"
#include "fewatoms/sparse_codes.hpp"

namespace fewatoms::detail {

/// It holds no tables, so a saved model cannot make it large.
template <class T>
class Pool {
 public:
  /// There are at most as many cells as positions along each axis.
  Pool(Pooling kind, bool sqrt, Extent positions, Extent cells, Index n_atoms)
      : kind_(kind), sqrt_(sqrt), positions_(positions), cells_(cells), n_atoms_(n_atoms) {}

  MapShape shape() const { return {cells_.height, cells_.width, n_atoms_}; }

  /// `codes` has one row per position, and `map` the pool's shape.
  void apply(const SparseCodes<T>& codes, T* map) const;

  /// A change to each cell and atom, which `at` hands down to the positions.
  struct Change {
    std::vector<T> values;
    std::vector<T> map;
    std::vector<std::int32_t> winners;  ///< The position of each first maximum.
  };

  /// Makes `at` the derivative by the codes, given that by the map.
  void differentiate(const SparseCodes<T>& codes, const T* gradient, Change& change) const;
  /// Makes `at` what must be added to the codes in order to add `correction` to the map.
  void put_back(const SparseCodes<T>& codes, const T* correction, Change& change) const;

  /// Calls add(i, value) with the change of each of the `count` atoms atom_of(i) at `position`.
  template <class AtomOf, class Add>
  void at(const Change& change, Index position, Index count, const AtomOf& atom_of, const Add& add) const {
    for_each_cell(position, [&](Index cell, T share) {
      for (Index i = 0; i < count; ++i) {
        const Index entry = cell * n_atoms_ + atom_of(i);
        if (kind_ != Pooling::kMax || change.winners[entry] == position) add(i, share * change.values[entry]);
      }
    });
  }

 private:
  /// Along one axis, a position gives `spill` of itself to the cell after `cell`, and the rest to `cell`.
  struct Membership {
    Index cell;
    T spill;
  };
  Membership membership(Index i, Index n_positions, Index n_cells) const;
  /// For each cell, one over the sum of the shares that it receives.
  std::vector<T> cell_weights() const;

  template <class Visit>
  void for_each_cell(Index position, const Visit& visit) const {
    const Membership row = membership(position / positions_.width, positions_.height, cells_.height);
    const Membership col = membership(position % positions_.width, positions_.width, cells_.width);
    for (Index i = 0; i <= Index{row.spill > 0}; ++i) {
      for (Index j = 0; j <= Index{col.spill > 0}; ++j) {
        const T share = (i == 0 ? 1 - row.spill : row.spill) * (j == 0 ? 1 - col.spill : col.spill);
        visit((row.cell + i) * cells_.width + col.cell + j, share);
      }
    }
  }

  void take_means(const SparseCodes<T>& codes, T* map) const;
  void take_maxima(const SparseCodes<T>& codes, T* map, std::int32_t* winners) const;
  void retrace(const SparseCodes<T>& codes, Change& change) const;

  Pooling kind_;
  bool sqrt_;
  Extent positions_;
  Extent cells_;
  Index n_atoms_;
};

}  // namespace fewatoms::detail
