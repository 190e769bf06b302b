#include "restoration/ridge_pass.hpp"

#include <algorithm>

#include "restoration/averaging.hpp"

namespace fewatoms::detail {
namespace {

template <class Level>
class StackFilter {
 public:
  StackFilter(const Field& noisy, const Field& guide, const Stacking& stacking, const Ridge& ridge,
              const Damage& damage, Average& average)
      : noisy_(noisy),
        guide_(guide),
        stacking_(stacking),
        ridge_(ridge),
        damage_(damage),
        average_(average),
        runs_(average.window().runs()) {}

  void filter(const Point& corner) {
    find_nearest(corner);
    const Stack stack = gather(guide_, guides_);
    gains_.resize(padded<float>(stack.count));
    StackKernels<Level>::filter(stack, gather(noisy_, patches_), ridge_, gains_.data(), scratch_);
    for (Index i = 0; i < stack.count; ++i)
      average_.add(nearest_[i], stack.at(i, 0), stack.pitch, nullptr, 1 / gains_[i]);
  }

 private:
  void find_nearest(const Point& corner) {
    Box box;
    for (int a = 0; a < kAxes; ++a) {
      box.corner[a] = std::max<Index>(0, corner[a] - stacking_.reach);
      box.size[a] =
          std::min(corner[a] + stacking_.reach, guide_.size()[a] - average_.window().size()[a] + 1) -
          box.corner[a];
    }
    lines_.clear();
    for_each_line(box.size, [&](const Point& line) {
      lines_.push_back(guide_.offset(box.corner) + guide_.offset(line));
    });
    nearest_.resize(std::min(stacking_.count, volume(box.size)));
    const Search search{guide_.plane(0),       guide_.channels(),
                        guide_.plane_size(),   runs_,
                        guide_.offset(corner), {lines_.data(), box.size[0] * box.size[1], box.size[2]},
                        damage_.counts,        damage_.penalty};
    StackKernels<Level>::find_nearest(search, static_cast<Index>(nearest_.size()), nearest_.data(), scratch_);
  }

  Stack gather(const Field& field, Buffer<float>& memory) const {
    const Index size = runs_.count * runs_.length;
    Stack stack{nullptr, static_cast<Index>(nearest_.size()), field.channels(), size,
                StackKernels<Level>::pitch_for(size)};
    memory.grow(padded<float>(stack.count) * stack.channels * stack.pitch + kOverrun);
    stack.values = memory.data();
    for (Index i = 0; i < stack.count; ++i) {
      for (Index c = 0; c < stack.channels; ++c)
        OverlapKernels<Level>::gather(field.plane(c) + nearest_[i], runs_, stack.at(i, c));
    }
    return stack;
  }

  const Field& noisy_;
  const Field& guide_;
  Stacking stacking_;
  Ridge ridge_;
  Damage damage_;
  Average& average_;
  Runs runs_;
  std::vector<Index> lines_;
  std::vector<Index> nearest_;
  std::vector<float> gains_;
  Buffer<float> guides_;
  Buffer<float> patches_;
  Buffer<float> scratch_;
};

}  // namespace

Field ridge_pass(const Field& noisy, const Field& guide, const Stacking& stacking, const Ridge& ridge,
                 Job& job, const Damage& damage) {
  Average average(noisy, cube_within(stacking.side, noisy.size()));
  const auto estimate = [&](const std::vector<Point>& corners, int) {
    dispatch([&](auto level) {
      StackFilter<decltype(level)> filter(noisy, guide, stacking, ridge, damage, average);
      for (const Point& corner : corners) {
        if (damage.counts != nullptr && damage.counts[noisy.offset(corner)] == 0) continue;
        filter.filter(corner);
        job.checkpoint();
      }
    });
  };
  average.run(stacking.stride, {stacking.reach, stacking.reach, stacking.reach}, estimate, job);
  return average.take_mean();
}

}  // namespace fewatoms::detail
