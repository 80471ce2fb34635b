#include "kernels/pointwise.h"

#include "targets/lanes/kernels.h"

namespace lanewise::LANEWISE_TARGET {
namespace {

// Which operands have one value for each row.
enum Scalars : unsigned { kFirst = 1, kSecond = 2, kThird = 4 };

template <class F, Job job, unsigned... kPatterns>
PointwiseKernel formula(unsigned scalars) {
  PointwiseKernel kernel = nullptr;
  if constexpr (is_native(job, kDType<Lane>)) {
    if (scalars == 0) kernel = PointwiseTiles<F, 0>::run;
    if constexpr (is_native(Job::kScalars, kDType<Lane>)) {
      ((kernel = scalars == kPatterns ? &PointwiseTiles<F, kPatterns>::run : kernel), ...);
    }
  }
  return kernel;
}

}  // namespace

PointwiseKernel find_pointwise(Formula name, unsigned s) {
  using namespace formulas;
  constexpr Job kArithmetic = Job::kArithmetic, kOrder = Job::kOrder;
  using enum Formula;
  // clang-format off
  switch (name) {
    case kAdd:         return formula<Add, kArithmetic, kSecond>(s);
    case kSubtract:    return formula<Subtract, kArithmetic, kFirst, kSecond>(s);
    case kMultiply:    return formula<Multiply, kArithmetic, kSecond>(s);
    case kEqual:       return formula<Equal, kArithmetic>(s);
    case kNotEqual:    return formula<NotEqual, kArithmetic>(s);
    case kWhere:       return formula<Where, kArithmetic, kThird, kFirst | kThird>(s);
    case kMinimum:     return formula<Minimum, kOrder, kSecond>(s);
    case kMaximum:     return formula<Maximum, kOrder, kSecond>(s);
    case kLess:        return formula<Less, kOrder>(s);
    case kLessEqual:   return formula<LessEqual, kOrder>(s);
#if LANEWISE_LANE_IS_FLOAT
    case kDivide:      return formula<formulas::Divide, kArithmetic, kSecond>(s);
    case kMultiplyAdd: return formula<MultiplyAdd, kArithmetic, kSecond | kThird>(s);
    case kExpBelow:    return formula<ExpBelow, kArithmetic, kSecond>(s);
    case kReciprocal:  return formula<Reciprocal, kArithmetic>(s);
    case kExp:         return formula<Unary<exp>, kArithmetic>(s);
    case kLog:         return formula<Unary<log>, kArithmetic>(s);
    case kErf:         return formula<Unary<erf>, kArithmetic>(s);
    case kSin:         return formula<Unary<sine<false>>, kArithmetic>(s);
    case kCos:         return formula<Unary<sine<true>>, kArithmetic>(s);
    case kFloor:       return formula<Unary<floor>, kArithmetic>(s);
    case kCeil:        return formula<Unary<ceil>, kArithmetic>(s);
    case kRint:        return formula<Unary<rint>, kArithmetic>(s);
#endif
    default:           return nullptr;
  }
  // clang-format on
}

}  // namespace lanewise::LANEWISE_TARGET
