"""Functions that configure themselves for each signature that they meet."""

import weakref
from collections.abc import Callable, Hashable
from functools import lru_cache, wraps
from typing import Any, NamedTuple

import numpy as np

from lanewise import _native
from lanewise.arguments import Array
from lanewise.dispatch import compile_for, placeholders_for
from lanewise.graph.node import Placeholder
from lanewise.graph.trace import Graph, graph_of
from lanewise.operands import run_mixed
from lanewise.tensor import Tensor

# A plan takes a few kilobytes beside the constants. This covers the batch sizes or sentence lengths
# of a server.
MAX_PLANS = 256

_ARRAYS = frozenset((np.ndarray, Tensor))
# The cache of calls reads these by value. It would compile a call with anything else every time.
_PLAIN = (type(None), int, float, np.generic, str, bytes, type, np.dtype)


def _is_input(value: Any) -> bool:
    return hasattr(value, "__array__") and not isinstance(value, type | str | bytes)


def _leaves(value: Any) -> list[Any]:
    if isinstance(value, tuple | list):
        return [leaf for each in value for leaf in _leaves(each)]
    return [value]


class _Pattern(NamedTuple):
    """Where a call's arguments go, by their positions or names. The cache goes by its identity."""

    inputs: tuple[int | str, ...]
    plain: tuple[int | str, ...]
    others: tuple[tuple[int | str, Hashable], ...]


class _Tracer:
    """What the plans of one function share."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.name: str = getattr(function, "__name__", "fuse")
        self.pattern = lru_cache(MAX_PLANS)(_Pattern)
        self._workspace = _native.Workspace()
        self._constants: weakref.WeakValueDictionary[Hashable, Array]
        self._constants = weakref.WeakValueDictionary()

    def _shared(self, constant: Array) -> Array:
        from hashlib import blake2b  # Its import would slow every start.

        digest = blake2b(constant.ravel("K").view(np.uint8).data).digest()
        key = constant.dtype, constant.shape, constant.strides, digest
        return self._constants.setdefault(key, constant)

    def _trace(self, pattern: _Pattern | None, arrays: tuple[Any, ...], plain: Any) -> Graph:
        inputs = placeholders_for(self.name, arrays)
        places, plain_places, others = pattern or (range(len(inputs)), (), ())
        given: dict[Any, Any] = dict(zip((*places, *plain_places), (*inputs, *plain), strict=True))
        given.update(others)
        positional = [given.pop(i) for i in range(len(given)) if i in given]
        try:
            graph = graph_of(self.name, inputs, self.function(*positional, **given))
        except TypeError as error:
            if any(each.ndim == 0 for each in inputs if each is not None):
                error.add_note(
                    f"{self.name} traces NumPy scalars; pass a setting as a Python number"
                )
            raise
        for node in graph.nodes:
            shared = [self._shared(x) if isinstance(x, np.ndarray) else x for x in node.inputs]
            node.inputs = tuple(shared)
        return graph

    def compile(
        self, pattern: _Pattern | None, out: Any, arrays: tuple[Any, ...], plain: Any
    ) -> _native.Executable:
        return compile_for(self._trace(pattern, arrays, plain), arrays, out, self._workspace)

    def sort(self, arguments: dict[Any, Any]) -> tuple[_Pattern, tuple[Any, ...], tuple[Any, ...]]:
        """Parts the inputs from the settings, which are fixed in a plan."""
        inputs, plain, others = (dict[Any, Any]() for _ in range(3))
        try:
            for place, value in arguments.items():
                if _is_input(value):
                    inputs[place] = value
                elif all([isinstance(leaf, _PLAIN) for leaf in _leaves(value)]):
                    plain[place] = value
                elif any(map(_is_input, _leaves(value))):  # A plan would keep its first contents.
                    raise TypeError
                else:
                    others[place] = value
            pattern = self.pattern(tuple(inputs), tuple(plain), tuple(others.items()))
        except TypeError:
            raise TypeError(
                f"{self.name}: each argument of a fused function must be an array or a hashable "
                "setting; pass arrays one by one, or let the function close over them"
            ) from None
        return pattern, tuple(inputs.values()), tuple(plain.values())


def fuse(function: Callable[..., Any]) -> Callable[..., Any]:
    """Makes a function run as a plan, which is configured when a signature is first met.

    Arrays, NumPy's scalars and tensors among the arguments are its inputs. Any other argument is a
    setting, and each of its values has a plan of its own. The function also takes `out`.
    """
    if not callable(function):
        raise TypeError(f"fuse: function must be callable, not {type(function).__name__}")
    tracer = _Tracer(function)
    # The garbage collector cannot see into the cache, so that must not keep the function alive.
    weak = weakref.proxy(tracer)
    call = _native.CallCache(lambda *each: weak.compile(*each), lambda *_: None, MAX_PLANS).call

    @wraps(function)
    def fused(*arguments: Any, out: Any = None, **keywords: Any) -> Any:
        pattern, inputs, plain = None, arguments, ()
        if keywords or not _ARRAYS.issuperset(map(type, arguments)):
            if Placeholder in map(type, (*arguments, *keywords.values())):
                if out is not None:
                    raise TypeError(f"{tracer.name}: out cannot be used in a traced function")
                return function(*arguments, **keywords)
            pattern, inputs, plain = tracer.sort(dict(enumerate(arguments)) | keywords)
        if (result := call(pattern, out, inputs, plain)) is not None:
            return result
        return run_mixed(tracer.name, inputs, out, lambda xs, y: call(pattern, y, xs, plain))

    return fused
