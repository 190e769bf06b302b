// Each patch less its mean is coded until its error is what the noise explains (Elad and Aharon).
#pragma once

#include "coding/encoder.hpp"
#include "restoration/averaging.hpp"
#include "restoration/noise.hpp"

namespace fewatoms::detail {

class CodingPass {
 public:
  /// Learns a dictionary from the picture, which is mixed so that its noise has a level of 1. Codes stop
  /// `slack` standard deviations above the mean error that noise alone would leave.
  CodingPass(const Picture& picture, Index side, Index stride, const Noise& noise, double slack, Job& job);

  Field run(const Field& noisy, Job& job) const;

 private:
  struct Scratch;
  void code(const Field& noisy, const Point* corners, Index count, Average& average, Scratch& scratch,
            Job& job) const;

  Point window_;
  Index stride_;
  double error_;
  Matrix<float> atoms_;
  Encoder<float> encoder_;
};

}  // namespace fewatoms::detail
