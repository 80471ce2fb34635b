"""From a pool's size, stride, padding and dilation to its windows along each spatial axis."""

from collections.abc import Sequence
from typing import Any

from lanewise.arguments import Shape, choice, integer, is_sequence
from lanewise.graph import forms
from lanewise.graph.forms import WindowAxis

type PerAxis = int | Sequence[int]
type Padding = int | str | Sequence[int | Sequence[int]]

# Far above any real window, and low enough that native offsets cannot overflow.
MAX_WINDOW = 1 << 32


def _bounded(name: str, value: Any, least: int) -> int:
    result = integer(name, value, least)
    if result > MAX_WINDOW:
        raise ValueError(f"{name} is {result}, above the limit of 2**32")
    return result


def _each_axis(name: str, value: Any, count: int) -> Sequence[Any]:
    if len(value) != count:
        raise ValueError(
            f"{name} has {len(value)} entries, and needs one for each of {count} spatial axes"
        )
    return list(value)


def per_axis(name: str, value: Any, count: int, least: int = 1) -> list[int]:
    """An integer for each spatial axis, from one for all or from a sequence."""
    if type(value) is int or not is_sequence(value):
        return [_bounded(name, value, least)] * count
    return [_bounded(name, each, least) for each in _each_axis(name, value, count)]


def _pair(padding: Any) -> tuple[int, int]:
    if type(padding) is int or not is_sequence(padding):
        width = _bounded("padding", padding, 0)
        return width, width
    if len(padding) != 2:
        raise ValueError(f"an axis's padding is an integer or (before, after), not {padding!r}")
    return _bounded("padding", padding[0], 0), _bounded("padding", padding[1], 0)


def _paddings(padding: Any, count: int) -> Sequence[tuple[int, int] | None]:
    """None stands for "same"."""
    if isinstance(padding, str):
        return [None if choice("padding", padding, ("valid", "same")) == "same" else (0, 0)] * count
    if is_sequence(padding):
        return [_pair(each) for each in _each_axis("padding", padding, count)]
    return [_pair(padding)] * count


def _misses_the_input(window: WindowAxis, extent: int, outputs: int) -> bool:
    """Whether some window has no real element."""
    _, _, step, dilation, before, _ = window
    if before >= window.span or (outputs - 1) * step - before >= extent:
        return True
    # Only taps further apart than the axis is long can straddle it. Their phases repeat, so a
    # failure shows within one more window than there are good phases.
    return dilation > extent and any(
        (i * step - before) % dilation >= extent for i in range(min(outputs, extent + 1))
    )


def lay_windows(
    shape: Shape, axes: Shape, size: Any, stride: Any, padding: Any, dilation: Any, ceil_mode: bool
) -> tuple[tuple[WindowAxis, ...], Shape]:
    """The windows along `axes`, and the shape of the result."""
    count = len(axes)
    if isinstance(size, str):
        choice("a size that is not a number", size, ("global",))
        sizes = [shape[axis] for axis in axes]
    else:
        sizes = per_axis("size", size, count)
    steps = sizes if stride is None else per_axis("stride", stride, count)
    dilations = per_axis("dilation", dilation, count)
    windows, result = [], list(shape)
    for axis, taps, step, gap, pads in zip(
        axes, sizes, steps, dilations, _paddings(padding, count), strict=True
    ):
        extent, span = shape[axis], forms.span(taps, gap)
        if extent == 0:
            raise ValueError(f"x of shape {shape} has nothing to pool along axis {axis}")
        if isinstance(size, str) and (gap != 1 or pads not in ((0, 0), None)):
            raise ValueError("size='global' takes no padding or dilation")
        if pads is None:
            outputs = -(-extent // step)
            total = max((outputs - 1) * step + span - extent, 0)
            before, after = total // 2, total - total // 2
        else:
            before, after = pads
            outputs = (extent + before + after - span + ceil_mode * (step - 1)) // step + 1
            if ceil_mode and (outputs - 1) * step >= extent + before:
                outputs -= 1
        if outputs < 1 or span > MAX_WINDOW + extent:
            raise ValueError(
                f"a window of size {taps} spans {span} elements, more than the {extent} of axis "
                f"{axis} and its padding; use a smaller size or more padding"
            )
        # A step or dilation that is never taken becomes 1, which every kernel handles, and padding
        # that no window reaches is dropped.
        window = WindowAxis(
            axis, taps, step if outputs > 1 else 1, gap if taps > 1 else 1, before, min(after, span)
        )
        if _misses_the_input(window, extent, outputs):
            raise ValueError(
                f"with padding {(before, after)} and dilation {gap}, a window of size {taps} "
                f"holds no real element of axis {axis}; use less padding"
            )
        windows.append(window)
        result[axis] = outputs
    return tuple(windows), tuple(result)
