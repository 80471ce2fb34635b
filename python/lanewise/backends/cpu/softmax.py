"""Softmax has a step for dense rows. Any other is spelt out in folds and formulas."""

from lanewise._native import TINY_ROW, Target
from lanewise.arguments import Shape
from lanewise.backends.cpu.loops import EXTENT, Step, collapse, pop, shared, tile_length, tiled
from lanewise.backends.cpu.map import EXPONENTIAL_WORK
from lanewise.backends.views import View
from lanewise.dtypes import DType, arithmetic_type
from lanewise.graph import forms
from lanewise.graph.node import Node, Placeholder, Value
from lanewise.graph.rewrite import Rewriter

# A tile shares L1 with its results and with the next tile.
TILE_BYTES = 12 << 10
# A row goes to one thread, and should stay in its L2. With fewer than FEW_ROWS to share, it must be
# too short to be worth splitting.
MAX_ROW_BYTES = 2 << 20
MAX_LONE_ROW_BYTES = 256 << 10
FEW_ROWS = 4


def has_rows(form: forms.Softmax, x: View) -> bool:
    """Whether the lines are dense, fill vectors, fit the cache and can be shared out."""
    length = x.shape[form.axis]
    size = length * x.itemsize
    limit = MAX_ROW_BYTES if x.nbytes >= FEW_ROWS * size else MAX_LONE_ROW_BYTES
    return x.strides[form.axis] == x.itemsize and length > TINY_ROW and size <= limit


def softmax(target: Target, form: forms.Softmax, x: View, y: View) -> list[Step]:
    axis, lane = form.axis, arithmetic_type(x.dtype, y.dtype)
    loops = collapse([(x.shape[i], x.strides[i], y.strides[i]) for i in x.order() if i != axis])
    rows, line = pop(loops), (x.shape[axis], x.strides[axis], y.strides[axis])
    limit = TILE_BYTES // (line[EXTENT] * lane.itemsize)
    height = tile_length(rows[EXTENT], limit, target.lanes(lane))
    work = x.nbytes // x.itemsize * lane.itemsize * 2 * EXPONENTIAL_WORK
    nest = shared(tiled(loops, (rows, height), (line, line[EXTENT])), work)
    step = target.softmax(x.operand, y.operand, lane, nest, form.takes_log)
    return [Step(step, "normalize: softmax along rows", nest)]


def spelt_out(new: Rewriter, node: Node) -> Placeholder:
    """Grouping keeps these parts in the cache."""
    (axis, takes_log), x, (shape, dtype) = node.form, new.find(node.inputs[0]), node.results[0]
    if 0 in shape:
        return new.add(node.name, forms.Copy(), (x,), shape, dtype)
    real, lines = arithmetic_type(x.dtype, dtype), (*shape[:axis], 1, *shape[axis + 1 :])

    def fold(name: forms.Fold, values: Value) -> Placeholder:
        return new.add(node.name, forms.Reduce(name, (axis,), True), (values, None), lines, real)

    def apply(function: str, shape: Shape, dtype: DType, *inputs: Value) -> Placeholder:
        return new.add(node.name, forms.Pointwise(function, real), inputs, shape, dtype)

    if x.dtype != real:
        x = new.add(node.name, forms.Copy(), (x,), shape, real)
    top = fold("max", x)
    powers = apply("exp_below", shape, real, x, top)
    total = fold("sum", powers)
    if not takes_log:
        return apply("multiply", shape, dtype, powers, apply("reciprocal", lines, real, total))
    # The two are subtracted in turn, since their sum would round away the logarithm.
    logarithm = apply("log", lines, real, total)
    return apply("subtract", shape, dtype, apply("subtract", shape, real, x, top), logarithm)
