"""Benchmark cases, and the JSON Lines files that hold them."""

from __future__ import annotations

import inspect
import json
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from . import reference

ARG_REDUCTIONS = ("argmin", "argmax")
REDUCTIONS = ("sum", "mean", "prod", "sum_squares", "min", "max", *ARG_REDUCTIONS, "var", "std")
POOLS = ("max_pool", "avg_pool", "l2_pool")
OPERATORS = (*REDUCTIONS, "l2_normalize", "batch_norm", "activate", *POOLS, "pad")

# The arrays that the runner draws for a batch_norm step.
STATISTICS = ("mean", "var", "gamma", "beta")

_FIELDS = ("name", "dtype", "shape", "steps")


class CaseError(ValueError):
    """A case file cannot be used. The message names the file, the line and the cause."""


@dataclass(frozen=True)
class Case:
    """An input's type and shape, and the calls made on it: each an "op" and its arguments."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    steps: tuple[dict[str, Any], ...]


def shipped_cases(*, gpu: bool = False) -> list[Case]:
    """The cases that come with lanewise, taken from real models and pipelines."""
    file = resources.files(__package__) / ("gpu_cases.jsonl" if gpu else "cases.jsonl")
    return _parse_lines(file.read_text(encoding="utf-8"), file.name)


def read_cases(path: Path) -> list[Case]:
    """The cases in a JSON Lines file."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise CaseError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise CaseError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    return _parse_lines(text, str(path))


def select_cases(
    cases: Iterable[Case],
    *,
    names: Collection[str] = (),
    operators: Collection[str] = (),
    dtypes: Collection[str] = (),
    single: bool = False,
) -> Iterator[Case]:
    """The cases that pass every filter given. Within a filter, any one value is enough."""
    return (
        case
        for case in cases
        if (not names or any(name.casefold() in case.name.casefold() for name in names))
        and (not operators or any(step["op"] in operators for step in case.steps))
        and (not dtypes or case.dtype in dtypes)
        and (not single or len(case.steps) == 1)
    )


def _parse_lines(text: str, source: str) -> list[Case]:
    cases = []
    for number, line in enumerate(text.split("\n"), start=1):
        if not line.strip():
            continue
        try:
            cases.append(_parse_case(json.loads(line)))
        except json.JSONDecodeError as error:
            raise CaseError(
                f"{source}:{number}: not JSON at column {error.colno} ({error.msg}); "
                "write each case as one object on one line"
            ) from None
        except CaseError as error:
            raise CaseError(f"{source}:{number}: {error}") from None
    if not cases:
        raise CaseError(f"{source}: holds no cases")
    return cases


def _parse_case(record: Any) -> Case:
    if not isinstance(record, dict):
        raise CaseError(f"a case is an object with the fields {', '.join(_FIELDS)}")
    if unknown := [field for field in record if field not in _FIELDS]:
        raise CaseError(f"unknown field {unknown[0]!r}; the fields are {', '.join(_FIELDS)}")
    if missing := [field for field in _FIELDS if field not in record]:
        raise CaseError(f"the field {missing[0]!r} is missing")

    name, dtype, shape, steps = (record[field] for field in _FIELDS)
    if not isinstance(name, str) or not name.strip():
        raise CaseError(f"name must be some text, not {name!r}")
    if not isinstance(dtype, str) or dtype not in np.sctypeDict:
        raise CaseError(f'dtype must name a NumPy type, such as "float32", not {dtype!r}')
    if not isinstance(shape, list) or not shape or any(type(n) is not int or n < 1 for n in shape):
        raise CaseError(f"shape must be a list of positive integers, not {shape!r}")
    if not isinstance(steps, list) or not steps:
        raise CaseError(f'steps must be a list such as [{{"op": "sum"}}], not {steps!r}')
    for step in steps:
        _check_step(step)
    if any(step.get("return_indices") for step in steps[:-1]):
        raise CaseError("only the last step may set return_indices")
    return Case(name, np.dtype(dtype).name, tuple(shape), tuple(steps))


def _check_step(step: Any) -> None:
    """Check the names in a step. Its values are for `lanewise.validate` to judge."""
    if not isinstance(step, dict) or "op" not in step:
        raise CaseError(f'a step is an object with an "op", not {step!r}')
    arguments = dict(step)
    op = arguments.pop("op")
    if op not in OPERATORS:
        raise CaseError(f"unknown op {op!r}; choose from {', '.join(OPERATORS)}")

    drawn = STATISTICS if op == "batch_norm" else ()
    if arrays := [name for name in arguments if name in (*drawn, "sum_squares")]:
        raise CaseError(f"{op}: leave out {arrays[0]!r}; a case file holds no arrays")
    try:
        inspect.signature(getattr(reference, op)).bind(None, **dict.fromkeys(drawn), **arguments)
    except TypeError as error:
        raise CaseError(f"{op}: {error}") from None

    activation = arguments.get("activation")
    if isinstance(activation, dict) and "name" not in activation:
        raise CaseError(f'{op}: the activation needs a "name" beside its parameters')
