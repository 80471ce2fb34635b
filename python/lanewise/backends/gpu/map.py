"""Schedules element-wise forms, and the making of their coefficients."""

import math
from collections.abc import Mapping, Sequence

from lanewise.backends.gpu import slices
from lanewise.backends.gpu.arithmetic import in_reals, loaded_bytes, run_for
from lanewise.backends.gpu.axes import QUAD_BYTES, size_of
from lanewise.backends.gpu.builder import Builder, Program, scaled
from lanewise.backends.gpu.gather import arranged
from lanewise.backends.gpu.listing import Listing, kind_of
from lanewise.backends.gpu.splices import Access, Splices
from lanewise.backends.gpu.terms import (
    Outcome,
    Read,
    Rescale,
    Spliced,
    Step,
    Term,
    as_term,
    reads_in,
    rewritten,
    term_of,
    terms_in,
)
from lanewise.backends.gpu.transpose import crossing, transpose
from lanewise.backends.gpu.walks import Walk
from lanewise.backends.views import View, ceil_div, dense_strides
from lanewise.dtypes import arithmetic_type
from lanewise.graph import forms

# Runs that an item takes, by the size of x's elements. One quad keeps a GPU's memory busy. More
# overlap loads with the arithmetic, of which smaller elements have more, and share the fetching of
# steady operands.
DEPTHS = {1: 4, 2: 2, 4: 1, 8: 1}
DEPTH_WITH_TABLE = 4
# Quantizing has long code, as do gathering and many steps. More copies of it would not fit the
# instruction cache.
LONG_CODE_DEPTH = 2
LONG_CODE_STEPS = 8
# An item's runs are at least this far apart, so that its neighbours' loads join up with its own.
MIN_PERIOD = 256
SECTOR_BYTES = 32  # Memory is written in these.
# Those of each part of coefficients.cl.
_INPUTS = {"SCALES": ("squares", "gammas"), "OFFSETS": ("means", "betas")}


def _depth(x: Spliced, walks: Sequence[Walk]) -> int:
    steps = [term for term in terms_in(x.term) if isinstance(term, Step)]
    quantizes = any([step.writes or isinstance(step.form, forms.Quantize) for step in steps])
    gathers = any([walk.cycle is None and walk.spread(4) in ("strided", "apart") for walk in walks])
    if quantizes or gathers or len(steps) > LONG_CODE_STEPS:
        return LONG_CODE_DEPTH
    has_table = any([walk.moving and walk.cycle for walk in walks])
    return DEPTH_WITH_TABLE if has_table else DEPTHS[loaded_bytes(x)]


def map_kernel(builder: Builder, term: Term, y: View) -> tuple[Program, int, int]:
    """Also gives the elements in a run, and the runs that an item takes."""
    x, listing = Spliced(y, term), Listing(term)
    # An item stores one quad at a time, or else each store of a group would leave gaps.
    run = min(run_for(x, y, is_stored=True), QUAD_BYTES // y.itemsize)
    depth = scaled(_depth(x, [Walk.of(read) for read in reads_in(term)]), builder.tuning.depth)
    builder.reach(size_of(y) // run * depth)
    program = builder.kernel(
        "map",
        None,
        splices=Splices(x, y, Access(run, run, lambda walk: walk.cycle is not None)),
        in_place=True,
        USES_DOUBLE=listing.uses_double,
        Y_BYTES=y.itemsize,
        DEPTH=depth,
    )
    return program, run, depth


def compute(builder: Builder, term: Term, y: View, note: str) -> None:
    """The positions of `term` are those of y."""
    views = [y, *[read.view for read in reads_in(term)]]
    if slices.is_within_reach(builder, views):
        _compute(builder, term, y, note)
        return
    for box in slices.boxes_for(builder, y, views):
        with builder.scope(), slices.stored(builder, y, box) as place:
            _compute(builder, slices.cut_terms(builder, (term, box))[0], place, note)


def _compute(builder: Builder, term: Term, y: View, note: str) -> None:
    if across := crossing(term):
        transpose(builder, term, y, *across, note)
        return
    program, run, depth = map_kernel(builder, term, y)
    cycles = [Walk.of(read).cycle or 1 for read in reads_in(term)]
    repeat = math.lcm(*cycles, run, SECTOR_BYTES // y.itemsize) // run
    runs = ceil_div(size_of(y), run)
    period = min(ceil_div(MIN_PERIOD, repeat) * repeat, runs)
    blocks, rest = divmod(runs, period * depth)
    groups = ceil_div(blocks * period + min(rest, period), program.group)
    builder.launch(program, groups, "map: " + note, x=None, y=y, runs=runs, period=period)


def in_memory(builder: Builder, x: View) -> View:
    if not isinstance(x, Spliced):
        return x
    y = builder.temporary(x.shape, x.dtype, x.order())
    compute(builder, x.term, y, "input")
    return y.coded(x.coding)


def rescaling(normalizer: str, x: View, y: View, table: View, axis: int) -> tuple[Term, View]:
    """The term that gives each line along `axis` its column of factors, and where it goes."""
    order, shape = tuple(x.order()), (*x.shape[:axis], 1, *x.shape[axis + 1 :])
    strides = list(dense_strides(shape, table.dtype, order))
    strides[axis : axis + 1] = [0]
    rows = [
        Read(View(table.moved(row * table.strides[0]), x.shape, tuple(strides)), order)
        for row in range(table.shape[0])
    ]
    term: Term = Step(Rescale(normalizer), (as_term(x), *rows), y.dtype, x.coding, y.coding)
    if store := term_of(y):
        scaled_x = term
        term = rewritten(store, lambda leaf: scaled_x if isinstance(leaf, Outcome) else leaf)
    place = (y.operand[0], 0, term.dtype)
    return term, View(place, y.shape, dense_strides(y.shape, term.dtype, order))


def _coefficients(
    builder: Builder, job: str, table: View, epsilon: float, **vectors: View | None
) -> None:
    """The vectors are dense, and have an element for each column."""
    columns = table.shape[1]
    rows = {name: _as_row(view, columns) for name, view in vectors.items() if view}
    views = [table, *rows.values()]
    if slices.is_within_reach(builder, views):
        _launch_coefficients(builder, job, table, epsilon, rows)
        return
    box = slices.box_shape(builder, table.shape, [1], lambda shape: slices.bytes_in(views, shape))
    for each in slices.boxes_of(table.shape, box):
        with builder.scope(), slices.stored(builder, table, each) as place:
            in_row = range(1), each[1]
            parts = {name: slices.loaded(builder, row, in_row) for name, row in rows.items()}
            _launch_coefficients(builder, job, place, epsilon, parts)


def _as_row(vector: View, columns: int) -> View:
    return View(vector.operand, (1, columns), (vector.nbytes, vector.itemsize))


def _launch_coefficients(
    builder: Builder, job: str, table: View, epsilon: float, given: Mapping[str, View]
) -> None:
    vectors = {name: given.get(name) for names in _INPUTS.values() for name in names}
    launches = [list(_INPUTS)]
    if builder.gpu.max_buffers <= len(vectors):
        launches = [["SCALES"]] if job == "FACTORS" else [[part] for part in _INPUTS]
    mantissa, exponent = math.frexp(epsilon)
    for parts in launches:
        kernel = builder.kernel(
            "coefficients",
            in_reals(table, table),
            unused=[name for part in _INPUTS if part not in parts for name in _INPUTS[part]],
            MAKES=f"({' | '.join(parts)})",
        )
        builder.launch(
            kernel,
            ceil_div(table.shape[1], kernel.group),
            "coefficients: " + job.lower(),
            **vectors,
            table=table,
            columns=table.shape[1],
            job=job,
            kinds=[kind_of(each.dtype) if each else "ABSENT" for each in vectors.values()],
            sizes=[each.itemsize if each else 0 for each in vectors.values()],
            epsilon_mantissa=mantissa,
            epsilon_exponent=exponent,
        )


def divide_by_norm(
    builder: Builder, form: forms.DivideByNorm, x: View, squares: View, y: View
) -> None:
    squares = arranged(builder, squares, x.order())
    factors = builder.temporary((1, size_of(squares)), arithmetic_type(x.dtype, y.dtype))
    _coefficients(builder, "FACTORS", factors, form.least_norm * form.least_norm, squares=squares)
    compute(builder, *rescaling("L2_NORM", x, y, factors, form.axis), "scale")


def statistics(
    builder: Builder,
    form: forms.Statistics,
    mean: View,
    var: View,
    gamma: View | None,
    beta: View | None,
    y: View,
) -> None:
    _coefficients(
        builder, "AFFINE", y, form.epsilon, squares=var, gammas=gamma, means=mean, betas=beta
    )
