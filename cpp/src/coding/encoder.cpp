#include "coding/encoder.hpp"

#include <algorithm>
#include <atomic>
#include <vector>

#include "coding/span.hpp"
#include "coding/tile_coder.hpp"
#include "runtime/lazy.hpp"
#include "runtime/machine.hpp"

namespace fewatoms::detail {
namespace {

// Costs are in multiply-adds of the matrix product.
constexpr double kMemoryAccess = 32;

template <class T>
double gram_cost(const Atoms<T>& atoms) {
  const auto n_atoms = static_cast<double>(atoms.count);
  return n_atoms * n_atoms * (static_cast<double>(atoms.n_features) / 2 + kMemoryAccess);
}

template <class T>
bool gram_pays(const Atoms<T>& atoms, const Method& method, double n_signals) {
  constexpr double kMaxBytes = 1 << 30;
  constexpr double kCacheBytes = 1 << 24;
  const auto n_atoms = static_cast<double>(atoms.count);
  const auto n_features = static_cast<double>(atoms.n_features);
  const double bytes = n_atoms * n_atoms * sizeof(T);
  const bool cached = bytes <= kCacheBytes;
  if (!cached && bytes > std::min(kMaxBytes, memory_limit() / 4)) return false;
  // The first pass is a product either way. Each later one reads Gram rows instead.
  const double saving = (method.passes(atoms.count, atoms.n_features) - 1) * n_atoms *
                        (n_features + (cached ? kMemoryAccess : -kMemoryAccess));
  return n_signals * saving > gram_cost(atoms);
}

// Where a task left its rows in its worker's codes, and where they go in the result.
struct Piece {
  int worker;
  Index first_row;
  Index rows;
  Index offset;
};

// Appends the pieces to `codes`, in order.
template <class T>
void join_pieces(std::vector<Piece>& pieces, Index rows_per_piece,
                 const std::vector<SparseCodes<T>*>& sources, SparseCodes<T>& codes, Job& job) {
  const Index first_row = codes.rows();
  Index rows = first_row;
  Index size = codes.atoms.size();
  for (Piece& piece : pieces) {
    const auto& starts = sources[piece.worker]->starts;
    piece.offset = size;
    size += starts[piece.first_row + piece.rows] - starts[piece.first_row];
    rows += piece.rows;
  }
  const auto added = static_cast<double>(size - codes.atoms.size());
  codes.starts.resize(rows + 1);
  codes.atoms.resize(size);
  codes.values.resize(size);
  // In parallel, because touching the result's pages for the first time is the larger part of this.
  constexpr Index kPiecesPerTask = 32;
  job.parallel_blocks(
      static_cast<Index>(pieces.size()), kPiecesPerTask, 100 * added, [&](Index first, Index count, int) {
        for (Index p = first; p < first + count; ++p) {
          const Piece& piece = pieces[p];
          const SparseCodes<T>& source = *sources[piece.worker];
          const std::int64_t* starts = &source.starts[piece.first_row];
          const Index length = starts[piece.rows] - starts[0];
          std::copy_n(source.atoms.data() + starts[0], length, codes.atoms.data() + piece.offset);
          std::copy_n(source.values.data() + starts[0], length, codes.values.data() + piece.offset);
          for (Index i = 1; i <= piece.rows; ++i) {
            codes.starts[first_row + p * rows_per_piece + i] = piece.offset + starts[i] - starts[0];
          }
        }
      });
}

}  // namespace

template <class T>
struct Encoder<T>::Workspace::Impl {
  TileCoder<T> coder;
  std::vector<SparseRow<T>> rows;
  Buffer<double> coordinates;
  Buffer<double> scratch;
};

template <class T>
Encoder<T>::Workspace::Workspace() = default;
template <class T>
Encoder<T>::Workspace::Workspace(Workspace&&) noexcept = default;
template <class T>
typename Encoder<T>::Workspace& Encoder<T>::Workspace::operator=(Workspace&&) noexcept = default;
template <class T>
Encoder<T>::Workspace::~Workspace() = default;

template <class T>
struct Encoder<T>::Impl {
  // The same problem in the atoms' span. It has no encoder if that would cost precision.
  struct Reduction {
    Span<T> span;
    Matrix<double> atoms;
    std::unique_ptr<const Encoder> encoder;
  };

  Impl(const Samples& D, const Coder& coder, double n_signals, bool borrowed)
      : coder(coder),
        method(method_of(coder)),
        dictionary(D, borrowed),
        reducible(span_pays(D.rows, D.cols) &&
                  (n_signals < 0 || 2 * n_signals > static_cast<double>(D.rows))) {}

  const Reduction* reduction_for(const Samples& X, const Known& known, Job& job) const {
    if (!X.is_sparse() || known || !reducible) return nullptr;
    const Reduction& found = get_or_make(reduction, [&] { return reduce(job); });
    return found.encoder ? &found : nullptr;
  }

  Reduction reduce(Job& job) const {
    const Atoms<T>& given = dictionary.atoms();
    Reduction made;
    made.span.set(given.unit.middle_rows(0, given.count), job);
    if (!made.span.resolves_atoms()) return made;
    made.atoms = made.span.atoms();
    for (Index j = 0; j < given.count; ++j) {
      const double length = given.inverse_lengths[j] > 0 ? 1 / given.inverse_lengths[j] : 0;
      if (length != 0 && !(length > 1e-15 && length < 1e15)) return made;  // Its coordinates may not fit a T.
      for (Index axis = 0; axis < made.atoms.cols; ++axis) made.atoms(j, axis) *= length;
    }
    made.encoder =
        std::make_unique<const Encoder>(made.atoms, coder_for_span(coder, given.count, given.n_features),
                                        kManySignals, job, Preparation{true});
    return made;
  }

  void make_gram(Strategy strategy, Job& job) const {
    const Atoms<T>& atoms = dictionary.atoms();
    const bool screened =
        strategy == Strategy::kScreened || (strategy == Strategy::kAutomatic &&
                                            method->screening_pays(atoms.count, atoms.n_features, sizeof(T)));
    get_or_make(gram, [&] { return dictionary.make_gram(screened, job); });
  }

  // It is that of the whole atoms, so signals with missing values cannot use it.
  std::shared_ptr<const Gram<T>> gram_for(const Known& known) const {
    return known ? nullptr : std::atomic_load(&gram);
  }

  // The one call that takes the count past the break-even point makes the matrix; others go on without it.
  void expect(Index n_signals, Job& job) const {
    if (!gram_deferred) return;
    const auto so_far = static_cast<double>(served += n_signals);
    if (!gram_pays(dictionary.atoms(), *method, so_far) || !gram_deferred.exchange(false)) return;
    try {
      make_gram(Strategy::kAutomatic, job);
    } catch (...) {
      gram_deferred = true;
      throw;
    }
  }

  void append(const Gram<T>* products, const Reduction* reduced, const Signals& signals, Index first,
              Index count, Workspace& workspace, SparseCodes<T>& codes, Job& job) const {
    if (!workspace.impl_) workspace.impl_ = std::make_unique<typename Workspace::Impl>();
    typename Workspace::Impl& own = *workspace.impl_;
    if (reduced == nullptr) {
      own.coder.append(dictionary, products, *method, signals, first, count, codes, job);
      return;
    }
    const Span<T>& span = reduced->span;
    own.rows.resize(kTileSignals);
    for (Index i = 0; i < count; ++i) own.rows[i].read(signals.X, first + i, signals.name);
    const MatrixView<double> coordinates(own.coordinates.reserve(count * span.width()), count, span.width());
    span.project(own.rows.data(), coordinates, own.scratch);
    const Samples projected(coordinates);
    const Impl& inner = *reduced->encoder->impl_;
    const auto is_resolved = [&](Index i) { return span.resolves(own.rows[i], coordinates.row(i)); };
    for (Index start = 0, end = 0; start < count; start = end) {
      const bool resolved = is_resolved(start);
      for (++end; end < count && is_resolved(end) == resolved;) ++end;
      if (resolved) {
        own.coder.append(inner.dictionary, inner.gram.get(), *inner.method,
                         {projected, signals.known, signals.each, signals.name, first}, first + start,
                         end - start, codes, job);
      } else {
        own.coder.append(dictionary, products, *method, signals, first + start, end - start, codes, job);
      }
    }
  }

  Coder coder;
  std::unique_ptr<const Method> method;
  PreparedDictionary<T> dictionary;
  bool reducible;
  mutable std::shared_ptr<const Reduction> reduction;
  mutable std::shared_ptr<const Gram<T>> gram;
  mutable std::atomic<bool> gram_deferred{false};
  mutable std::atomic<Index> served{0};
};

template <class T>
Encoder<T>::Encoder(const Samples& D, const Coder& coder, double n_signals, Job& job, Preparation how)
    : impl_(std::make_shared<const Impl>(D, coder, n_signals, how.borrowed)) {
  // A few hundredths of a second: nobody waits for that, and every call then gives the same bits.
  constexpr double kCheap = 2e9;
  const Atoms<T>& atoms = impl_->dictionary.atoms();
  if (n_signals == kUnknownSignals && gram_cost(atoms) <= kCheap) n_signals = kManySignals;
  impl_->gram_deferred = n_signals == kUnknownSignals;
  if (how.strategy == Strategy::kAutomatic ? n_signals > 0 && gram_pays(atoms, *impl_->method, n_signals)
                                           : how.strategy != Strategy::kDirect)
    impl_->make_gram(how.strategy, job);
}

template <class T>
const Method& Encoder<T>::method() const {
  return *impl_->method;
}

template <class T>
Index Encoder<T>::n_atoms() const {
  return impl_->dictionary.atoms().count;
}

template <class T>
Index Encoder<T>::n_features() const {
  return impl_->dictionary.atoms().n_features;
}

template <class T>
void Encoder<T>::append_codes(const Samples& X, Workspace& workspace, SparseCodes<T>& codes, Job& job,
                              const Known& known) const {
  static const PerSignal each;
  require_signals(X, "X", known, n_features());
  codes.n_atoms = n_atoms();
  const auto gram = impl_->gram_for(known);
  const auto* reduced = impl_->reduction_for(X, known, job);
  for (Index first = 0; first < X.rows; first += kTileSignals) {
    impl_->append(gram.get(), reduced, {X, known, each}, first, std::min(kTileSignals, X.rows - first),
                  workspace, codes, job);
  }
}

template <class T>
SparseCodes<T> Encoder<T>::encode(const Samples& X, const Known& known, Job& job, bool report,
                                  const PerSignal& each) const {
  require_per_signal(each, X.rows, n_atoms(), method());
  require_signals(X, "X", known, n_features());
  require_memory(static_cast<double>(X.rows) * sizeof(std::int64_t), "the codes of X");
  if (!known) impl_->expect(X.rows, job);
  const auto gram = impl_->gram_for(known);
  const auto* reduced = impl_->reduction_for(X, known, job);
  if (report) job.begin("coding", X.rows);
  SparseCodes<T> codes;
  codes.n_atoms = n_atoms();

  struct alignas(kCacheLine) Worker {
    Workspace workspace;
    SparseCodes<T> codes;
  };
  const double passes = method().passes(n_atoms(), n_features());
  const double flops_per_signal =
      static_cast<double>(n_atoms()) * (2 * static_cast<double>(n_features()) + 8 * passes * passes);
  // A code does not depend on its tile, so a small batch may be cut finer to occupy every thread.
  constexpr Index kSmallestTile = 12;
  const Index threads = X.rows > kSmallestTile ? job.threads() : 1;
  const Index tile = threads == 1
                         ? kTileSignals
                         : std::min(kTileSignals, round_up(ceil_div(X.rows, 4 * threads), kSmallestTile));
  // The workers' codes join the result a wave at a time, which bounds the memory that they hold.
  const Index wave = 256 * threads * tile;
  std::vector<Worker> workers(threads);
  std::vector<SparseCodes<T>*> outputs;
  outputs.reserve(workers.size());
  for (Worker& worker : workers) outputs.push_back(threads == 1 ? &codes : &worker.codes);
  std::vector<Piece> pieces;
  for (Index start = 0; start < X.rows; start += wave) {
    const Index rows = std::min(wave, X.rows - start);
    pieces.resize(ceil_div(rows, tile));
    job.parallel_blocks(rows, tile, flops_per_signal * static_cast<double>(rows),
                        [&](Index first, Index count, int worker) {
                          pieces[first / tile] = {worker, outputs[worker]->rows(), count, 0};
                          impl_->append(gram.get(), reduced, {X, known, each}, start + first, count,
                                        workers[worker].workspace, *outputs[worker], job);
                          if (report) job.advance(count);
                        });
    if (threads == 1) continue;
    join_pieces(pieces, tile, outputs, codes, job);
    for (Worker& worker : workers) {
      codes.n_repaired += worker.codes.n_repaired;
      worker.codes.clear();
    }
  }
  codes.atoms.shrink_to_fit();
  codes.values.shrink_to_fit();
  return codes;
}

template class Encoder<float>;
template class Encoder<double>;

}  // namespace fewatoms::detail
