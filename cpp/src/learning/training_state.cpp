// The learner's parts to and from a State.
#include "learning/training_state.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "io/fields.hpp"
#include "io/optional_state.hpp"
#include "learning/training.hpp"
#include "runtime/check.hpp"

namespace fewatoms {
namespace detail {
namespace {

std::int64_t count_in(const State& state, const char* name) {
  const auto count = state.scalar<std::int64_t>(name);
  require(count >= 0 && count < std::int64_t{1} << 60U, "the saved model's '", name, "' is out of range");
  return count;
}

State stretch_state(const Stretch& stretch) {
  State state;
  state.put_scalar("count", stretch.count);
  state.put_scalar("objective", stretch.objective);
  state.put_vector("uses", stretch.uses);
  return state;
}

Stretch stretch_from_state(const State& state, Index n_atoms) {
  Stretch stretch{count_in(state, "count"), state.scalar<double>("objective"),
                  state.vector<std::int64_t>("uses", n_atoms)};
  for (const std::int64_t uses : stretch.uses) {
    require(uses >= 0 && uses <= stretch.count, "the saved model's 'uses' are out of range");
  }
  return stretch;
}

void list_fields(Fields& field, LearnerOptions& options) {
  field("n_atoms", options.n_atoms);
  field.part("coder", options.coder, coder_state, coder_from_state);
  field("method", options.method, {"online", "ksvd"});
  field("batch_size", options.batch_size);
  field("n_epochs", options.n_epochs);
  field("max_batches", options.max_batches);
  field("tol", options.tol);
  field("forgetting", options.forgetting);
  field("positive_atoms", options.positive_atoms);
  field("replace_atoms", options.replace_atoms);
  field("shuffle", options.shuffle);
  field("seed", options.seed);
}

}  // namespace

template <class T>
Matrix<T> atoms_from_state(const State& state, const char* name, const LearnerOptions& options) {
  Matrix<T> atoms = state.matrix<T>(name, options.n_atoms.value_or(State::kAny));
  require(atoms.rows > 0 && atoms.cols > 0, "the saved model's '", name, "' is empty");
  for (Index i = 0; i < atoms.rows; ++i) {
    const double square = std::inner_product(atoms.row(i), atoms.row(i) + atoms.cols, atoms.row(i), 0.0);
    require(std::abs(square - 1) < 1e-2, "the saved model's '", name,
            "' has an atom that is not of unit length");
  }
  return atoms;
}

template <class T>
State Training<T>::state() const {
  State state;
  state.put_matrix("dictionary", dictionary_);
  if (is_online()) {
    state.put_matrix("code_products", code_products_);
    state.put_matrix("data_products", data_products_);
  } else {
    state.put_vector("energies", energies_);
  }
  state.put_vector("vacant", vacant_);
  state.put_vector("ages", ages_);
  state.put_vector("total_uses", total_uses_);
  state.put_scalar("weight", weight_);
  if (weight_unit_ != 1) state.put_scalar("weight_unit", weight_unit_);
  if (!octaves_.counts.empty()) state.put_part("octaves", octaves_.state());
  state.put_part("current", stretch_state(current_));
  state.put_part("previous", stretch_state(previous_));
  state.put_vector("history.rows_seen", history_.rows_seen);
  state.put_vector("history.objective", history_.objective);
  state.put_vector("history.nonzeros", history_.nonzeros);
  state.put_scalar("rows_seen", rows_seen_);
  state.put_scalar("n_batches", n_batches_);
  state.put_scalar("n_replaced", n_replaced_);
  state.put_scalar("converged", converged_);
  return state;
}

template <class T>
Training<T> Training<T>::from_state(const LearnerOptions& options, const State& state) {
  Training training(options);
  training.dictionary_ = atoms_from_state<T>(state, "dictionary", options);
  const Index n_atoms = training.dictionary_.rows;
  if (training.is_online()) {
    training.code_products_ = state.matrix<T>("code_products", n_atoms, n_atoms);
    training.data_products_ = state.matrix<T>("data_products", n_atoms, training.dictionary_.cols);
  } else {
    training.energies_ = state.vector<double>("energies", n_atoms);
  }
  training.vacant_ = state.vector<std::uint8_t>("vacant", n_atoms);
  training.current_ = stretch_from_state(state.part("current"), n_atoms);
  training.previous_ = stretch_from_state(state.part("previous"), n_atoms);
  LearningHistory& history = training.history_;
  history.rows_seen = state.vector<std::int64_t>("history.rows_seen");
  const auto length = static_cast<Index>(history.rows_seen.size());
  history.objective = state.vector<double>("history.objective", length);
  history.nonzeros = state.vector<double>("history.nonzeros", length);
  training.rows_seen_ = count_in(state, "rows_seen");
  // Version 1 has only the latest usage, which then stands for each atom's whole life.
  training.ages_.assign(n_atoms, training.rows_seen_);
  for (const double share : training.usage()) {
    training.total_uses_.push_back(
        static_cast<std::int64_t>(share * static_cast<double>(training.rows_seen_)));
  }
  if (state.has("ages")) {
    training.ages_ = state.vector<std::int64_t>("ages", n_atoms);
    training.total_uses_ = state.vector<std::int64_t>("total_uses", n_atoms);
    for (Index atom = 0; atom < n_atoms; ++atom) {
      const std::int64_t uses = training.total_uses_[atom];
      require(0 <= uses && uses <= training.ages_[atom] && training.ages_[atom] <= training.rows_seen_,
              "the saved model's 'ages' are out of range");
    }
  }
  training.weight_ = optional_of<double>(state, "weight").value_or(static_cast<double>(training.rows_seen_));
  training.weight_unit_ = optional_of<double>(state, "weight_unit").value_or(1);
  require(training.weight_unit_ > 0, "the saved model's 'weight_unit' is out of range");
  if (state.has("octaves.first")) training.octaves_ = Octaves::from_state(state.part("octaves"));
  training.n_batches_ = count_in(state, "n_batches");
  training.n_replaced_ = count_in(state, "n_replaced");
  training.converged_ = state.scalar<bool>("converged");
  std::int64_t last = 0;
  for (const std::int64_t rows : history.rows_seen) {
    require(rows > last && rows <= training.rows_seen_, "the saved model's history is out of order");
    last = rows;
  }
  return training;
}

#define FEWATOMS_INSTANTIATE(T)                                                          \
  template Matrix<T> atoms_from_state(const State&, const char*, const LearnerOptions&); \
  template State Training<T>::state() const;                                             \
  template Training<T> Training<T>::from_state(const LearnerOptions&, const State&);
FEWATOMS_INSTANTIATE(float)
FEWATOMS_INSTANTIATE(double)
#undef FEWATOMS_INSTANTIATE

}  // namespace detail

State LearnerOptions::state() const { return detail::write_fields(*this, detail::list_fields); }

LearnerOptions LearnerOptions::from_state(const State& state) {
  return detail::read_fields(state, detail::list_fields);
}

template <class T>
State BlockStatistics<T>::state() const {
  State state = detail::stretch_state({count, objective, uses});
  state.texts["model"] = "BlockStatistics";
  state.put_matrix("code_products", code_products);
  state.put_matrix("data_products", data_products);
  state.put_matrix("candidates", candidates);
  return state;
}

template <class T>
BlockStatistics<T> BlockStatistics<T>::from_state(const State& state) {
  Matrix<T> data_products = state.matrix<T>("data_products");
  const Index n_atoms = data_products.rows;
  const Index n_features = data_products.cols;
  detail::Stretch rows = detail::stretch_from_state(state, n_atoms);
  return {rows.count,
          rows.objective,
          std::move(rows.uses),
          state.matrix<T>("code_products", n_atoms, n_atoms),
          std::move(data_products),
          state.matrix<T>("candidates", State::kAny, n_features)};
}

template State BlockStatistics<float>::state() const;
template State BlockStatistics<double>::state() const;
template BlockStatistics<float> BlockStatistics<float>::from_state(const State&);
template BlockStatistics<double> BlockStatistics<double>::from_state(const State&);

}  // namespace fewatoms
