"""Cuts work into boxes, where a kernel cannot reach the whole of a buffer.

OpenGL ES promises a kernel only 128 MiB of each. The part of an array in a box is used where it
lies if it can be, and otherwise goes through a temporary.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import product

from lanewise.arguments import Shape
from lanewise.backends.gpu.axes import RUN_BYTES, bounds_of, distinct
from lanewise.backends.gpu.builder import Builder, LimitError
from lanewise.backends.gpu.device import floor_power_of_two
from lanewise.backends.gpu.gather import move
from lanewise.backends.gpu.terms import (
    Outcome,
    Read,
    Spliced,
    Term,
    as_term,
    plain_or_spliced,
    reads_in,
    rewritten,
    term_of,
)
from lanewise.backends.views import View, ceil_div, dense_strides
from lanewise.dtypes import UINT8

type Box = tuple[range, ...]


def _in_memory(y: View) -> View:
    """What a kernel stores for y."""
    if not (term := term_of(y)):
        return y
    place = (*y.operand[:2], term.dtype)
    return View(place, y.shape, dense_strides(y.shape, term.dtype, y.order()))


def loaded_for(x: View) -> list[View]:
    return [read.view for read in reads_in(as_term(x))]


def stored_for(y: View) -> list[View]:
    """With the operands of the work on its way."""
    return [_in_memory(y), *[read.view for read in reads_in(term_of(y))]]


def is_within_reach(builder: Builder, views: Iterable[View], scratch_bytes: int = 0) -> bool:
    limit = builder.gpu.max_binding
    return limit == math.inf or max(scratch_bytes, *[bounds_of(v)[1] for v in views]) <= limit


def bytes_in(views: Iterable[View], shape: Shape) -> int:
    """What a box of this shape takes of them, if each starts at a whole run."""
    sizes = [math.prod(distinct(view, shape)) * view.itemsize for view in views]
    return sum([ceil_div(size, RUN_BYTES) * RUN_BYTES for size in sizes])


def room_in(builder: Builder) -> int:
    device = builder.gpu.properties
    return device.max_binding - device.binding_alignment - RUN_BYTES


def box_shape(
    builder: Builder, shape: Shape, axes: Iterable[int], cost: Callable[[Shape], int]
) -> Shape:
    """The largest whose bytes fit. Each axis is cut only once those before it are down to one."""
    room, box = room_in(builder), list(shape)
    for axis in axes:

        def cost_with(extent: int, axis: int = axis) -> int:
            return cost((*box[:axis], extent, *box[axis + 1 :]))

        most = bisect_right(range(1, shape[axis] + 1), room, key=cost_with)
        if 0 < most < shape[axis]:  # Round, so that boxes start where a binding can.
            most &= -min(floor_power_of_two(most), builder.gpu.properties.binding_alignment)
        box[axis] = most or min(shape[axis], 1)
        if most:
            return tuple(box)
    raise LimitError(
        f"the least that it can work on at once takes {cost(tuple(box)):,} bytes, and "
        f"{builder.gpu.id} lets a kernel reach {room:,}; use smaller windows, or the CPU"
    )


def ranges_of(extent: int, size: int) -> list[range]:
    starts = range(0, extent, size) if extent else [0]
    return [range(start, min(start + size, extent)) for start in starts]


def boxes_of(shape: Shape, box: Shape) -> Iterator[Box]:
    return product(*map(ranges_of, shape, box, strict=True))


def boxes_for(builder: Builder, y: View, views: Sequence[View]) -> Iterator[Box]:
    """For work on views that all have the shape of y."""
    box = box_shape(builder, y.shape, y.order(), lambda shape: bytes_in(views, shape))
    return boxes_of(y.shape, box)


def cut(view: View, box: Box) -> View:
    offset = sum([cells.start * stride for cells, stride in zip(box, view.strides, strict=True)])
    return View(view.moved(offset), tuple(map(len, box)), view.strides, view.coding)


def _dense(view: View, slot: int, shape: Shape) -> View:
    strides = dense_strides(shape, view.dtype, view.order())
    return View((slot, 0, view.dtype), shape, strides, view.coding)


def _where_it_lies(builder: Builder, view: View, box: Box) -> View | None:
    """The box as a whole array, if it is dense and a binding can start there."""
    part = cut(view, box)
    (slot, start, _), dense = part.operand, _dense(view, 0, part.shape)
    if start % builder.gpu.properties.binding_alignment or not part.lies_like(dense.strides):
        return None
    return _dense(view, builder.part_of(slot, start), part.shape)


def _temporary(builder: Builder, view: View, box: Box) -> View:
    return builder.temporary(tuple(map(len, box)), view.dtype, view.order()).coded(view.coding)


def loaded(builder: Builder, x: View, box: Box) -> View:
    """A box of an array in memory, as a dense array."""
    if not (place := _where_it_lies(builder, x, box)):
        move(builder, cut(x, box), place := _temporary(builder, x, box))
    return place


@contextmanager
def stored(builder: Builder, y: View, box: Box) -> Iterator[View]:
    """A dense array whose elements end up in a box of y."""
    part = cut(y, box)
    # A kernel may store the whole of its last run.
    has_room = part.nbytes % RUN_BYTES == 0 or bounds_of(part)[1] == bounds_of(y)[1]
    if has_room and (place := _where_it_lies(builder, y, box)):
        yield place
    else:
        yield (place := _temporary(builder, y, box))
        move(builder, place, part)


def _reachable(builder: Builder, reads: Sequence[Read]) -> list[View]:
    """For reads of one buffer. They still take only one, so that the kernel has enough."""
    views = [read.view for read in reads]
    lows, highs = zip(*map(bounds_of, views), strict=True)
    if max(highs) - min(lows) <= room_in(builder):
        slot, start = builder.reaching(views[0].operand[0], min(lows), max(highs) + RUN_BYTES)
        return [View((slot, v.operand[1] - start, v.dtype), v.shape, v.strides) for v in views]

    sizes = [bytes_in([view], view.shape) for view in views]
    slot, packed = builder.temporary((sum(sizes),), UINT8).operand[0], []
    for i, (view, read) in enumerate(zip(views, reads, strict=True)):
        shape = distinct(view, view.shape)
        strides = dense_strides(shape, view.dtype, read.order)
        place = View((slot, sum(sizes[:i]), view.dtype), shape, strides)
        move(builder, View(view.operand, shape, view.strides), place)
        strides = tuple([new * bool(old) for new, old in zip(strides, view.strides, strict=True)])
        packed.append(View(place.operand, view.shape, strides))
    return packed


def cut_terms(builder: Builder, *pairs: tuple[Term, Box]) -> list[Term]:
    """The work in a box of each, for one kernel."""
    by_slot: dict[int, dict[tuple[int, Term], Read]] = {}
    for i, (term, box) in enumerate(pairs):
        for read in reads_in(term):
            part = Read(cut(read.view, box), read.order)
            by_slot.setdefault(read.view.operand[0], {})[i, read] = part
    new: dict[tuple[int, Term], Term] = {}
    for parts in by_slot.values():
        views = _reachable(builder, list(parts.values()))
        new |= {
            key: Read(view, part.order)
            for (key, part), view in zip(parts.items(), views, strict=True)
        }

    def of_pair(i: int) -> Term:
        return rewritten(pairs[i][0], lambda leaf: new.get((i, leaf), leaf))

    return list(map(of_pair, range(len(pairs))))


def _input(x: View, box: Box, term: Term) -> View:
    dense = _dense(x, x.operand[0], tuple(map(len, box)))
    return plain_or_spliced(dense, term)


def sliced_input(builder: Builder, x: View, box: Box) -> View:
    """A box of what a kernel loads, with its spliced work, as a whole array."""
    return _input(x, box, *cut_terms(builder, (as_term(x), box)))


@contextmanager
def sliced(
    builder: Builder, x: View, x_box: Box, results: Sequence[View], y_box: Box
) -> Iterator[list[View]]:
    """The same, and then a box of each result, of which the first may have spliced work."""
    y = results[0]
    with builder.scope(), ExitStack() as stack:
        load, store = cut_terms(
            builder, (as_term(x), x_box), (term_of(y) or Outcome(y.dtype), y_box)
        )
        places = [stack.enter_context(stored(builder, _in_memory(each), y_box)) for each in results]
        if not isinstance(store, Outcome):
            places[0] = Spliced(_dense(y, places[0].operand[0], places[0].shape), store)
        yield [_input(x, x_box, load), *places]
