"""Describes a compiled graph in words."""

from __future__ import annotations

from collections.abc import Iterable

from lanewise.backends.placement import Placed
from lanewise.backends.views import View


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}" + "s" * (n != 1)


def _types(views: Iterable[View]) -> str:
    return ", ".join(f"{view.dtype}{list(view.shape)}" for view in views)


def explain(device: str, nodes: Iterable[tuple[Placed, Iterable[str]]], workspace: int) -> str:
    """Each node comes with a line for each of its steps."""
    lines, total = [f"Plan for {device}"], 0
    for (node, inputs, results), steps in nodes:
        sources = [view for view in inputs if view]
        read, written = (sum(view.nbytes for view in views) for views in (sources, results))
        total += read + written
        lines.append(f"{node.name}: {_types(sources[:1])} -> {_types(results)}")
        lines += [f"  {step}" for step in steps]
        lines.append(f"  reads {count(read, 'byte')}, writes {written:,}")
    lines.append(f"Moves {count(total, 'byte')}, with {workspace:,} of workspace")
    return "\n".join(lines)
