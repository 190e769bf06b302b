#include "restoration/source.hpp"

#include <cmath>
#include <limits>

#include "input/samples.hpp"
#include "runtime/check.hpp"

namespace fewatoms::detail {

Source::Source(const Samples& image, const ImageLayout& layout, const Known& known)
    : image_(image), known_(known), channels_(layout.channels) {
  require(channels_ >= 1 && channels_ <= kMostChannels, "image must have from 1 to ", kMostChannels,
          " channels, got ", channels_);
  require(image.rows > 0 && image.cols > 0, "image is empty");
  require_valid(image, "image");
  require_dense(image, "image");
  require(image.cols % channels_ == 0, "image has lines of ", image.cols,
          " values, which are not whole pixels");
  require(layout.slices >= 1 && image.rows % layout.slices == 0, "image has ", image.rows,
          " lines, which do not make ", layout.slices, " slices");
  size_ = {layout.slices, image.rows / layout.slices, image.cols / channels_};
  if (!known) return;
  require_valid(*known, "known");
  require_dense(*known, "known");
  require(known->rows == image.rows && (known->cols == image.cols || known->cols == size_[2]),
          "known must have a value for each pixel of the image, or for each of its values");
}

void Source::convert(const Samples& samples, const Box& box, std::vector<double>& values) const {
  const Index per_pixel = samples.cols / size_[2];
  values.resize(volume(box.size) * per_pixel);
  for (Index z = 0; z < box.size[0]; ++z) {
    Samples part = samples.middle_rows(row_of(box.corner) + z * size_[1], box.size[1]);
    part.data = static_cast<const char*>(part.data) + box.corner[2] * per_pixel * part.col_bytes;
    part.cols = box.size[2] * per_pixel;
    convert_rows(part, MatrixView<double>(values.data() + z * part.rows * part.cols, part.rows, part.cols));
  }
}

void Source::read(const Box& box, std::vector<double>& pixels) const {
  convert(image_, box, pixels);
  if (!known_) return;
  std::vector<double> flags;
  convert(*known_, box, flags);
  const std::size_t per_flag = pixels.size() / flags.size();
  for (std::size_t i = 0; i < flags.size(); ++i) {
    for (std::size_t j = i * per_flag; j < (i + 1) * per_flag; ++j) {
      require(flags[i] == 0 || !std::isnan(pixels[j]), "image contains NaN where it is known");
      if (flags[i] == 0) pixels[j] = std::numeric_limits<double>::quiet_NaN();
    }
  }
}

}  // namespace fewatoms::detail
