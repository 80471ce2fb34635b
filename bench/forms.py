"""The ways that a peer has of doing a whole case, and which of them give the right answer."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any

from .answer import NoAnswerError
from .operation import Kernel, Operation, chain
from .peers import Forms, FormTable
from .timing import Run


def every_form(table: FormTable, operations: Sequence[Operation]) -> Forms:
    """Each combination of a form for every step."""
    forms = {}
    for choice in product(*(_forms(table, operation).items() for operation in operations)):
        names, kernels = zip(*choice, strict=True)
        forms[" + ".join(names)] = chain(kernels)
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


def _forms(table: FormTable, operation: Operation) -> Forms:
    forms: Forms = {}
    for same in (operation, operation.as_reduction()):
        if same and same.op in table:
            forms |= table[same.op](same)
    return forms
