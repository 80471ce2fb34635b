"""NumPy, with `einsum`, `vecdot` and in-place steps wherever they help."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..cases import INTEGER
from ..operation import Array, Kernel, Operation
from ..operators import ARG_REDUCTIONS, BINARY, MOVES, NORMS, POOLS, SOFTMAXES, UNARY
from ..timing import Run
from . import INDEXED, MASKED, Forms, FormTable, array_forms, for_family, with_other
from .array_forms import UFUNCS, form_name, result_option
from .recipes import LOOK_UP

VERSION = np.__version__
to_numpy = np.asarray


def prepare(kernel: Kernel, inputs: Sequence[Array]) -> Run:
    return partial(kernel, *inputs)


def _einsum(o: Operation, operands: int) -> Kernel:
    """The total along `o.axes` of `x`, or of `x * x`."""
    letters = "".join(chr(ord("a") + axis) for axis in range(len(o.shape)))
    kept = "".join(letter for axis, letter in enumerate(letters) if axis not in o.axes)
    subscripts = f"{','.join([letters] * operands)}->{kept}"
    if options := result_option(o):
        return lambda x: np.einsum(subscripts, *(x,) * operands, casting="unsafe", **options)
    return lambda x: np.einsum(subscripts, *(x,) * operands)


def _reduction(o: Operation) -> Forms:
    shape = o.result.shape
    forms = array_forms.reduction(np, o)
    if o.op in UFUNCS:
        # The same loop as `numpy.sum` and the like, without their Python wrapper.
        ufunc = getattr(np, UFUNCS[o.op])
        forms[form_name(o, o.op)] = partial(
            ufunc.reduce, axis=o.axes, keepdims=o["keepdims"], **result_option(o)
        )
    if o.op in ("sum", "mean"):
        total, length = _einsum(o, 1), o.length
        scaled: Kernel = total if o.op == "sum" else lambda x: total(x) / length
        forms[form_name(o, "einsum")] = lambda x: scaled(x).reshape(shape)
    if o.op == "sum" and o.dtype == bool and o.blocks and o.blocks[::2] == (1, 1):
        forms["count_nonzero"] = lambda x: np.array(np.count_nonzero(x)).reshape(shape)
    return forms


def _squares(o: Operation, shape: tuple[int, ...]) -> Forms:
    """Ways to take the sums of squares, in the given shape."""
    total = _einsum(o, 2)
    forms: Forms = {form_name(o, "einsum"): lambda x: total(x).reshape(shape)}
    if o.blocks and o.blocks[2] == 1 and o.result.dtype == o.dtype:
        rows = o.blocks[:2]
        forms["vecdot"] = lambda x: np.vecdot(r := x.reshape(rows), r).reshape(shape)
    return forms


def _l2_normalize(o: Operation) -> Forms:
    epsilon = o["epsilon"]

    def normalize(squares: Kernel, x: Array) -> Any:
        norm = squares(x)
        np.sqrt(np.maximum(norm, epsilon, out=norm), out=norm)
        return x * np.reciprocal(norm, out=norm)

    return {name: partial(normalize, k) for name, k in _squares(o, o.kept_shape).items()}


def _logistic(x: Array, numerator: Any, beta: float = 1.0) -> Any:
    y = x * -beta
    np.exp(y, out=y)
    y += 1
    return np.divide(numerator, y, out=y)


def _hard_swish(x: Array, out: Array | None) -> Any:
    y = x * (1 / 6)
    y += 0.5
    return np.multiply(np.clip(y, 0, 1, out=y), x, out=y)


def _tanh(x: Array, out: Array | None, scale: float, gain: float) -> Any:
    return np.tanh(x, out=out) if scale == gain == 1 else scale * np.tanh(gain * x)


# `out` is `x` where that may be overwritten. NumPy has no error function, so no gelu.
_ACTIVATIONS: dict[str, Callable[..., Any]] = {
    "identity": lambda x, out: x.copy() if out is None else x,
    "relu": lambda x, out: np.maximum(x, 0, out=out),
    "relu6": lambda x, out, max: np.clip(x, 0, max, out=out),
    "clip": lambda x, out, min, max: np.clip(x, min, max, out=out),
    "leaky_relu": lambda x, out, slope: np.maximum(y := x * slope, x, out=y),
    "softplus": lambda x, out: np.log1p(y := np.exp(x, out=out), out=y),
    "elu": lambda x, out, alpha: np.maximum(x, 0) + alpha * np.expm1(np.minimum(x, 0)),
    "sigmoid": lambda x, out: _logistic(x, 1),
    "tanh": _tanh,
    "abs": np.abs,
    "square": np.square,
    "sqrt": np.sqrt,
    "linear": lambda x, out, scale, offset: np.add(y := np.asarray(x * scale), offset, out=y),
    "hard_swish": _hard_swish,
    "silu": lambda x, out, beta: _logistic(x, x, beta),
}


def _in_place(o: Operation, function: Kernel) -> Kernel:
    """Gives a function its `out`: the input, where that may be overwritten."""
    if o.in_place:
        return lambda x, *others: function(x, *others, out=x)
    return function if isinstance(function, np.ufunc) else partial(function, out=None)


def _activate(o: Operation) -> Forms:
    name, parameters = o.activation()
    if name not in _ACTIVATIONS:
        return {}
    return {name: _in_place(o, partial(_ACTIVATIONS[name], **parameters))}


def _batch_norm(o: Operation) -> Forms:
    name, parameters = o.activation()
    if name not in _ACTIVATIONS:
        return {}
    scale, shift = (vector.astype(o.dtype) for vector in o.folded())

    def folded(x: Array) -> Any:
        y = x * scale
        y += shift
        return _ACTIVATIONS[name](y, out=y, **parameters)

    return {"folded, in place": folded}


def _binary(o: Operation) -> Forms:
    return {o.op: with_other(o, _in_place(o, getattr(np, o.op)))}


def _unary(o: Operation) -> Forms:
    if o.op == "power":
        exponent = o["exponent"]
        return {o.op: lambda x: x**exponent}
    if o.op == "rsqrt":
        return {o.op: _in_place(o, lambda x, out: np.reciprocal(y := np.sqrt(x, out=out), out=y))}
    return {o.op: _in_place(o, getattr(np, o.op))} if hasattr(np, o.op) else {}


def _where(o: Operation) -> Forms:
    def overwrite(x: Array, mask: Array, other: Any) -> Array:
        np.copyto(x, other, where=~mask)
        return x

    forms: Forms = {"where": with_other(o, lambda x, mask, other: np.where(mask, x, other))}
    return forms | ({"copyto": with_other(o, overwrite)} if o.in_place else {})


def _softmax(o: Operation) -> Forms:
    axes, subtract = o.axes, _in_place(o, np.subtract)

    def softmax(x: Array) -> Any:
        y = subtract(x, x.max(axes, keepdims=True))
        np.exp(y, out=y)
        y *= np.reciprocal(y.sum(axes, keepdims=True))
        return y

    def log_softmax(x: Array) -> Any:
        y = subtract(x, x.max(axes, keepdims=True))
        y -= np.log(np.exp(y).sum(axes, keepdims=True))
        return y

    return {"in place": softmax if o.op == "softmax" else log_softmax}


def _norm(o: Operation) -> Forms:
    length, epsilon, gamma, kept = o.length, o["epsilon"], o.weight("gamma"), o.kept_shape
    beta = o.weight("beta") if o.op == "layer_norm" else None
    total, subtract, multiply = _einsum(o, 1), _in_place(o, np.subtract), _in_place(o, np.multiply)

    def normalize(squares: Kernel, x: Array) -> Any:
        if beta is None:
            y = multiply(x, (squares(x) / length + epsilon) ** -0.5)
            return np.multiply(y, gamma, out=y)
        y = subtract(x, total(x).reshape(kept) / length)
        y *= (squares(y) / length + epsilon) ** -0.5
        y *= gamma
        return np.add(y, beta, out=y)

    return {name: partial(normalize, squares) for name, squares in _squares(o, kept).items()}


def _move(o: Operation) -> Forms:
    view = array_forms.move(o)
    return {o.op: view, f"{o.op}, copy": lambda x: view(x).copy()}


def _find(x: Array, op: str) -> Any:
    return getattr(x, op)(1)


def _look_up(o: Operation) -> Forms:
    # The default mode checks every index.
    return {"take": partial(o.arguments["table"].take, mode="wrap")}


_ANY_TYPE: FormTable = {
    **dict.fromkeys((*UFUNCS, "mean", "var", "std"), _reduction),
    "sum_squares": lambda o: _squares(o, o.result.shape),
    "avg_pool": partial(array_forms.sliced_pool, np),
    **dict.fromkeys(MASKED, partial(array_forms.masked_reduction, np)),
}
FORMS: FormTable = {
    **_ANY_TYPE,
    **for_family(INTEGER, _ANY_TYPE),
    **dict.fromkeys(ARG_REDUCTIONS, partial(array_forms.arg_reduction, _find)),
    **dict.fromkeys(POOLS, partial(array_forms.sliced_pool, np)),
    **dict.fromkeys(INDEXED, partial(array_forms.extreme_at_indices, np, _find)),
    **dict.fromkeys(BINARY, _binary),
    **dict.fromkeys(UNARY, _unary),
    **dict.fromkeys(SOFTMAXES, _softmax),
    **dict.fromkeys(NORMS, _norm),
    **dict.fromkeys(MOVES, _move),
    "where": _where,
    "l2_normalize": _l2_normalize,
    "batch_norm": _batch_norm,
    "activate": _activate,
    "pad": partial(array_forms.pad, np),
    "astype": array_forms.astype,
    "quantize": partial(array_forms.quantize, np),
    "dequantize": array_forms.dequantize,
    LOOK_UP: _look_up,
}
