#include "networks/deep/backpropagation.hpp"

#include <algorithm>
#include <numeric>

#include "coding/code_gradient.hpp"

namespace fewatoms::detail::deep {
namespace {

// Adds to `codes_gradient`, which lies like codes.values, the derivative that follows from `map_gradient`.
template <class T>
void through_pool(const Pool<T>& pool, const SparseCodes<T>& codes, const T* map_gradient,
                  typename Pool<T>::Change& change, T* codes_gradient) {
  pool.differentiate(codes, map_gradient, change);
  for (Index position = 0; position < codes.rows(); ++position) {
    const Index first = codes.starts[position];
    pool.at(
        change, position, codes.starts[position + 1] - first, [&](Index i) { return codes.atoms[first + i]; },
        [&](Index i, T value) { codes_gradient[first + i] += value; });
  }
}

}  // namespace

// From scratch.codes_gradient to the layer's atoms and, above the first layer, to scratch.map_gradient.
template <class T>
void Backpropagation<T>::through_layer(const Layer<T>& layer, const SparseCodes<T>& codes, Scratch& scratch,
                                       T* atoms_gradient) const {
  const Index number = layer.geometry().number;
  const GramDictionary<T> dictionary{layer.atoms.view(), grams_[number].view(),
                                     static_cast<T>(layer.encoder.method().curvature())};
  const MatrixView<T> dictionary_gradient(atoms_gradient + offsets_[number], layer.atoms.rows,
                                          layer.atoms.cols);
  const std::vector<T>& map = scratch.pass.maps[number];
  scratch.map_gradient.assign(map.size(), 0);
  layer.for_each_tile(map, scratch.pass.windows, [&](Index first, MatrixView<const T> signals) {
    const MatrixView<T> signals_gradient = view_in(scratch.signals_gradient, signals.rows, signals.cols);
    for (Index i = 0; i < signals.rows; ++i) {
      const Index start = codes.starts[first + i];
      const CodedSignal<T> coded{signals.row(i), codes.atoms.data() + start, codes.values.data() + start,
                                 scratch.codes_gradient.data() + start, codes.starts[first + i + 1] - start};
      differentiate_code(dictionary, coded, signals_gradient.row(i), dictionary_gradient, scratch.solver);
    }
    if (!layer.geometry().reads_input()) {
      layer.windows->add_derivative(map.data(), first, signals_gradient, scratch.map_gradient.data(),
                                    scratch.pass.windows);
    }
    job_.checkpoint();
  });
}

template <class T>
void Backpropagation<T>::descend(const Stack<T>& stack, const Trace<T>& trace, Scratch& scratch,
                                 T* atoms_gradient) const {
  for (Index number = stack.depth() - 1; number >= 0; --number) {
    const Layer<T>& layer = stack.layers[number];
    const SparseCodes<T>& codes = trace.codes[number];
    scratch.codes_gradient.assign(codes.values.size(), 0);
    if (layer.readout) {
      through_pool(*layer.readout, codes, &scratch.features_gradient[stack.feature_offset(number)],
                   scratch.change, scratch.codes_gradient.data());
    }
    if (stack.has_above(number)) {
      through_pool(layer.pool, codes, scratch.map_gradient.data(), scratch.change,
                   scratch.codes_gradient.data());
    }
    if (number == 0 && stack.convolutions) {
      ConvolutionScratch<T>& kept = scratch.pass.convolutions;
      stack.pool_first(trace, scratch.pass);
      stack.convolutions->apply(kept);
      kept.values.assign(scratch.features_gradient.begin() + stack.n_plain_features(),
                         scratch.features_gradient.end());
      stack.convolutions->differentiate(kept, nullptr);
      through_pool(layer.pool, codes, kept.values.data(), scratch.change, scratch.codes_gradient.data());
    }
    through_layer(layer, codes, scratch, atoms_gradient);
  }
}

template <class T>
BatchGradient<T> Backpropagation<T>::operator()(const Predictor<T>& predictor,
                                                const std::vector<Shown>& batch) {
  const Stack<T>& stack = predictor.stack;
  const Head& head = predictor.head;
  grams_.clear();
  offsets_.assign(1, 0);
  for (Index number = 0; !frozen_ && number < stack.depth(); ++number) {
    const Matrix<T>& atoms = stack.layers[number].atoms;
    multiply_by_transpose<T>(atoms.view(), grams_.emplace_back(atoms.rows, atoms.rows).view(), job_);
    offsets_.push_back(offsets_.back() + atoms.rows * atoms.cols);
  }

  const auto count = static_cast<Index>(batch.size());
  const double weight = 1 / static_cast<double>(count);
  require_memory(8 * static_cast<double>(count) * static_cast<double>(head.n_features()),
                 "a batch's features");
  Matrix<double> standardized(count, head.n_features());
  Matrix<double> errors(count, head.n_outputs());
  std::vector<double> losses(count);
  const T* atoms_gradient =
      sum_(count, offsets_.back(), stack.flops(count), job_, [&](Index i, int worker, T* sum) {
        Scratch& scratch = scratches_[worker];
        const auto& [example, view] = batch[i];
        scratch.features.resize(head.n_features());
        stack.read(examples_.X, examples_.rows[example], scratch.pass);
        stack.trace(view, scratch.pass.traces, scratch.pass, job_);
        stack.read_out(scratch.pass.traces, scratch.features.data(), scratch.pass);
        head.score(scratch.features.data(), errors.row(i));
        const double importance = examples_.weights[example] / examples_.mean_weight;
        losses[i] = importance * head.differentiate(errors.row(i), examples_.outputs.row(example));
        for (Index c = 0; c < errors.cols; ++c) errors(i, c) *= importance;
        for (Index j = 0; j < head.n_features(); ++j) {
          standardized(i, j) = weight * (scratch.features[j] - head.mean[j]) * head.gain[j];
        }
        if (frozen_) return;
        scratch.features_gradient.resize(head.n_features());
        head.send_down(errors.row(i), weight * head.sharpness / static_cast<double>(stack.n_views()),
                       scratch.features_gradient.data());
        for (Index number = 0; number < stack.n_views(); ++number) {
          const Trace<T>& trace = scratch.pass.traces[number];
          stack.retrace(view.numbered(number), trace, scratch.pass);
          descend(stack, trace, scratch, sum);
        }
      });

  BatchGradient<T> result{{weight * std::accumulate(losses.begin(), losses.end(), 0.0), {}},
                          {head.n_features(), head.n_outputs()},
                          std::vector<double>(head.n_outputs())};
  for (Index number = 0; !frozen_ && number < stack.depth(); ++number) {
    Matrix<T>& gradient = result.stack.dictionaries.emplace_back(stack.layers[number].atoms);
    std::copy_n(atoms_gradient + offsets_[number], gradient.values.size(), gradient.values.begin());
  }
  multiply<double>(transposed(standardized.view()), errors.view(), result.weights_gradient.view(), job_);
  for (Index i = 0; i < count; ++i) {
    for (Index c = 0; c < errors.cols; ++c) result.bias_gradient[c] += weight * errors(i, c);
  }
  return result;
}

template <class T>
LossGradient<T> loss_gradient(const Predictor<T>& predictor, const Examples& examples, Job& job) {
  std::vector<Shown> batch(examples.size());
  for (Index i = 0; i < examples.size(); ++i) batch[i].example = i;
  job.begin("differentiating", examples.size());
  return Backpropagation<T>(examples, false, job)(predictor, batch).stack;
}

template class Backpropagation<float>;
template class Backpropagation<double>;
template LossGradient<float> loss_gradient(const Predictor<float>&, const Examples&, Job&);
template LossGradient<double> loss_gradient(const Predictor<double>&, const Examples&, Job&);

}  // namespace fewatoms::detail::deep
