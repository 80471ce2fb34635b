"""The ways that a peer has of doing a whole case, and which of them give the right answer."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any

from .answer import NoAnswerError
from .operation import Kernel, Operation, chain
from .peers import Forms, FormTable, Loaded, key_of
from .peers.recipes import Recipe, fuse_quantizing, recipes
from .timing import Run


def every_form(table: FormTable, operations: Sequence[Operation]) -> Forms:
    """Each combination of a form for every step."""
    return _combine([_step_forms(table, o) for o in fuse_quantizing(operations)], " + ")


def right_forms(
    forms: Forms, prepare: Callable[[Kernel], Run], find_fault: Callable[[Any], str | None]
) -> Iterator[tuple[str, Run]]:
    """Try the forms in order, and yield the right ones. Raises `NoAnswerError` if none is."""
    found = False
    reason = "not supported"
    for name, kernel in forms.items():
        try:
            run = prepare(kernel)
            fault = find_fault(run())
        except Exception as error:  # Each library has its own types for "not supported".
            reason = describe_error(error)
            continue
        if fault:
            reason = f"wrong answer: {fault}"
        else:
            found = True
            yield name, run
    if not found:
        raise NoAnswerError(reason)


def describe_error(error: Exception) -> str:
    """An error on one short line."""
    if isinstance(error, NoAnswerError):
        return str(error)
    return f"{type(error).__name__}: {' '.join(str(error).split()):.200}"


def _step_forms(table: FormTable, operation: Operation) -> Forms:
    forms: Forms = {}
    for same in filter(None, (operation, operation.as_reduction())):
        for recipe in recipes(same):
            forms |= _recipe_forms(table, recipe)
    return forms


def _recipe_forms(table: FormTable, recipe: Recipe) -> Forms:
    if any(key_of(o) not in table for o in recipe):
        return {}
    parts = [table[key_of(o)](o) for o in recipe]
    if len(recipe) > 1 and recipe[-2].returns_indices:
        parts[-1] = {name: partial(_on_values, kernel) for name, kernel in parts[-1].items()}
    return _combine(parts, ", ")


def _on_values(kernel: Kernel, pair: Any) -> tuple[Any, Any]:
    return kernel(pair[0]), pair[1]


def _combine(parts: Sequence[Forms], separator: str) -> Forms:
    """Each way to chain one form from every part."""
    forms: Forms = {}
    for choice in product(*(part.items() for part in parts)):
        names, (first, *rest) = zip(*choice, strict=True)
        forms[separator.join(names)] = (
            Loaded(first.load, chain([first.kernel, *rest]))
            if isinstance(first, Loaded)
            else chain([first, *rest])
        )
    return forms
