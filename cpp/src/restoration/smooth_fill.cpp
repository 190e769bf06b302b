#include "restoration/smooth_fill.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

namespace fewatoms::detail {
namespace {

using Plane = std::vector<float>;

// Each value's excess over its neighbours, summed.
void laplacian(const Field& shape, const Plane& values, Plane& result) {
  const Point& size = shape.size();
  for_each_line(size, [&](const Point& line) {
    const float* own = values.data() + shape.offset(line);
    float* target = result.data() + shape.offset(line);
    const Index last = size[2] - 1;
    for (Index x = 0; x < last; ++x) target[x] = own[x] - own[x + 1];
    target[last] = 0;
    for (Index x = 1; x <= last; ++x) target[x] += own[x] - own[x - 1];
    for (int a = 0; a < kAxes - 1; ++a) {
      for (const Index way : {-1, 1}) {
        if (line[a] + way < 0 || line[a] + way == size[a]) continue;
        const float* beside = own + way * shape.step(a);
        for (Index x = 0; x <= last; ++x) target[x] += own[x] - beside[x];
      }
    }
  });
}

// Its energy is stiffness · ‖Δ values‖² + ‖∇ values‖², which so many steps lower at each size.
struct Surface {
  float stiffness;
  int steps;
};

// Moves the values where `is_free` is 1, by conjugate gradients.
void relax(const Field& shape, Plane& values, const Plane& is_free, const Surface& surface, Job& job) {
  const std::size_t size = values.size();
  Plane bend(size);
  Plane force(size);
  const auto find_force = [&](const Plane& of) {
    laplacian(shape, of, bend);
    if (surface.stiffness > 0) laplacian(shape, bend, force);
    for (std::size_t i = 0; i < size; ++i) force[i] = is_free[i] * (surface.stiffness * force[i] + bend[i]);
  };
  const auto dot = [](const Plane& a, const Plane& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  };
  find_force(values);
  Plane slope = force;
  Plane direction = force;
  double square = dot(slope, slope);
  for (int step = 0; step < surface.steps; ++step) {
    find_force(direction);
    const double resistance = dot(direction, force);
    if (square < 1e-20 || resistance <= 0) return;
    const auto length = static_cast<float>(square / resistance);
    for (std::size_t i = 0; i < size; ++i) {
      values[i] -= length * direction[i];
      slope[i] -= length * force[i];
    }
    const double before = std::exchange(square, dot(slope, slope));
    const auto kept = static_cast<float>(square / before);
    for (std::size_t i = 0; i < size; ++i) direction[i] = slope[i] + kept * direction[i];
    job.checkpoint();
  }
}

// A few steps mend only fine errors, so they start from the solution at half the size.
void fill_level(Field& field, const Surface& surface, Job& job) {
  const auto is_gap = [](float value) { return std::isnan(value); };
  if (volume(field.size()) == 1 || std::none_of(field.plane(0), field.plane(field.channels()), is_gap))
    return;
  Field coarse = shrink(field, 2);
  fill_level(coarse, {surface.stiffness / 4, surface.steps}, job);
  job.parallel_for(field.channels(), 2e3 * static_cast<double>(field.plane_size()), [&](Index c, int) {
    Plane values(field.plane(c), field.plane(c + 1));
    Plane is_free(values.size());
    for_each_line(field.size(), [&](const Point& line) {
      const float* start = coarse.at(c, {line[0] / 2, line[1] / 2, 0});
      for (Index x = 0, i = field.offset(line); x < field.size()[2]; ++x, ++i) {
        is_free[i] = is_gap(values[i]) ? 1 : 0;
        if (is_gap(values[i])) values[i] = start[x / 2];
      }
    });
    relax(field, values, is_free, surface, job);
    std::copy(values.begin(), values.end(), field.plane(c));
  });
}

}  // namespace

Field shrink(const Field& field, Index side) {
  const Point& size = field.size();
  Field means({ceil_div(size[0], side), ceil_div(size[1], side), ceil_div(size[2], side)}, field.channels());
  Field counts = means;
  for (Index c = 0; c < field.channels(); ++c) {
    for_each_line(size, [&](const Point& line) {
      const float* values = field.at(c, line);
      const Point cell{line[0] / side, line[1] / side, 0};
      for (Index x = 0; x < size[2]; ++x) {
        if (std::isnan(values[x])) continue;
        means.at(c, cell)[x / side] += values[x];
        ++counts.at(c, cell)[x / side];
      }
    });
    for_each_line(means.size(), [&](const Point& line) {
      for (Index x = 0; x < means.size()[2]; ++x) means.at(c, line)[x] /= counts.at(c, line)[x];
    });
  }
  return means;
}

// The tension keeps slopes from running on for more than a few pixels.
void fill_smoothly(Field& field, Job& job) { fill_level(field, {10, 24}, job); }

void fill_tautly(Field& field, Job& job) { fill_level(field, {0, 6}, job); }

}  // namespace fewatoms::detail
