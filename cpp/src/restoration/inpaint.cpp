// The gaps start smooth. Then each patch is fitted again and again as a mix of the patches that look like it,
// ever more closely, and each time the known values are put back and pull the gaps along.
#include "fewatoms/inpaint.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <utility>

#include "restoration/ridge_pass.hpp"
#include "restoration/smooth_fill.hpp"
#include "restoration/tiles.hpp"

namespace fewatoms {
namespace detail {
namespace {

// The whole picture at a size that fits one tile, filled. It tells the tiles what lies beyond their edges.
class Thumbnail {
 public:
  Thumbnail(const Picture& picture, Job& job) : whole_(picture.size()) {
    constexpr double kMostPixels = 0x1p18;
    const auto cells = [&] {
      return Point{ceil_div(whole_[0], side_), ceil_div(whole_[1], side_), ceil_div(whole_[2], side_)};
    };
    while (static_cast<double>(volume(cells())) > kMostPixels) side_ *= 2;
    constexpr Index kPiece = 256;
    field_ = Field(cells(), picture.channels());
    for_each_line(cells(), [&](Point cell) {
      for (; cell[2] < cells()[2]; cell[2] += kPiece) {
        Box box;
        for (int a = 0; a < kAxes; ++a) {
          box.corner[a] = cell[a] * side_;
          box.size[a] = std::min(a == kAxes - 1 ? kPiece * side_ : side_, whole_[a] - box.corner[a]);
        }
        const Field piece = shrink(picture.read_unmixed(box), side_);
        for (Index c = 0; c < piece.channels(); ++c)
          std::copy_n(piece.plane(c), piece.size()[2], field_.at(c, cell));
        job.checkpoint();
      }
    });
    fill_smoothly(field_, job);
  }

  // Fills the gaps on those faces of the box at which the picture goes on.
  void fill_cut_faces(const Box& box, Field& tile) const {
    for (int a = 0; a < kAxes; ++a) {
      if (box.corner[a] > 0) fill_face(box, a, 0, tile);
      if (box.corner[a] + box.size[a] < whole_[a]) fill_face(box, a, box.size[a] - 1, tile);
    }
  }

 private:
  void fill_face(const Box& box, int axis, Index depth, Field& tile) const {
    Point face = box.size;
    face[axis] = 1;
    for (Index i = 0; i < volume(face); ++i) {
      Point place = unravel(i, face);
      place[axis] = depth;
      Point cell;
      for (int a = 0; a < kAxes; ++a) cell[a] = (box.corner[a] + place[a]) / side_;
      for (Index c = 0; c < tile.channels(); ++c) {
        if (std::isnan(*tile.at(c, place))) *tile.at(c, place) = *field_.at(c, cell);
      }
    }
  }

  Point whole_;
  Index side_ = 1;
  Field field_;
};

// The mean squared difference of values this far apart, and one further, lest a pattern have just that
// period.
double contrast_of(const Field& field, Index distance) {
  double sum = 0;
  double count = 0;
  for (int a = 0; a < kAxes; ++a) {
    for (const Index wanted : {distance, distance + 1}) {
      const Index apart = std::min(wanted, field.size()[a] - 1);
      Point size = field.size();
      size[a] -= apart;
      for (Index c = 0; c < field.channels() && apart > 0; ++c) {
        for_each_line(size, [&](const Point& line) {
          const float* values = field.at(c, line);
          for (Index x = 0; x < size[2]; ++x)
            sum += std::pow(values[x + apart * field.step(a)] - values[x], 2);
        });
        count += static_cast<double>(volume(size));
      }
    }
  }
  return sum / std::max(count, 1.0);
}

template <class Change>
Field changed(Field field, const Change& change) {
  std::transform(field.plane(0), field.plane(1), field.plane(0), change);
  return field;
}

// 1 wherever a cube of this side can lie within the gaps of any channels, and 0 elsewhere.
Field thick_gaps(const Field& given, Index side) {
  Field gaps(given.size(), 1);
  for (Index c = 0; c < given.channels(); ++c) {
    for (Index i = 0; i < given.plane_size(); ++i) {
      if (std::isnan(given.plane(c)[i])) gaps.plane(0)[i] = 1;
    }
  }
  const Point cube = cube_within(side, given.size());
  const auto is_all = [all = static_cast<float>(volume(cube))](float sum) { return sum == all ? 1.0F : 0; };
  Field corners = changed(window_sums(std::move(gaps), cube, true), is_all);
  return changed(window_sums(std::move(corners), cube, false), [](float sum) { return sum > 0 ? 1.0F : 0; });
}

// Gaps at least this thick are fitted with these patches, which must reach well beyond them. The sizes, for a
// signal, an image and a volume, were chosen on other data than the manual's figures.
struct Stage {
  Index thickness;
  Stacking stacking;
};
constexpr Index kStages = 3;
constexpr Stage kSchedules[kAxes][kStages] = {
    {{1, {32, 12, 32, 1024}}, {12, {128, 32, 32, 2048}}, {80, {512, 128, 32, 4096}}},
    {{1, {8, 5, 32, 16}}, {6, {16, 8, 32, 24}}, {20, {32, 12, 32, 48}}},
    {{1, {4, 3, 32, 4}}, {4, {8, 4, 32, 8}}, {10, {12, 6, 32, 8}}},
};
constexpr Index kRounds = 12;

// The mean of each channel around each place, under a tent of this half width.
Field trend_of(const Field& field, Index side) {
  const Point cube = cube_within(side, field.size());
  const auto blurred = [&](Field plane) {
    return window_sums(window_sums(std::move(plane), cube, true), cube, false);
  };
  const Field weights = blurred(changed(Field(field.size(), 1), [](float) { return 1.0F; }));
  Field trend(field.size(), field.channels());
  for (Index c = 0; c < field.channels(); ++c) {
    Field plane(field.size(), 1);
    std::copy(field.plane(c), field.plane(c + 1), plane.plane(0));
    plane = blurred(std::move(plane));
    std::transform(plane.plane(0), plane.plane(1), weights.plane(0), trend.plane(c), std::divides<>());
  }
  return trend;
}

// Whether the contrast falls well back at some distance, as that of a random walk does not.
bool has_rhythm(const Field& field, Index longest) {
  double most = 0;
  for (Index distance = 1; distance <= longest; distance += 1 + distance / 16) {
    const double contrast = contrast_of(field, distance);
    if (contrast < 0.6 * most) return true;
    most = std::max(most, contrast);
  }
  return false;
}

// Whether a signal repeats itself at ever other levels, so that only its detail can be matched. Otherwise,
// and in a picture, the level tells what a patch is.
bool is_drifting(const Field& field) {
  constexpr Index kSlow = 256;
  if (count_axes(field.size()) > 1) return false;
  const Field trend = trend_of(field, kSlow);
  return contrast_of(trend, 2 * kSlow) > contrast_of(field, 2 * kSlow) / 8 &&
         has_rhythm(combined(field, trend, std::minus<>()), kSlow);
}

// What the regressions make of the gaps, which is all that counts of the result.
Field regress(const Field& given, const Field& estimate, const Stacking& stacking, const Ridge& ridge,
              const Damage& damage, bool drifts, Job& job) {
  const Field detail =
      drifts ? combined(estimate, trend_of(estimate, stacking.side), std::minus<>()) : estimate;
  Field fitted = ridge_pass(detail, detail, stacking, ridge, job, damage);
  // A signal's gap has only two ends to show the error below, which a jump at either would feign.
  if (count_axes(given.size()) == 1 && !drifts) return fitted;
  // The fit is zero where no patch reached.
  Field change =
      combined(fitted, detail, [](float fit, float before) { return fit == 0 ? 0 : fit - before; });
  // The ridge draws patches towards their stack's mean. Known values show by how much, and the gaps between
  // them would otherwise keep that error, as stripes or steps.
  Field drawn =
      combined(change, given, [](float moved, float value) { return std::isnan(value) ? value : moved; });
  // The momentum takes back the rest. Colour photographs do best with less.
  const float pull = given.channels() == 1 ? 0.5F : 0.3F;
  fill_tautly(drawn, job);  // A tile without known values stays NaN.
  change = combined(std::move(change), drawn, [pull](float moved, float error) {
    return std::isnan(error) ? moved : moved - pull * error;
  });
  return combined(std::move(change), estimate, std::plus<>());
}

void fit_gaps(const Field& given, const Stage& stage, Field& estimate, Job& job) {
  // The ridge falls from the first share of the contrast across a gap to the last.
  constexpr double kFirstShare = 0.36;
  constexpr double kLastShare = 0.01;
  constexpr double kMostContrast = 4;  // Over a stack's variance, so that bright spots do not blur all else.
  constexpr float kMomentum = 0.7F;
  const Field wanted = thick_gaps(given, stage.thickness);
  job.checkpoint();
  const bool has_any = std::find(wanted.plane(0), wanted.plane(1), 1.0F) != wanted.plane(1);
  const double contrast = has_any ? contrast_of(estimate, std::max<Index>(4, stage.thickness)) : 0;
  if (contrast < 1e-14) {
    job.advance(kRounds);
    return;
  }
  Stacking stacking = stage.stacking;
  const Field counts = window_sums(wanted, cube_within(stacking.side, given.size()), true);
  // Patches around a thick gap share its flaw, and would keep it. Thin gaps lie differently in each.
  const double penalty = stage.thickness > 1 ? contrast * static_cast<double>(given.channels()) : 0;
  const bool drifts = is_drifting(estimate);
  Field previous = estimate;
  for (Index round = 0; round < kRounds; ++round) {
    const double share =
        kFirstShare * std::pow(kLastShare / kFirstShare, static_cast<double>(round) / (kRounds - 1));
    const Ridge ridge{static_cast<float>(share * contrast), static_cast<float>(share * kMostContrast)};
    stacking.stride = stage.stacking.stride + round % 2;  // Moves the seams between the patches.
    const Field fitted = regress(given, estimate, stacking, ridge,
                                 {counts.plane(0), static_cast<float>(penalty)}, drifts, job);
    const float momentum = round + 1 < kRounds ? kMomentum : 0;
    for (Index c = 0; c < given.channels(); ++c) {
      for (Index i = 0; i < given.plane_size(); ++i) {
        if (wanted.plane(0)[i] == 0 || !std::isnan(given.plane(c)[i])) continue;
        const float next = fitted.plane(c)[i];
        estimate.plane(c)[i] = next + momentum * (next - std::exchange(previous.plane(c)[i], next));
      }
    }
    job.advance(1);
  }
}

void inpaint_picture(const Picture& picture, const Write& write, Job& job) {
  constexpr Index kMargin[kAxes] = {4096, 64, 12};
  const int plan = count_axes(picture.size()) - 1;
  std::optional<Thumbnail> thumbnail;
  const auto restore = [&](const Box& box) {
    const Field given = picture.read_unmixed(box);
    Field estimate = given;
    if (box.size != picture.size()) {
      if (!thumbnail) thumbnail.emplace(picture, job);
      thumbnail->fill_cut_faces(box, estimate);
    }
    fill_smoothly(estimate, job);
    for (const Stage& stage : kSchedules[plan]) fit_gaps(given, stage, estimate, job);
    return estimate;
  };
  restore_tiles(picture, kMargin[plan], "inpainting", kStages * kRounds, restore, write, job);
}

}  // namespace
}  // namespace detail

template <class Pixel>
void inpaint(const Samples& image, const ImageLayout& layout, const Samples& known, MatrixView<Pixel> result,
             const Execution& execution) {
  detail::Job job(execution);
  const detail::Picture picture({image, layout, known}, job);
  detail::inpaint_picture(picture, detail::writer_of(result, image), job);
}

#define FEWATOMS_INSTANTIATE(Pixel)                                                            \
  template void inpaint(const Samples&, const ImageLayout&, const Samples&, MatrixView<Pixel>, \
                        const Execution&);
FEWATOMS_INSTANTIATE(std::uint8_t)
FEWATOMS_INSTANTIATE(std::uint16_t)
FEWATOMS_INSTANTIATE(float)
FEWATOMS_INSTANTIATE(double)
#undef FEWATOMS_INSTANTIATE

}  // namespace fewatoms
