#include "kernels/pointwise.h"

#include "targets/lanes/kernels.h"

namespace lanewise::LANEWISE_TARGET {
namespace {

// Which operands have one value for each row.
enum Scalars : unsigned { kFirst = 1, kSecond = 2, kThird = 4 };

template <class F, Job job, unsigned... kPatterns>
PointwiseKernel formula(unsigned scalars, DType stored) {
  return find_native<job, PointwiseKernel>(stored, [&]<class T>(T) {
    PointwiseKernel kernel = scalars == 0 ? &PointwiseTiles<F, 0, T>::run : nullptr;
    if constexpr (is_native(Job::kScalars, kDType<Lane>)) {
      ((kernel = scalars == kPatterns ? &PointwiseTiles<F, kPatterns, T>::run : kernel), ...);
    }
    return kernel;
  });
}

}  // namespace

PointwiseKernel find_pointwise(Formula name, unsigned s, DType x) {
  using namespace formulas;
  constexpr Job kCommon = Job::kCommonArithmetic, kArithmetic = Job::kArithmetic,
                kOrder = Job::kOrder;
  using enum Formula;
  // clang-format off
  switch (name) {
    case kAdd:         return formula<Add, kCommon, kSecond>(s, x);
    case kSubtract:    return formula<Subtract, kCommon, kFirst, kSecond>(s, x);
    case kMultiply:    return formula<Multiply, kCommon, kSecond>(s, x);
    case kEqual:       return formula<Equal, kArithmetic>(s, x);
    case kNotEqual:    return formula<NotEqual, kArithmetic>(s, x);
    case kWhere:       return formula<Where, kArithmetic, kThird, kFirst | kThird>(s, x);
    case kMinimum:     return formula<Minimum, kOrder, kSecond>(s, x);
    case kMaximum:     return formula<Maximum, kOrder, kSecond>(s, x);
    case kLess:        return formula<Less, kOrder>(s, x);
    case kLessEqual:   return formula<LessEqual, kOrder>(s, x);
#if LANEWISE_LANE_IS_FLOAT
    case kDivide:      return formula<formulas::Divide, kArithmetic, kSecond>(s, x);
    case kMultiplyAdd: return formula<MultiplyAdd, kArithmetic, kSecond | kThird>(s, x);
    case kExpBelow:    return formula<ExpBelow, kArithmetic, kSecond>(s, x);
    case kReciprocal:  return formula<Reciprocal, kArithmetic>(s, x);
    case kExp:         return formula<Unary<exp>, kArithmetic>(s, x);
    case kLog:         return formula<Unary<log>, kArithmetic>(s, x);
    case kErf:         return formula<Unary<erf>, kArithmetic>(s, x);
    case kSin:         return formula<Unary<sine<false>>, kArithmetic>(s, x);
    case kCos:         return formula<Unary<sine<true>>, kArithmetic>(s, x);
    case kFloor:       return formula<Unary<floor>, kArithmetic>(s, x);
    case kCeil:        return formula<Unary<ceil>, kArithmetic>(s, x);
    case kRint:        return formula<Unary<rint>, kArithmetic>(s, x);
#endif
    default:           return nullptr;
  }
  // clang-format on
}

}  // namespace lanewise::LANEWISE_TARGET
