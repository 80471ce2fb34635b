#include "forms/statistics.h"

#include <algorithm>
#include <cmath>

#include "forms/chain.h"

namespace lanewise {
namespace {

constexpr Index kChunk = 128;  // Channels at a time.

class StatisticsStep : public Step {
 public:
  StatisticsStep(const Target& target, Statistics statistics, Operand y, Index channels,
                 double epsilon)
      : statistics_(statistics), y_(y), channels_(channels), epsilon_(epsilon) {
    for (const auto& vector : statistics) {
      readers_.emplace_back(target, vector ? vector->operand.type : DType::kFloat64, Stages{},
                            DType::kFloat64);
    }
  }

  void run(Slots slots) const override {
    with_float(y_.type, [&]<class T>(T) { fill(slots, reinterpret_cast<T*>(y_.in(slots))); });
  }

 private:
  template <class T>
  void fill(Slots slots, T* table) const {
    for (Index start = 0; start < channels_; start += kChunk) {
      const Index count = std::min(kChunk, channels_ - start);
      const auto read = [&](int i, double absent, double* values) {
        const std::optional<StridedVector>& v = statistics_[i];
        if (!v) return void(std::fill_n(values, count, absent));
        readers_[i].read(v->operand.in(slots) + start * v->stride, v->stride, count, values);
      };
      double mean[kChunk], variance[kChunk], gamma[kChunk], beta[kChunk];
      read(0, 0, mean);
      read(1, 1, variance);
      read(2, 1, gamma);
      read(3, 0, beta);

      T *means = table + start, *scales = means + channels_, *offsets = scales + channels_;
      for (Index i = 0; i < count; ++i) gamma[i] /= std::sqrt(variance[i] + epsilon_);
      for (Index i = 0; i < count; ++i) {
        means[i] = static_cast<T>(mean[i]);
        scales[i] = static_cast<T>(gamma[i]);
        // What rounding took from a float64 mean goes into the offset.
        if (means[i] != mean[i]) beta[i] += (means[i] - mean[i]) * gamma[i];
        offsets[i] = static_cast<T>(beta[i]);
      }
    }
  }

  Statistics statistics_;
  std::vector<MapChain> readers_;
  Operand y_;
  Index channels_;
  double epsilon_;
};

}  // namespace

StepPtr make_statistics(const Target& target, Statistics statistics, Operand y, Index channels,
                        double epsilon) {
  return std::make_shared<StatisticsStep>(target, statistics, y, channels, epsilon);
}

}  // namespace lanewise
