"""The activation functions and their parameters."""

import math
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

from lanewise.arguments import choice, number

# Each activation's parameters, in the order that kernels take them, with their defaults.
DEFAULTS: dict[str, dict[str, float]] = {
    "identity": {},
    "relu": {},
    "relu6": {"max": 6.0},
    "clip": {"min": -math.inf, "max": math.inf},
    "leaky_relu": {"slope": 0.01},
    "softplus": {},
    "elu": {"alpha": 1.0},
    "sigmoid": {},
    "tanh": {"scale": 1.0, "gain": 1.0},
    "abs": {},
    "square": {},
    "sqrt": {},
    "linear": {"scale": 1.0, "offset": 0.0},
    "hard_swish": {},
    "silu": {"beta": 1.0},
    "gelu": {},
}


class _Fields(NamedTuple):
    name: str
    values: tuple[float, ...]


class Activation(_Fields):
    """An activation with parameters, such as `Activation("clip", min=-1, max=1)`."""

    __slots__ = ()

    def __new__(cls, name: str, **parameters: float) -> Activation:
        defaults = DEFAULTS[choice("activation", name, DEFAULTS)]
        for key, value in parameters.items():
            if key not in defaults:
                known = ", ".join(defaults) or "none"
                raise TypeError(f"activation {name} has no parameter {key}; it takes {known}")
            given, value = value, number(f"{name}'s {key}", value)
            # A bound for 64-bit integers may have more digits than a float.
            is_rounded = isinstance(given, Integral) and int(given) != value
            parameters[key] = int(given) if is_rounded and key in ("min", "max") else value
            if math.isnan(value) or (math.isinf(value) and key not in ("min", "max")):
                raise ValueError(f"activation {name}'s {key} cannot be {value}")
        self = super().__new__(cls, name, tuple((defaults | parameters).values()))
        if (bounds := self.bounds) and bounds[0] > bounds[1]:
            raise ValueError(f"activation {name}'s min, {bounds[0]}, is above its max, {bounds[1]}")
        return self

    @property
    def parameters(self) -> dict[str, float]:
        return dict(zip(DEFAULTS[self.name], self.values, strict=True))

    @property
    def bounds(self) -> tuple[float, float] | None:
        """The limits of an activation that only clamps, and so costs other kernels nothing."""
        match self:
            case "identity", _:
                return -math.inf, math.inf
            case "relu", _:
                return 0.0, math.inf
            case "relu6", (high,):
                return 0.0, high
            case "clip", (low, high):
                return low, high
        return None

    @property
    def kernel(self) -> tuple[str, float, float]:
        """The name of the kernel that computes it, and that kernel's two parameters."""
        if bounds := self.bounds:
            return "clip", *bounds
        a, b, *_ = *self.values, 0.0, 0.0
        return self.name, a, b

    def __repr__(self) -> str:
        parameters = "".join(f", {key}={value!r}" for key, value in self.parameters.items())
        return f"Activation({self.name!r}{parameters})"

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Activation, self.name, **self.parameters), ()


IDENTITY = Activation("identity")


def as_activation(activation: Any) -> Activation:
    return activation if isinstance(activation, Activation) else Activation(activation)
