"""JAX: compiled ahead of time, with the input already on its device."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ..cases import INTEGER
from ..operation import Array, Kernel, Operation
from ..operators import ARG_REDUCTIONS, BINARY, MOVES, NORMS, POOLS, SOFTMAXES, UNARY
from ..timing import Run
from . import INDEXED, MASKED, Forms, FormTable, array_forms, for_family, with_other
from .geometry import borders, lowest
from .recipes import LOOK_UP

VERSION = jax.__version__
to_numpy = np.asarray

# Without this, JAX cuts 64-bit types to 32 bits. Narrower inputs still compute in their own type.
jax.config.update("jax_enable_x64", True)

_ACTIVATIONS: dict[str, Callable[..., Any]] = {
    "identity": lambda x: x,
    "relu": jax.nn.relu,
    "relu6": lambda x, max: jnp.clip(x, 0, max),
    "clip": jnp.clip,
    "leaky_relu": lambda x, slope: jax.nn.leaky_relu(x, slope),
    "softplus": jax.nn.softplus,
    "elu": jax.nn.elu,
    "sigmoid": jax.nn.sigmoid,
    "tanh": lambda x, scale, gain: scale * jnp.tanh(gain * x),
    "abs": jnp.abs,
    "square": jnp.square,
    "sqrt": jnp.sqrt,
    "linear": lambda x, scale, offset: scale * x + offset,
    "hard_swish": jax.nn.hard_swish,
    "silu": lambda x, beta: x * jax.nn.sigmoid(beta * x),
    "gelu": partial(jax.nn.gelu, approximate=False),
}


def prepare(kernel: Kernel, inputs: Sequence[Array]) -> Run:
    resident = [jax.device_put(x) for x in inputs]
    compiled = jax.jit(partial(kernel))  # It takes only what can be weakly referenced.
    # Calls are asynchronous, so each waits for its result.
    if isinstance(compiled(*resident), tuple):
        return lambda: [y.block_until_ready() for y in compiled(*resident)]
    return lambda: compiled(*resident).block_until_ready()


def _sum_squares(o: Operation) -> Forms:
    def total(x: Any) -> Any:
        x = x.astype(o.result.dtype)
        return jnp.sum(x * x, o.axes, keepdims=o["keepdims"], **array_forms.result_option(o))

    return {array_forms.form_name(o, "sum"): total}


def _find(x: Any, op: str) -> Any:
    # With 64-bit types on, `jnp.argmax` would carry 64-bit indices.
    return getattr(lax, op)(x, 1, np.int32)


def _look_up(o: Operation) -> Forms:
    return {"index": lambda x: jnp.asarray(o.arguments["table"])[x.astype(np.int32)]}


def _l2_normalize(o: Operation) -> Forms:
    def normalize(x: Any) -> Any:
        return x * lax.rsqrt(jnp.maximum(jnp.sum(x * x, o.axes, keepdims=True), o["epsilon"]))

    return {"rsqrt": normalize}


def _activation(o: Operation) -> Kernel:
    name, parameters = o.activation()
    return partial(_ACTIVATIONS[name], **parameters)


def _batch_norm(o: Operation) -> Forms:
    scale, shift = (vector.astype(o.dtype) for vector in o.folded())
    return {"folded": lambda x: _activation(o)(x * scale + shift)}


def _unary(o: Operation) -> Forms:
    if o.op == "power":
        return {o.op: lambda x: x ** o["exponent"]}
    return {o.op: getattr(jnp if hasattr(jnp, o.op) else lax, o.op)}


def _norm(o: Operation) -> Forms:
    def scaled(x: Any) -> Any:
        return x * lax.rsqrt((x * x).mean(o.axes, keepdims=True) + o["epsilon"]) * o.weight("gamma")

    def standardized(x: Any) -> Any:
        return jax.nn.standardize(x, o.axes, epsilon=o["epsilon"]) * o.weight("gamma")

    if o.op == "rms_norm":
        return {"rsqrt": scaled}
    return {
        "two passes": lambda x: scaled(x - x.mean(o.axes, keepdims=True)) + o.weight("beta"),
        "standardize": lambda x: standardized(x) + o.weight("beta"),
    }


def _pool(o: Operation) -> Forms:
    # Unrolled, a window as large as the plane takes very long to compile.
    forms = {} if o["size"] == "global" else array_forms.sliced_pool(jnp, o)
    if o.returns_indices:
        return forms
    spatial = {w.axis: (w.size, w.stride, w.dilation) for w in o.windows}
    per_axis = (spatial.get(axis, (1, 1, 1)) for axis in range(len(o.shape)))
    size, stride, dilation = zip(*per_axis, strict=True)
    border, combine = (lowest(o), lax.max) if o.op == "max_pool" else (0, lax.add)
    start = array_forms.pool_type(o).type(border)

    def fold(x: Any) -> Any:
        return lax.reduce_window(x, start, combine, size, stride, borders(o), None, dilation)

    return forms | {"reduce_window": array_forms.pool_from(jnp, o, fold)}


_ANY_TYPE: FormTable = {
    **dict.fromkeys(
        ("sum", "mean", "prod", "min", "max", "var", "std"), partial(array_forms.reduction, jnp)
    ),
    "sum_squares": _sum_squares,
    "avg_pool": _pool,
    **dict.fromkeys(MASKED, partial(array_forms.masked_reduction, jnp)),
}
FORMS: FormTable = {
    **_ANY_TYPE,
    **for_family(INTEGER, _ANY_TYPE),
    **dict.fromkeys(ARG_REDUCTIONS, partial(array_forms.arg_reduction, _find)),
    **dict.fromkeys(POOLS, _pool),
    **dict.fromkeys(INDEXED, partial(array_forms.extreme_at_indices, jnp, _find)),
    **dict.fromkeys(BINARY, lambda o: {o.op: with_other(o, getattr(jnp, o.op))}),
    **dict.fromkeys(UNARY, _unary),
    **dict.fromkeys(SOFTMAXES, lambda o: {o.op: partial(getattr(jax.nn, o.op), axis=o.axes)}),
    **dict.fromkeys(NORMS, _norm),
    **dict.fromkeys(MOVES, lambda o: {o.op: array_forms.move(o)}),
    "where": lambda o: {o.op: with_other(o, lambda x, mask, other: jnp.where(mask, x, other))},
    "l2_normalize": _l2_normalize,
    "batch_norm": _batch_norm,
    "activate": lambda o: {o.activation()[0]: _activation(o)},
    "pad": partial(array_forms.pad, jnp),
    "astype": array_forms.astype,
    "quantize": partial(array_forms.quantize, jnp),
    "dequantize": array_forms.dequantize,
    LOOK_UP: _look_up,
}
