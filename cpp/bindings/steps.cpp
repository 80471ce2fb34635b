#include "bindings/steps.h"

#include "bindings/casters.h"
#include "forms/pointwise.h"
#include "forms/reduce.h"
#include "forms/softmax.h"
#include "forms/strip.h"
#include "forms/unpool.h"
#include "runtime/dispatch.h"

namespace lanewise {
namespace {

namespace py = pybind11;

void bind_enums(py::module_& module) {
  py::enum_<MapOp>(module, "MapOp")
      .value("OFFSET", MapOp::kOffset)
      .value("DEQUANTIZE", MapOp::kDequantize)
      .value("QUANTIZE", MapOp::kQuantize)
      .value("QUANTIZE_CHANNELS", MapOp::kQuantizeChannels)
      .value("DIVIDE", MapOp::kDivide)
      .value("SCALE", MapOp::kScale)
      .value("AFFINE_CLIP", MapOp::kAffineClip)
      .value("AFFINE_HARD_SWISH", MapOp::kAffineHardSwish)
      .value("AFFINE_LEAKY_RELU", MapOp::kAffineLeakyRelu)
      .value("AFFINE_SILU", MapOp::kAffineSilu)
      .value("AFFINE_DIVIDE", MapOp::kAffineDivide)
      .value("ABS", MapOp::kAbs)
      .value("CLIP", MapOp::kClip)
      .value("ELU", MapOp::kElu)
      .value("GELU", MapOp::kGelu)
      .value("HARD_SWISH", MapOp::kHardSwish)
      .value("LEAKY_RELU", MapOp::kLeakyRelu)
      .value("LINEAR", MapOp::kLinear)
      .value("SIGMOID", MapOp::kSigmoid)
      .value("SILU", MapOp::kSilu)
      .value("SOFTPLUS", MapOp::kSoftplus)
      .value("SQRT", MapOp::kSqrt)
      .value("SQUARE", MapOp::kSquare)
      .value("TANH", MapOp::kTanh);
  py::enum_<Formula>(module, "Formula")
      .value("ADD", Formula::kAdd)
      .value("SUBTRACT", Formula::kSubtract)
      .value("MULTIPLY", Formula::kMultiply)
      .value("MINIMUM", Formula::kMinimum)
      .value("MAXIMUM", Formula::kMaximum)
      .value("LESS", Formula::kLess)
      .value("LESS_EQUAL", Formula::kLessEqual)
      .value("EQUAL", Formula::kEqual)
      .value("NOT_EQUAL", Formula::kNotEqual)
      .value("WHERE", Formula::kWhere)
      .value("DIVIDE", Formula::kDivide)
      .value("MULTIPLY_ADD", Formula::kMultiplyAdd)
      .value("EXP_BELOW", Formula::kExpBelow)
      .value("RECIPROCAL", Formula::kReciprocal)
      .value("EXP", Formula::kExp)
      .value("LOG", Formula::kLog)
      .value("ERF", Formula::kErf)
      .value("SIN", Formula::kSin)
      .value("COS", Formula::kCos)
      .value("FLOOR", Formula::kFloor)
      .value("CEIL", Formula::kCeil)
      .value("RINT", Formula::kRint);
  py::enum_<Fold>(module, "Fold")
      .value("SUM", Fold::kSum)
      .value("SUM_SQUARES", Fold::kSumSquares)
      .value("PRODUCT", Fold::kProduct)
      .value("MIN", Fold::kMin)
      .value("MAX", Fold::kMax)
      .value("ARG_MIN", Fold::kArgMin)
      .value("ARG_MAX", Fold::kArgMax)
      .value("DEVIATIONS", Fold::kDeviations);
  py::enum_<Direction>(module, "Direction")
      .value("ALONG", Direction::kAlong)
      .value("ACROSS", Direction::kAcross);
  py::enum_<Border>(module, "Border")
      .value("CONSTANT", Border::kConstant)
      .value("EDGE", Border::kEdge)
      .value("REFLECT", Border::kReflect)
      .value("SYMMETRIC", Border::kSymmetric)
      .value("WRAP", Border::kWrap);
}

}  // namespace

void bind_steps(py::module_& module) {
  bind_enums(module);
  module.attr("MAX_CHAIN") = kMaxChain;
  module.attr("CHAINS") = kChains;
  module.attr("LEAST_SAMPLED_LENGTH") = kLeastSampledLength;
  module.attr("TINY_ROW") = kTinyRow;
  module.attr("STREAMS") = kStreams;
  module.attr("MAX_WINDOW_STEP") = kMaxWindowStep;
  module.attr("LEAST_PICKING_LANES") = kLeastPickingLanes;
  py::class_<Step, StepPtr>(module, "Step");

  py::class_<Target, std::unique_ptr<Target, py::nodelete>>(module, "Target")
      .def_readonly("name", &Target::name)
      .def("lanes",
           [](const Target& target, DType lane) {
             const Kernels* kernels = target.kernels(lane);
             return kernels ? kernels->lanes : 0;
           })
      .def("folds",
           [](const Target& target, DType lane, Fold fold, Direction direction, DType x) {
             return kernels_of(target, lane).fold(fold, direction, x) != nullptr;
           })
      .def("slides",
           [](const Target& target, DType lane, Fold fold, DType x, bool picks) {
             return kernels_of(target, lane).window({fold, x, lane, 1, false, picks}) != nullptr;
           })
      .def("widest_between",
           [](const Target& target, DType x, const Stages& stages, DType y) {
             return MapChain(target, x, stages, y).widest_between();
           })
      .def(
          "map",
          [](const Target& target, Operand x, Operand y, Nest nest, Stages stages, bool streaming,
             std::optional<Operand> coefficients, Index spacing, std::optional<double> least_norm) {
            return make_map(target, {x, y, std::move(nest), std::move(stages), streaming,
                                     coefficients, spacing, least_norm});
          })
      .def("pointwise",
           [](const Target& target, Formula formula, DType lane, std::vector<Operand> x, Operand y,
              Nest nest, Stages reads, Stages writes, bool streaming) {
             return make_pointwise(target, {formula, lane, std::move(x), y, std::move(nest),
                                            std::move(reads), std::move(writes), streaming});
           })
      .def("weighs", [](const Target& target, DType lane,
                        DType x) { return kernels_of(target, lane).weigh(x, true) != nullptr; })
      .def("softmax",
           [](const Target& target, Operand x, Operand y, DType lane, Nest nest, bool takes_log) {
             return make_softmax(target, {x, y, lane, std::move(nest), takes_log});
           })
      .def("reduce", &make_reduce)
      .def("normalize", &make_normalize)
      .def("statistics", &make_statistics)
      .def("window",
           [](const Target& target, Operand x, Operand y, std::optional<Operand> indices, Nest nest,
              std::array<WindowAxis, 3> axes, Fold fold, DType lane, Stages reads, Stages writes,
              Index zero_point, bool exclude_padding, bool separable, bool flat, Index picked,
              bool prefetch) {
             return make_window(target, {x, y, indices, std::move(nest), axes, fold, lane,
                                         std::move(reads), std::move(writes), zero_point,
                                         exclude_padding, separable, flat, picked, prefetch});
           })
      .def("strips",
           [](const Target& target, Operand x, Operand y, std::optional<Operand> indices, Nest nest,
              std::array<WindowAxis, 2> axes, Fold fold, DType lane, Index zero_point,
              bool exclude_padding) {
             return make_strips(target, {x, y, indices, std::move(nest), axes, fold, lane,
                                         zero_point, exclude_padding});
           })
      .def("pad",
           [](const Target& target, Operand x, Operand y, Nest nest, std::vector<PadAxis> axes,
              Border border, std::string value) {
             return make_pad(target,
                             {x, y, std::move(nest), std::move(axes), border, std::move(value)});
           })
      .def("unpool", [](const Target&, Operand x, Operand y, Operand indices, Nest planes,
                        Nest positions, std::vector<StridedLoop> plane, std::string zero) {
        return make_unpool({x, y, indices, std::move(planes), std::move(positions),
                            std::move(plane), std::move(zero)});
      });

  module.def("group", [](Nest nest, std::vector<GroupLoop> loops, std::vector<TileProgram> programs,
                         Index scratch_bytes) {
    return make_group({std::move(nest), std::move(loops), std::move(programs), scratch_bytes});
  });
  module.def("cpu_targets", [] {
    py::dict targets;
    for (const Target* target : supported_targets()) {
      targets[target->name] = py::cast(target, py::return_value_policy::reference);
    }
    return targets;
  });
}

}  // namespace lanewise
