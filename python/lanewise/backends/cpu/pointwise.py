"""Schedules formulas of arrays that broadcast."""

from lanewise._native import Formula, Target
from lanewise.backends.cpu import lanes
from lanewise.backends.cpu.loops import EXTENT, Step, Y, collapse, shared, streams, task_work
from lanewise.backends.cpu.map import EXPONENTIAL_WORK, STAGED_BYTES, map_tiles
from lanewise.backends.views import View
from lanewise.dtypes import BOOL, UINT8
from lanewise.graph import forms

_FORMULAS = {name.lower(): formula for name, formula in Formula.__members__.items()}
_COMMUTATIVE = frozenset(("add", "multiply", "minimum", "maximum"))
_DEAR = frozenset(("exp_below", "exp", "log", "erf", "sin", "cos", "divide"))


def weight_of(form: forms.Form) -> int:
    """What an element costs, beside moving it."""
    return EXPONENTIAL_WORK if isinstance(form, forms.Pointwise) and form.function in _DEAR else 1


def pointwise(target: Target, form: forms.Pointwise, *views: View) -> list[Step]:
    (function, dtype), (*inputs, y) = form, views
    if function in _COMMUTATIVE:  # Kernels take only their second operand as one value a row.
        inputs.sort(key=lambda x: -x.nbytes // x.itemsize)
    lane, reads, writes = chosen = lanes.of_formula(target, function, dtype)
    if y.dtype == BOOL:  # Bools have become 0 or 1 on their way into the lanes.
        y = y.retyped(UINT8)
    first, *others = [x.broadcast(y.shape).strides for x in inputs]
    loops = collapse(
        [(y.shape[i], first[i], y.strides[i], *[each[i] for each in others]) for i in y.order()]
    )
    count = y.nbytes // y.itemsize
    moved = y.nbytes + sum([x.nbytes for x in inputs])
    work = moved * weight_of(form)
    # Anything but whole dense arrays of the lanes' own type may pass through scratch.
    is_direct = len(loops) == 1 and abs(loops[0][Y]) == y.itemsize and not reads
    is_direct = is_direct and all([x.dtype == lane and x.is_dense for x in (*inputs, y)])
    is_direct = is_direct and all([x.nbytes == loops[0][EXTENT] * x.itemsize for x in inputs])
    elements = count * task_work(work) // work if is_direct else STAGED_BYTES // lane.itemsize
    largest = max(inputs, key=lambda x: x.nbytes)
    walk = 1 if largest is inputs[0] else 2 + inputs.index(largest)
    nest = shared(map_tiles(loops, elements, walk, largest.itemsize, y.itemsize), work)
    operands = [x.operand for x in inputs]
    step = target.pointwise(
        _FORMULAS[function], lane, operands, y.operand, nest, reads, writes, streams(largest, y)
    )
    return [Step(step, f"map: {function}{chosen.describe()}", nest)]
