// Algorithm 1 of Gwon et al. The corrected codes y* are dense, so they are never stored: the down-propagation
// to a layer is repeated, from the stored codes y, when that layer's turn comes on the way up.
#include <algorithm>
#include <cmath>

#include "networks/deep/shards.hpp"
#include "networks/deep/training.hpp"

namespace fewatoms::detail::deep {
namespace {

// Eq. 6 has a term in the square of the correction that knows nothing of the labels, so small corrections do
// best.
constexpr double kPutbackRate = 0.15;
constexpr double kPutbackHeadRate = 0.02;

template <class T>
class PutbackRule final : public TuningRule<T> {
 public:
  explicit PutbackRule(Tuning<T>& tuning)
      : tuning_(tuning),
        stack_(tuning.predictor.stack),
        examples_(tuning.examples),
        job_(tuning.job),
        features_(reserve_features(buffer_, examples_.size(), stack_.n_features())),
        scratches_(job_.threads()) {}

  EpochReport start() override {
    trace_all();
    return tuning_.start(features_);
  }

  void resume(const State& /*state*/) override { trace_all(); }
  State state() const override { return {}; }

  EpochReport run_epoch(Index /*epoch*/) override {
    const Matrix<double> errors = scaled_errors();
    for (Index layer = 0; layer < stack_.depth(); ++layer) {
      correct_atoms(layer, errors);
      recode(layer);
    }
    read_out_all();
    tuning_.predictor.head = tuning_.solve_head(features_, tuning_.n_train);
    return tuning_.report(features_);
  }

  // Least squares can take in the held-out examples too, once they have judged the dictionaries.
  Predictor<T> result() const override {
    Head head = tuning_.solve_head(features_, examples_.size());
    head.sharpness = tuning_.predictor.head.sharpness;
    return {stack_, std::move(head), tuning_.predictor.fingerprint};
  }

 private:
  struct Scratch {
    PassScratch<T> pass;
    std::vector<T> features;  // Or their correction, z* − z.
    std::vector<T> map_correction;
    std::vector<T> coverage;
    typename Pool<T>::Change from_head;
    typename Pool<T>::Change from_above;
    Buffer<T> differences;
    Buffer<T> corrected;
    Buffer<T> residuals;
    PackedMatrix<T> packed_residuals;
  };

  Trace<T>* traces_of(Index example) { return &traces_[example * stack_.n_views()]; }

  template <class Body>
  void for_examples(Index first, Index last, const Body& body) {
    job_.parallel_for(last - first, stack_.flops(last - first), [&](Index i, int worker) {
      body(first + i, scratches_[worker]);
      job_.advance(1);
    });
  }

  static void trim(SparseCodes<T>& codes) {
    codes.atoms.shrink_to_fit();
    codes.values.shrink_to_fit();
  }

  void trace_all() {
    const auto trace = [&](Index example, Scratch& scratch) {
      stack_.read(examples_.X, examples_.rows[example], scratch.pass);
      stack_.trace({}, traces_of(example), scratch.pass, job_);
      for (Index view = 0; view < stack_.n_views(); ++view) {
        for (SparseCodes<T>& codes : traces_of(example)[view].codes) trim(codes);
      }
    };
    const Index count = examples_.size();
    traces_.resize(count * stack_.n_views());
    job_.begin("coding", count);
    // The first few examples tell whether the codes of all can fit.
    const Index n_probes = std::min<Index>(count, 16);
    for_examples(0, n_probes, trace);
    double bytes = 0;
    for (Index i = 0; i < n_probes * stack_.n_views(); ++i) {
      for (const SparseCodes<T>& codes : traces_[i].codes) {
        bytes += static_cast<double>(codes.values.size() * (sizeof(T) + 4) + codes.rows() * 8);
      }
    }
    const double each = bytes / static_cast<double>(n_probes) + 4 * static_cast<double>(features_.cols);
    require_memory(each * static_cast<double>(count), "the codes that putback keeps");
    for_examples(n_probes, count, trace);
    read_out_all();
  }

  void read_out_all() {
    for_examples(0, examples_.size(), [&](Index example, Scratch& scratch) {
      scratch.features.resize(features_.cols);
      stack_.read_out(traces_of(example), scratch.features.data(), scratch.pass);
      std::copy(scratch.features.begin(), scratch.features.end(), features_.row(example));
    });
  }

  // α · (l − h(z)) of Eq. 3. With α = 1 / ‖w‖², the corrected features would remove a lone output's error.
  Matrix<double> scaled_errors() const {
    const Head& head = tuning_.predictor.head;
    double squares = 0;
    for (Index j = 0; j < head.n_features(); ++j) {
      for (Index c = 0; c < head.n_outputs(); ++c)
        squares += std::pow(head.gain[j] * head.weights(j, c) * head.spread[c], 2);
    }
    const double share = tuning_.options.head_rate.value_or(kPutbackHeadRate);
    const double alpha = squares > 0 ? share * static_cast<double>(head.n_outputs()) / squares : 0;
    Matrix<double> errors = head.score_rows(features_.middle_rows(0, tuning_.n_train), job_);
    for (std::size_t i = 0; i < errors.values.size(); ++i) {
      const double spread = head.spread[i % head.spread.size()];  // Which send_down leaves out.
      const double importance = examples_.weights[i / head.spread.size()] / examples_.mean_weight;
      errors.values[i] = alpha * importance * spread * (examples_.outputs.values[i] - errors.values[i]);
    }
    return errors;
  }

  // Puts the corrections of the layer's features and map back into its codes, and calls
  // use(first position, y* − y, y* D − x) for each tile of its windows.
  template <class Use>
  void put_back(Index number, const SparseCodes<T>& codes, Scratch& scratch, const Use& use) const {
    const Layer<T>& layer = stack_.layers[number];
    const bool has_above = stack_.has_above(number);
    if (layer.readout)
      layer.readout->put_back(codes, &scratch.features[stack_.feature_offset(number)], scratch.from_head);
    if (has_above) layer.pool.put_back(codes, scratch.map_correction.data(), scratch.from_above);
    scratch.map_correction.assign(scratch.pass.maps[number].size(), 0);

    const Index n_atoms = layer.atoms.rows;
    layer.for_each_tile(
        scratch.pass.maps[number], scratch.pass.windows, [&](Index first, MatrixView<const T> signals) {
          const MatrixView<T> differences = view_in(scratch.differences, signals.rows, n_atoms);
          const MatrixView<T> corrected = view_in(scratch.corrected, signals.rows, n_atoms);
          const MatrixView<T> residuals = view_in(scratch.residuals, signals.rows, signals.cols);
          for (Index i = 0; i < signals.rows; ++i) {
            const Index position = first + i;
            T* difference = differences.row(i);
            std::fill_n(difference, n_atoms, T{0});
            const auto every_atom = [](Index k) { return k; };
            const auto add = [&](Index k, T value) { difference[k] += value; };
            if (layer.readout) layer.readout->at(scratch.from_head, position, n_atoms, every_atom, add);
            if (has_above) layer.pool.at(scratch.from_above, position, n_atoms, every_atom, add);
            std::copy_n(difference, n_atoms, corrected.row(i));
            for (auto p = codes.starts[position]; p < codes.starts[position + 1]; ++p) {
              corrected(i, codes.atoms[p]) += codes.values[p];
            }
            for (Index j = 0; j < signals.cols; ++j) residuals(i, j) = -signals(i, j);
          }
          multiply<T>(corrected, packed_atoms_[number], residuals, Update::kAdd);
          use(first, differences, residuals);
          job_.checkpoint();
        });
  }

  // z* = y* D, as a correction to the map below. Where windows overlap, their corrections are averaged.
  void correct_map(Index number, const SparseCodes<T>& codes, Scratch& scratch) const {
    const Windows<T>& windows = *stack_.layers[number].windows;
    const std::vector<T>& map = scratch.pass.maps[number];
    put_back(number, codes, scratch,
             [&](Index first, MatrixView<T> /*differences*/, MatrixView<T> residuals) {
               windows.add_correction(map.data(), first, residuals, scratch.map_correction.data(),
                                      scratch.pass.windows);
             });
    scratch.coverage.assign(map.size(), 0);
    for (Index position = 0; position < codes.rows(); ++position) {
      windows.geometry().for_each_value(position,
                                        [&](Index at, Index /*within*/) { scratch.coverage[at] += 1; });
    }
    for (std::size_t i = 0; i < map.size(); ++i)
      scratch.map_correction[i] /= std::max(scratch.coverage[i], T{1});
  }

  // Eq. 6 and 7, summed over the training examples. The layers below have their new codes by now, and this
  // one and those above still have their old ones.
  void correct_atoms(Index target, const Matrix<double>& errors) {
    const double rate = tuning_.options.learning_rate.value_or(kPutbackRate);
    if (rate == 0) return;
    packed_atoms_.clear();
    for (const Layer<T>& layer : stack_.layers) packed_atoms_.emplace_back(layer.atoms.view());
    Matrix<T> atoms = stack_.layers[target].atoms;
    const Index size = atoms.rows * atoms.cols;
    Index top = target;
    while (stack_.has_above(top)) ++top;
    job_.begin("putting back", errors.rows);
    const T* total =
        sum_(errors.rows, size, stack_.flops(errors.rows), job_, [&](Index example, int worker, T* sum) {
          Scratch& scratch = scratches_[worker];
          scratch.features.resize(features_.cols);
          tuning_.predictor.head.send_down(errors.row(example), 1, scratch.features.data());
          stack_.read(examples_.X, examples_.rows[example], scratch.pass);
          for (Index view = 0; view < stack_.n_views(); ++view) {
            const Trace<T>& trace = traces_of(example)[view];
            stack_.retrace(View{}.numbered(view), trace, scratch.pass);
            for (Index number = top; number > target; --number)
              correct_map(number, trace.codes[number], scratch);
            put_back(target, trace.codes[target], scratch,
                     [&](Index /*first*/, MatrixView<T> differences, MatrixView<T> residuals) {
                       scratch.packed_residuals.pack(residuals);
                       multiply<T>(transposed(differences), scratch.packed_residuals,
                                   {sum, atoms.rows, atoms.cols}, Update::kAdd);
                     });
          }
        });
    // The paper gives no β or γ. This one moves the atoms by `rate`, in the root mean square.
    double squares = 0;
    for (Index i = 0; i < size; ++i) squares += double{total[i]} * total[i];
    if (squares == 0) return;
    const double beta = rate * std::sqrt(static_cast<double>(atoms.rows) / squares);
    for (Index i = 0; i < size; ++i) atoms.values[i] -= static_cast<T>(beta * total[i]);
    stack_.set_atoms(target, std::move(atoms), job_);
  }

  void recode(Index layer) {
    job_.begin("coding again", examples_.size());
    for_examples(0, examples_.size(), [&](Index example, Scratch& scratch) {
      stack_.read(examples_.X, examples_.rows[example], scratch.pass);
      for (Index view = 0; view < stack_.n_views(); ++view) {
        Trace<T>& trace = traces_of(example)[view];
        stack_.retrace(View{}.numbered(view), trace, scratch.pass);
        stack_.encode(layer, trace.codes[layer], scratch.pass, job_);
        trim(trace.codes[layer]);
      }
    });
  }

  Tuning<T>& tuning_;
  Stack<T>& stack_;
  const Examples& examples_;
  Job& job_;
  Buffer<float> buffer_;
  MatrixView<float> features_;
  std::vector<Trace<T>> traces_;
  std::vector<Scratch> scratches_;
  std::vector<PackedMatrix<T>> packed_atoms_;
  ShardedSum<T> sum_;
};

}  // namespace

template <class T>
std::unique_ptr<TuningRule<T>> putback_rule(Tuning<T>& tuning) {
  return std::make_unique<PutbackRule<T>>(tuning);
}

template std::unique_ptr<TuningRule<float>> putback_rule(Tuning<float>&);
template std::unique_ptr<TuningRule<double>> putback_rule(Tuning<double>&);

}  // namespace fewatoms::detail::deep
