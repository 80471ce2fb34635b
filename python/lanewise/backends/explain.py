"""Describes a compiled graph in words."""

import math
from collections.abc import Iterable

from lanewise.backends.placement import Placed
from lanewise.backends.views import View


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}" + "s" * (n != 1)


def _types(views: Iterable[View]) -> str:
    return ", ".join(f"{view.dtype}{list(view.shape)}" for view in views)


def _own_bytes(view: View) -> int:
    extents = [
        n if stride else min(n, 1) for n, stride in zip(view.shape, view.strides, strict=True)
    ]
    return math.prod(extents) * view.itemsize


def explain(device: str, nodes: Iterable[tuple[Placed, Iterable[str]]], workspace: int) -> str:
    """Each node comes with a line for each of its steps."""
    lines, total = [f"Plan for {device}"], 0
    for (node, inputs, results), steps in nodes:
        # A group may read one array in two ways, and a broadcast array has few bytes of its own.
        sources = list({(v.operand, v.shape, v.strides): v for v in inputs if v}.values())
        read, written = (sum(map(_own_bytes, views)) for views in (sources, results))
        total += read + written
        lines.append(f"{node.name}: {_types(sources)} -> {_types(results)}")
        lines += [f"  {line}" for step in steps for line in step.splitlines()]
        lines.append(f"  reads {count(read, 'byte')}, writes {written:,}")
    lines.append(f"Moves {count(total, 'byte')}, with {workspace:,} of workspace")
    return "\n".join(lines)
