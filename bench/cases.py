"""Benchmark cases, and the JSON Lines files that hold them."""

import inspect
import json
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from . import typed_reference
from .operators import CHOICES, CLAMPS, OPERANDS, OPERATORS, WEIGHTS

type Step = dict[str, Any]

# The groups of types that are summarized apart.
FLOATS = ("float32", "float16", "bfloat16", "float64")
INTEGER, QUANTIZED = "integer", "quantized"
FAMILIES = (*FLOATS, INTEGER, QUANTIZED)
WHOLE_TYPES = ("bool", *(f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("u", "")))

_REQUIRED_FIELDS = ("name", "dtype", "shape", "steps")
_FIELDS = (*_REQUIRED_FIELDS, "scale", "zero_point", "view")
_SLICE = re.compile(r"(-?\d+)?:(-?\d+)?(?::(-?[1-9]\d*)?)?")


class CaseError(ValueError):
    """A case file cannot be used. The message names the file, the line and the cause."""


@dataclass(frozen=True)
class Case:
    """An input's type and shape, and the calls made on it: each an "op" and its arguments."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    steps: tuple[Step, ...]
    # With a scale, the input is quantized and `dtype` is that of its codes.
    scale: float | None = None
    zero_point: int | None = None
    # With an index here, the input is that view of an array of `shape`.
    view: str | None = None

    @property
    def family(self) -> str:
        if self.scale is not None or any(step["op"] == "quantize" for step in self.steps):
            return QUANTIZED
        return INTEGER if self.dtype in WHOLE_TYPES else self.dtype

    @property
    def is_single(self) -> bool:
        """Whether it is one operator. From codes to floats and back to codes counts as one."""
        first, *rest = self.steps
        if self.scale is not None and [step["op"] for step in rest] == ["quantize"]:
            return _gives_floats_for_codes(first)
        is_two_calls = first["op"] in ("min", "max") and first.get("return_indices")
        return not rest and not is_two_calls

    def with_batch(self, extent: int) -> Case:
        """The case with another first extent, in its input and the drawn arrays that share it."""
        first = (
            slice(None)
            if self.view is None
            else per_axis(parse_index(self.view), len(self.shape))[0]
        )
        batch = len(range(self.shape[0])[first])

        def resized(name: str, value: Any) -> Any:
            is_shape = name in OPERANDS and isinstance(value, list)
            has_batch = is_shape and len(value) == len(self.shape) and value[0] == batch
            return [extent, *value[1:]] if has_batch else value

        steps = [{name: resized(name, step[name]) for name in step} for step in self.steps]
        rows = self.shape[0] + (extent - batch) * abs(first.step or 1)
        return replace(self, shape=(rows, *self.shape[1:]), steps=tuple(steps))

    def record(self) -> dict[str, Any]:
        """The case as a line of a case file holds it."""
        return {field: value for field, value in vars(self).items() if value is not None}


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
    chains: bool = False,
) -> Iterator[Case]:
    """The cases that pass every filter given. Within a filter, any one value is enough."""
    return (
        case
        for case in cases
        if (not names or any(name.casefold() in case.name.casefold() for name in names))
        and (not operators or any(step["op"] in operators for step in case.steps))
        and (not dtypes or any(_has_type(case, name) for name in dtypes))
        and (not single or case.is_single)
        and (not chains or not case.is_single)
    )


def parse_index(text: Any) -> tuple[Any, ...]:
    """An index of slices and an ellipsis, from the text that Python has between the brackets."""

    def parse(item: str) -> Any:
        if item == "...":
            return ...
        if match := _SLICE.fullmatch(item):
            return slice(*(bound and int(bound) for bound in match.groups()))
        raise CaseError(f'an index is slices and "...", such as "8:-8, ..., ::-1", not {text!r}')

    return tuple(parse(item.strip()) for item in str(text).split(","))


def per_axis(index: tuple[Any, ...], rank: int) -> list[slice]:
    """An index with a slice for every axis."""
    at = index.index(...) if ... in index else len(index)
    before, after = index[:at], index[at + 1 :]
    return [*before, *[slice(None)] * (rank - len(before) - len(after)), *after]


def _has_type(case: Case, name: str) -> bool:
    return name == (case.family if name in FAMILIES else case.dtype)


def _gives_floats_for_codes(step: Step) -> bool:
    if step["op"] == "activate":
        activation = step["activation"]
        return (activation["name"] if isinstance(activation, dict) else activation) not in CLAMPS
    if step["op"] == "mean":
        return step.get("dtype") is not None
    return step["op"] not in (*CHOICES, "avg_pool", "quantize")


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
        raise CaseError(f"a case is an object with the fields {', '.join(_REQUIRED_FIELDS)}")
    if unknown := [field for field in record if field not in _FIELDS]:
        raise CaseError(f"unknown field {unknown[0]!r}; the fields are {', '.join(_FIELDS)}")
    if missing := [field for field in _REQUIRED_FIELDS if field not in record]:
        raise CaseError(f"the field {missing[0]!r} is missing")

    name, dtype, shape, steps = (record[field] for field in _REQUIRED_FIELDS)
    if not isinstance(name, str) or not name.strip():
        raise CaseError(f"name must be some text, not {name!r}")
    if not isinstance(dtype, str) or (dtype != "bfloat16" and dtype not in np.sctypeDict):
        raise CaseError(f'dtype must name a NumPy type, such as "float32", not {dtype!r}')
    if not _is_shape(shape):
        raise CaseError(f"shape must be a list of positive integers, not {shape!r}")
    if not isinstance(steps, list) or not steps:
        raise CaseError(f'steps must be a list such as [{{"op": "sum"}}], not {steps!r}')
    for step in steps:
        _check_step(step)
    if any(step.get("return_indices") for step in steps[:-1]):
        raise CaseError("only the last step may set return_indices")
    if (view := record.get("view")) is not None:
        parse_index(view)
    # NumPy knows the name "bfloat16" only once ml_dtypes is imported.
    dtype = dtype if dtype == "bfloat16" else np.dtype(dtype).name
    return Case(name, dtype, tuple(shape), tuple(steps), *_parse_coding(record), view)


def _is_shape(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(type(n) is int and n > 0 for n in value)


def _parse_coding(record: dict[str, Any]) -> tuple[float | None, int | None]:
    scale, zero_point = record.get("scale"), record.get("zero_point")
    if scale is not None and (type(scale) not in (int, float) or not scale > 0):
        raise CaseError(f"scale must be one number above 0, not {scale!r}")
    if zero_point is not None and type(zero_point) is not int:
        raise CaseError(f"zero_point must be one integer, not {zero_point!r}")
    if zero_point is not None and scale is None:
        raise CaseError("a zero_point needs a scale")
    return scale, zero_point


def _check_step(step: Any) -> None:
    """Check the names in a step. Its values are for `lanewise.validate` to judge."""
    if not isinstance(step, dict) or "op" not in step:
        raise CaseError(f'a step is an object with an "op", not {step!r}')
    arguments = dict(step)
    op = arguments.pop("op")
    if op not in OPERATORS:
        raise CaseError(f"unknown op {op!r}; choose from {', '.join(OPERATORS)}")

    drawn = WEIGHTS.get(op, ())
    if arrays := [name for name in arguments if name in (*drawn, "sum_squares")]:
        raise CaseError(f"{op}: leave out {arrays[0]!r}; a case file holds no arrays")
    try:
        signature = inspect.signature(typed_reference.function(op))
        signature.bind(None, **dict.fromkeys(drawn), **arguments)
    except TypeError as error:
        raise CaseError(f"{op}: {error}") from None

    for name in OPERANDS:
        is_number = name == "other" and type(arguments.get(name)) in (int, float)
        if name in arguments and not is_number and not _is_shape(arguments[name]):
            choices = "a number or a shape" if name == "other" else "a shape"
            raise CaseError(
                f"{op}: {name} must be {choices}, such as [64, 1], not {arguments[name]!r}"
            )
    if op == "slice":
        parse_index(arguments["index"])
    activation = arguments.get("activation")
    if isinstance(activation, dict) and "name" not in activation:
        raise CaseError(f'{op}: the activation needs a "name" beside its parameters')
