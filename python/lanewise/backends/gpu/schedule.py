"""Schedules one fused node, with the shape of work groups that tuning has chosen for it."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from lanewise.backends.gpu import gather, map, reduce, scatter, window
from lanewise.backends.gpu.axes import size_of
from lanewise.backends.gpu.builder import Builder, LimitError, Tuning
from lanewise.backends.gpu.device import Gpu
from lanewise.backends.gpu.fusion import Fused
from lanewise.backends.gpu.groups import HOSTS
from lanewise.backends.gpu.terms import Outcome, Read, Spliced, Term, plain_or_spliced, rewritten
from lanewise.backends.placement import Placed, result_order
from lanewise.backends.views import View
from lanewise.graph import forms

if TYPE_CHECKING:
    from lanewise.backends.gpu.cache import Entry

# Each takes the builder, the form, and a view of each input and then of each result. Results have
# the order of axes that `result_order` gives.
_SCHEDULERS: dict[type, Callable[..., None]] = {
    forms.Statistics: map.statistics,
    forms.DivideByNorm: map.divide_by_norm,
    forms.Normalize: reduce.normalize,
    forms.Standardize: reduce.normalize,
    forms.Softmax: reduce.normalize,
    forms.Reduce: reduce.reduce,
    forms.Window: window.window,
    forms.Pad: gather.pad,
    forms.Unpool: scatter.unpool,
}


def _tuning_entry(gpu: Gpu, placed: Placed) -> Entry:
    layouts = [f"{view.shape} {view.strides}" for view in placed.results]
    return gpu.cache_entry("tuning", repr(Tuning()), placed.node.form.describe(), *layouts)


def remembered_tuning(gpu: Gpu, placed: Placed) -> Tuning | None:
    text = _tuning_entry(gpu, placed).read()
    return None if text is None else Tuning(*[int(word) for word in text.split()])


def remember_tuning(gpu: Gpu, placed: Placed, tuning: Tuning) -> None:
    _tuning_entry(gpu, placed).write(" ".join([str(power) for power in tuning]).encode())


def _bound(term: Term, arrays: Sequence[View]) -> Term:
    """With the places that its arrays were given."""

    def bind(leaf: Read | Outcome) -> Term:
        if isinstance(leaf, Outcome):
            return leaf
        view, (number, offset, dtype) = leaf.view, leaf.view.operand
        place = (*arrays[number].moved(offset)[:2], dtype)
        return Read(View(place, view.shape, view.strides), leaf.order)

    return rewritten(term, bind)


def _arrays(builder: Builder, placed: Placed) -> list[View]:
    form, arrays = placed.node.form, list(placed.inputs)
    if form.constants and (form.host is None or isinstance(form.host, HOSTS)):
        constants = builder.constants(list(form.constants.values()))
    else:  # Each is a buffer of its own to the kernel.
        constants = [builder.constant(array) for array in form.constants.values()]
    for slot, view in zip(form.constants, constants, strict=True):
        arrays[slot] = view
    return arrays


def _input(builder: Builder, host: forms.Form, dense: View, term: Term) -> View:
    x = plain_or_spliced(dense, term)
    if isinstance(x, Spliced) and isinstance(term, Read) and not isinstance(host, HOSTS):
        view = term.view.coded(dense.coding)
        return (
            view if isinstance(host, forms.Pad) else gather.arranged(builder, view, dense.order())
        )
    return x


def _schedule_host(builder: Builder, form: Fused, arrays: list[View], places: list[View]) -> None:
    inputs = [
        _input(builder, form.host, dense, _bound(term, arrays)) if dense and term else None
        for dense, term in zip(form.inputs, form.loads, strict=True)
    ]
    results = [
        View((place.operand[0], 0, own.dtype), own.shape, own.strides, own.coding)
        for place, own in zip(places, form.results, strict=True)
    ]
    if form.store and not isinstance(form.store, Outcome):
        results[0] = Spliced(results[0], _bound(form.store, arrays))
    _SCHEDULERS[type(form.host)](builder, form.host, *inputs, *results)


def _schedule(builder: Builder, placed: Placed) -> None:
    node, _, results = placed
    form, arrays = node.form, _arrays(builder, placed)
    builder.reach(*[size_of(view) for view in (*arrays, *form.inputs, *results) if view])
    with gather.written(builder, results, result_order(node, placed.inputs)) as places:
        if form.host is None:
            map.compute(builder, _bound(form.loads[0], arrays), places[0], node.name)
        else:
            _schedule_host(builder, form, arrays, places)


def schedule_node(builder: Builder, placed: Placed, tuning: Tuning) -> list[str]:
    """Gives a line of description for each launch."""
    builder.begin_node(tuning)
    if placed.results[0].nbytes:
        try:
            with builder.scope():
                _schedule(builder, placed)
        except LimitError as error:
            raise ValueError(f"{placed.node.name}: {error}") from None
    limit = builder.gpu.properties.max_allocation
    if (nbytes := max(builder.scratch_bytes, default=0)) > limit:
        raise MemoryError(
            f"{placed.node.name}: its scratch takes {nbytes:,} bytes, and {builder.gpu.id} allows "
            f"{limit:,}; work in smaller batches"
        )
    return builder.notes
