"""Schedules the forms that scale each line by its own norm."""

from typing import NamedTuple

from lanewise._native import Target
from lanewise.backends.cpu import lanes
from lanewise.backends.cpu.loops import (
    Loop,
    Step,
    streams,
)
from lanewise.backends.cpu.reduce import walk_for
from lanewise.backends.views import Operand, View
from lanewise.graph import forms


class _Norm(NamedTuple):
    """A native Norm."""

    least: float
    share: float = 1.0
    epsilon: float = 0.0
    centres: bool = False
    gamma: Operand | None = None
    beta: Operand | None = None


def _scaled_lines(target: Target, x: View, y: View, axis: int, norm: _Norm) -> list[Step]:
    kept: list[Loop] = [(n, a, b, 0) for n, a, b in zip(x.shape, x.strides, y.strides, strict=True)]
    line, fold = kept.pop(axis), "deviations" if norm.centres else "sum_squares"
    walk = walk_for(target, x, y, kept, [line], fold, lambda _: lanes.of_floats(x, y), scales=True)
    return [walk.step(target.normalize(walk, norm, streams(x, y)), "normalize:")]


def normalize(target: Target, form: forms.Normalize, x: View, y: View) -> list[Step]:
    least_norm = form.least_norm
    if x.coding and not x.coding.zero_point:  # The scale cancels, so kernels can read the codes.
        least_norm, x = least_norm / x.coding.scale, x.coded(None)
    return _scaled_lines(target, x, y, form.axis, _Norm(least_norm))


def standardize(target: Target, form: forms.Standardize, x: View, *views: View) -> list[Step]:
    """Lowering may have given it gamma, and then beta too if it centres."""
    (axis, epsilon, centres), (*weights, y) = form, views
    vectors = [each.operand for each in weights]
    return _scaled_lines(
        target, x, y, axis, _Norm(0, 1 / x.shape[axis], epsilon, centres, *vectors)
    )
