"""Writes terms as statements in the kernels' dialect.

Every value is the bits of an element, as in conversions.cl. So a step rounds and wraps just as it
would in a kernel of its own, and the compiler drops the conversions that undo one another.
"""

import numpy as np

from lanewise.backends.gpu.terms import Number, Rescale, Step, Term, terms_in
from lanewise.dtypes import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT64,
    DType,
    arithmetic_type,
    is_bfloat16,
    is_float,
    is_whole,
)
from lanewise.graph import forms
from lanewise.graph.activation import IDENTITY, Activation
from lanewise.quantization import Coding

_KINDS = {"b": "BOOLEAN", "u": "UNSIGNED", "i": "SIGNED", "f": "FLOATING"}
_COMPARISONS = {"less": "<", "less_equal": "<=", "equal": "==", "not_equal": "!="}
_WRAPPING = ("add", "subtract", "multiply")
_OF_INTEGERS = {
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} * {}",
    "minimum": "min({}, {})",
    "maximum": "max({}, {})",
}
# Any other function has its own name.
_OF_REALS = {
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "rounded_product({}, {})",
    "multiply_add": "{} * {} + {}",
    "divide": "ratio({}, {})",
    "minimum": "min_or_nan({}, {})",
    "maximum": "max_or_nan({}, {})",
    "erf": "error_function({})",
}

# An expression for the bits of an element, and its type.
type _Bits = tuple[str, DType]


def kind_of(dtype: DType) -> str:
    return "BFLOAT" if is_bfloat16(dtype) else _KINDS[dtype.kind]


def _type(dtype: DType) -> str:
    return f"{kind_of(dtype)}, {dtype.itemsize}"


def _of_words(function: str, a: _Bits, b: _Bits, is_signed: bool) -> _Bits:
    """For integers of 64 bits."""
    if function in _WRAPPING:
        return f"{function}_words({a[0]}, {b[0]})", a[1]
    order = f"compare_words({a[0]}, {b[0]}, {str(is_signed).lower()})"
    if function in _COMPARISONS:
        return f"truth({order} {_COMPARISONS[function]} 0)", BOOL
    return f"({order} {'<' if function == 'minimum' else '>'} 0 ? {a[0]} : {b[0]})", a[1]


class Listing:
    """The body of a function from the bits of `parameters` to those of a term."""

    def __init__(self, root: Term) -> None:
        self.parameters: dict[Term, str] = {}
        self.statements: list[str] = []
        self.uses_double = False
        bits: dict[Term, _Bits] = {}
        for term in terms_in(root):
            if isinstance(term, Step):
                name = f"step{len(self.statements)}"
                text = self._step(term, [bits[each] for each in term.operands])
                self.statements.append(f"uint2 {name} = {text};")
                bits[term] = name, term.dtype
            else:
                bits[term] = self._parameter(term)
        self.statements.append(f"return {bits[root][0]};")

    def _parameter(self, term: Term) -> _Bits:
        self.parameters[term] = f"given{len(self.parameters)}"
        return self.parameters[term], term.dtype

    def _number(self, value: float, dtype: DType) -> _Bits:
        with np.errstate(over="ignore"):  # Too large a float is meant to become infinity.
            return self._parameter(Number(np.array(value, dtype)))

    def _computes_in(self, dtype: DType) -> str:
        self.uses_double |= dtype == FLOAT64
        return _type(dtype)

    def _real(self, x: _Bits, coding: Coding | None = None) -> str:
        real = f"real_from({x[0]}, {self._computes_in(x[1])})"
        return f"value_of_code({real}, {self._coding(coding)})" if coding else real

    def _coding(self, coding: Coding) -> str:
        return ", ".join([self._real(self._number(each, FLOAT32)) for each in coding])

    def _from_real(self, real: str, dtype: DType, coding: Coding | None = None) -> str:
        if coding:
            return f"code_of({real}, {self._coding(coding)}, {_type(dtype)})"
        return f"real_to({real}, {self._computes_in(dtype)})"

    def _converted(self, x: _Bits, dtype: DType) -> _Bits:
        if x[1] == dtype != BOOL:
            return x
        if is_whole(x[1]) and is_whole(dtype):
            return f"whole_to(whole_from({x[0]}, {_type(x[1])}), {kind_of(dtype)})", dtype
        return self._from_real(self._real(x), dtype), dtype

    def _of_integers(self, function: str, a: _Bits, b: _Bits) -> _Bits:
        dtype = a[1]
        # Only unsigned arithmetic is sure to wrap.
        is_signed = dtype.kind == "i" and function not in _WRAPPING
        if dtype.itemsize == INT64.itemsize:
            return _of_words(function, a, b, is_signed)
        words = [f"whole_from({x[0]}, {_type(x[1])}).x" for x in (a, b)]
        numbers = [f"to_int({word})" for word in words] if is_signed else words
        if function in _COMPARISONS:
            return "truth({1} {0} {2})".format(_COMPARISONS[function], *numbers), BOOL
        return f"in_word(to_uint({_OF_INTEGERS[function].format(*numbers)}))", dtype

    def _pointwise(self, form: forms.Pointwise, operands: list[_Bits], result: DType) -> str:
        function, dtype = form
        if function == "where":
            condition, _ = self._converted(operands[0], BOOL)
            yes, no = (
                self._converted(x if x[1] == result else self._converted(x, dtype), result)[0]
                for x in operands[1:]
            )
            return f"{condition}.x != 0u ? {yes} : {no}"
        operands = [self._converted(x, dtype) for x in operands]
        if not is_float(dtype):
            return self._converted(self._of_integers(function, *operands), result)[0]
        reals = [self._real(x) for x in operands]
        if function in _COMPARISONS:
            return "truth({1} {0} {2})".format(_COMPARISONS[function], *reals)
        return self._from_real(_OF_REALS.get(function, function + "({})").format(*reals), result)

    def _activated(self, real: str, activation: Activation, dtype: DType) -> str:
        if activation == IDENTITY:
            return real
        name, first, second = activation.kernel
        a, b = [self._real(self._number(float(each), dtype)) for each in (first, second)]
        return f"apply_{name}({real}, {a}, {b})"

    def _step(self, step: Step, operands: list[_Bits]) -> str:
        x, *rows = operands
        match step.form:
            case forms.Pointwise() as form:
                return self._pointwise(form, operands, step.dtype)
            case forms.Copy() if not (step.reads or step.writes):
                return self._converted(x, step.dtype)[0]
            case forms.Clip(low, high):
                raised = self._of_integers("maximum", x, self._number(low, x[1]))
                return self._of_integers("minimum", raised, self._number(high, x[1]))[0]

        real, table = self._real(x, step.reads), [self._real(row) for row in rows]
        working = arithmetic_type(step.dtype, *[dtype for _, dtype in operands])
        match step.form:
            case forms.Quantize():
                return f"code_of({real}, {', '.join(table)}, {_type(step.dtype)})"
            case forms.Activate(activation):
                real = self._activated(real, activation, working)
            case forms.Affine(_, activation):
                real = self._activated(f"affine({real}, {', '.join(table)})", activation, working)
            case Rescale(normalizer):
                factors = ", ".join([*table, *["to_real(1)"] * (4 - len(table))])
                real = f"rescaled({normalizer}, {real}, make_real4({factors}))"
        return self._from_real(real, step.dtype, step.writes)
