"""The ways that a peer has of doing a whole case, and which of them give the right answer."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

from lanewise.dtypes import INT64

from .answer import NoAnswerError
from .operation import Kernel, Operation, Value, chain, operand_counts
from .operators import MOVES, POOLS
from .peers import Forms, FormTable, Loaded, key_of
from .peers.recipes import Recipe, recipes
from .peers.rewrites import rewrites
from .timing import Run


def every_form(table: FormTable, operations: Sequence[Operation]) -> Forms:
    """Each combination of a form for every step, in each spelling of the case."""
    forms: Forms = {}
    for steps in map(_with_ownership, rewrites(operations)):
        forms |= _combine([_step_forms(table, o) for o in steps], steps, " + ")
    return forms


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


def _with_ownership(operations: Sequence[Operation]) -> list[Operation]:
    """Marks the steps whose input an earlier one made, which they may therefore overwrite."""
    marked, owned = [], operations[0].owns_input
    for o in operations:
        marked.append(replace(o, owns_input=owned))
        may_be_view = o.op in MOVES or (o.op in POOLS and all(w.size == 1 for w in o.windows))
        owned = owned or not may_be_view
    return marked


def _step_forms(table: FormTable, operation: Operation) -> Forms:
    forms: Forms = {}
    for same in filter(None, (operation, operation.as_reduction())):
        for recipe in recipes(same):
            forms |= _recipe_forms(table, _with_ownership(recipe))
    if operation.op in ("min", "max") and operation.returns_indices:
        forms |= _two_passes(table, operation)
    return forms


def _two_passes(table: FormTable, o: Operation) -> Forms:
    """An extreme and its indices, each by the peer's forms for it alone."""
    values = replace(o, arguments={"axis": o.axes, "keepdims": o["keepdims"]})
    indices = replace(values, op=f"arg{o.op}", result=Value(o.result.shape, INT64))
    pairs = product(_step_forms(table, values).items(), _step_forms(table, indices).items())
    return {f"{a} and {b}": partial(_both, first, second) for (a, first), (b, second) in pairs}


def _both(first: Kernel, second: Kernel, x: Any) -> tuple[Any, Any]:
    return first(x), second(x)


def _recipe_forms(table: FormTable, recipe: Recipe) -> Forms:
    if any(key_of(o) not in table for o in recipe):
        return {}
    parts = [table[key_of(o)](o) for o in recipe]
    if len(recipe) > 1 and recipe[-2].returns_indices:
        parts[-1] = {name: partial(_on_values, kernel) for name, kernel in parts[-1].items()}
    return _combine(parts, recipe, ", ")


def _on_values(kernel: Kernel, pair: Any) -> tuple[Any, Any]:
    return kernel(pair[0]), pair[1]


def _combine(parts: Sequence[Forms], operations: Sequence[Operation], separator: str) -> Forms:
    """Each way to chain one form from every part."""
    forms: Forms = {}
    counts = operand_counts(operations)
    for choice in product(*(part.items() for part in parts)):
        names, (first, *rest) = zip(*choice, strict=True)
        forms[separator.join(names)] = (
            Loaded(first.load, chain([first.kernel, *rest], counts))
            if isinstance(first, Loaded)
            else chain([first, *rest], counts)
        )
    return forms
