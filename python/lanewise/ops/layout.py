"""Layouts: a letter for each axis. N is the batch, C the channels, and D, H and W are spatial."""

from typing import Any

from lanewise.arguments import Shape

_LETTERS = frozenset("NCDHW")
_SPATIAL_DEFAULTS = {1: "W", 2: "HW", 4: "NCHW", 5: "NCDHW"}


def _letters(layout: Any, ndim: int) -> str:
    if not isinstance(layout, str):
        raise TypeError(f"layout must be a string such as 'NCHW', not {layout!r}")
    letters = layout.upper()
    if len(_LETTERS.intersection(letters)) < len(letters):
        raise ValueError(f"layout {layout!r} must be made of N, C, D, H and W, each at most once")
    if len(letters) != ndim:
        raise ValueError(f"layout {layout!r} names {len(letters)} axes, but x has {ndim}")
    return letters


def channel_axis(layout: str | None, ndim: int) -> int:
    if layout is None:
        if ndim < 2:
            raise ValueError(f"x has {ndim} axes and the default layout is 'NC...'; give a layout")
        return 1
    axis = _letters(layout, ndim).find("C")
    if axis < 0:
        raise ValueError(f"layout {layout!r} has no C to say which axis holds the channels")
    return axis


def spatial_axes(layout: str | None, ndim: int) -> Shape:
    if layout is None:
        if ndim == 3:
            raise ValueError("x has 3 axes, which is ambiguous; give a layout: 'HWC', 'CHW', 'NCW'")
        if ndim not in _SPATIAL_DEFAULTS:
            raise ValueError(f"x has {ndim} axes, and a layout can name only 1 to 5")
        layout = _SPATIAL_DEFAULTS[ndim]
    axes = tuple([axis for axis, letter in enumerate(_letters(layout, ndim)) if letter in "DHW"])
    if not axes:
        raise ValueError(f"layout {layout!r} has no spatial axis; name one D, H or W")
    return axes
