// Lets Python describe a schedule in tuples, which cost far less to make than bound objects.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <tuple>

#include "forms/group.h"
#include "forms/map.h"
#include "forms/normalize.h"
#include "forms/pad.h"
#include "forms/statistics.h"
#include "forms/window.h"

namespace pybind11::detail {

// Loads a T from a tuple of its constructor's arguments.
template <class T, class... Fields>
struct tuple_reader {
  PYBIND11_TYPE_CASTER(T, const_name("tuple"));

  bool load(handle source, bool convert) {
    make_caster<std::tuple<Fields...>> fields;
    if (!fields.load(source, convert)) return false;
    value = std::apply([](auto&&... field) { return T{std::move(field)...}; },
                       static_cast<std::tuple<Fields...>>(std::move(fields)));
    return true;
  }
};

template <>
struct type_caster<lanewise::DType> {
  PYBIND11_TYPE_CASTER(lanewise::DType, const_name("numpy.dtype"));

  bool load(handle source, bool) {
    if (!isinstance<dtype>(source)) return false;
    const auto type = reinterpret_borrow<dtype>(source);
    using enum lanewise::DType;
    const auto sized = [&](lanewise::DType smallest) {
      return lanewise::DType{(bits_of(smallest) & ~bits_of(kSizeBits)) |
                             static_cast<int>(type.itemsize())};
    };
    // Python lets no other type get this far. To NumPy, bfloat16 is of no kind that it knows.
    const char kind = type.kind();
    value = kind == 'b'   ? kBool
            : kind == 'i' ? sized(kInt8)
            : kind == 'u' ? sized(kUInt8)
            : kind == 'f' ? sized(kFloat16)
                          : kBFloat16;
    if (type.byteorder() == '>') value = swapped(value);
    return true;
  }
};

// A slot, an offset, a type, and perhaps a lead.
template <>
struct type_caster<lanewise::Operand> {
  PYBIND11_TYPE_CASTER(lanewise::Operand, const_name("tuple"));

  bool load(handle source, bool) {
    if (!isinstance<tuple>(source)) return false;
    const auto f = reinterpret_borrow<tuple>(source);
    value = {f[0].cast<int>(), f[1].cast<lanewise::Index>(), f[2].cast<lanewise::DType>(),
             f.size() > 3 ? f[3].cast<int>() : 0};
    return true;
  }
};

// An extent, the length of a tile, and strides. Those that are left out are zero.
template <>
struct type_caster<lanewise::Loop> {
  PYBIND11_TYPE_CASTER(lanewise::Loop, const_name("tuple"));

  bool load(handle source, bool) {
    std::array<lanewise::Index, 6> f{};
    if (!isinstance<tuple>(source) || len(source) > f.size()) return false;
    auto field = f.begin();
    for (const handle item : reinterpret_borrow<tuple>(source))
      *field++ = item.cast<lanewise::Index>();
    value = {f[0], f[1], {f[2], f[3], f[4], f[5]}};
    return true;
  }
};

// Up to four numbers. Those for integer lanes are Python's integers, and wrap.
template <>
struct type_caster<lanewise::Parameters> {
  PYBIND11_TYPE_CASTER(lanewise::Parameters, const_name("tuple"));

  bool load(handle source, bool) {
    if (!isinstance<tuple>(source) || len(source) > 4) return false;
    lanewise::Number* numbers[] = {&value.a, &value.b, &value.c, &value.d};
    lanewise::Number** number = numbers;
    for (const handle item : source) {
      const auto whole = isinstance<int_>(item) ? PyLong_AsUnsignedLongLongMask(item.ptr()) : 0;
      **number++ = {item.cast<double>(), static_cast<std::int64_t>(whole)};
    }
    return true;
  }
};

#define LANEWISE_FROM_TUPLE(T, ...) \
  template <>                       \
  struct type_caster<lanewise::T> : tuple_reader<lanewise::T, __VA_ARGS__> {}

using lanewise::Index;
LANEWISE_FROM_TUPLE(Nest, std::vector<lanewise::Loop>, Index);
LANEWISE_FROM_TUPLE(StridedLoop, Index, Index, Index);
LANEWISE_FROM_TUPLE(Stage, lanewise::MapOp, lanewise::DType, lanewise::Parameters);
LANEWISE_FROM_TUPLE(StridedVector, lanewise::Operand, Index);
LANEWISE_FROM_TUPLE(PadAxis, Index, Index, Index);
LANEWISE_FROM_TUPLE(WindowAxis, Index, Index, Index, Index, Index, Index, Index, Index);
LANEWISE_FROM_TUPLE(ReductionSchedule, lanewise::Operand, lanewise::Operand, lanewise::DType,
                    lanewise::Stages, lanewise::Stages, lanewise::Direction, lanewise::Nest,
                    lanewise::Nest, Index, Index, std::optional<lanewise::Operand>, Index,
                    std::optional<lanewise::Operand>, std::optional<lanewise::Operand>);
LANEWISE_FROM_TUPLE(Norm, double, double, double, bool, std::optional<lanewise::Operand>,
                    std::optional<lanewise::Operand>);
LANEWISE_FROM_TUPLE(TileProgram, std::vector<lanewise::StepPtr>, std::vector<lanewise::Operand>);
LANEWISE_FROM_TUPLE(GroupLoop, std::vector<Index>, std::vector<Index>);

}  // namespace pybind11::detail
