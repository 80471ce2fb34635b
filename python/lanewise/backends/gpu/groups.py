"""Decides which work shares a kernel.

Work is visited from the results back. What is element-wise joins the groups that read it, and is
then computed where it is loaded. A reduction, a normalization or a pool joins an element-wise group
that is its only reader, which is then computed where that is stored.
"""

import math
from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lanewise.arguments import Shape
from lanewise.backends.gpu.arithmetic import only_moves
from lanewise.backends.gpu.axes import MAX_SCRATCH_PER_ELEMENT, size_of
from lanewise.backends.gpu.device import Gpu
from lanewise.backends.gpu.flow import TABLE_ROWS, Stored, Use, Work, through
from lanewise.backends.gpu.terms import Number, Outcome, Read, Step, Term, reads_in
from lanewise.backends.views import View, dense_strides
from lanewise.dtypes import FLOAT32, is_float
from lanewise.graph import forms
from lanewise.graph.activation import IDENTITY

# The forms whose kernels take splices.
HOSTS = (forms.Reduce, forms.Window, forms.Normalize, forms.Standardize, forms.Softmax)
# These bound a kernel's code, its registers and its arguments. A host repeats the steps for each of
# the dozens of elements that an item holds.
MAX_STEPS = 32
MAX_SPLICED_STEPS = 12
MAX_READS = 12
# Steps whose result is broadcast are repeated for each of its places, to save a launch.
MAX_REPEATED_STEPS = 4
# Moving this much more is worth it, to save a launch.
NEGLIGIBLE_SHARE = 1 / 16
# Beside its operands, a host needs its results and one buffer of its own.
_OWN_BUFFERS = 1


class _MisfitError(Exception):
    """Some work cannot be in a group."""


class Group(NamedTuple):
    """A kernel's work. The slot of a Read is the position of its array among the `arrays`."""

    root: Work  # Whose results are stored.
    host: Work | None  # The member that is not element-wise.
    members: frozenset[Work]
    arrays: list[Stored]
    loads: list[Term | None]  # For each input of the host, or else for the root's result.
    store: Term | None


def _moves(work: Work) -> bool:
    (x, *_), node = work.uses, work.node
    assert x is not None
    return only_moves(work.form, x.view.coded(node.reads), work.results[0].view.coded(node.writes))


def _unrounded(term: Term, host: Work) -> Term:
    """Rounding arithmetic to a short float is dear, and a sum or an extreme does not need it."""
    if not isinstance(term, Step) or isinstance(term.form, forms.Copy):
        return term
    is_short = is_float(term.dtype) and term.dtype.itemsize < FLOAT32.itemsize
    folds = getattr(host.form, "fold", None) in ("sum", "min", "max") and len(host.results) == 1
    return replace(term, dtype=FLOAT32) if is_short and folds else term


def _keeps_positions(use: Use, order: Shape) -> bool:
    """Whether work in this order meets the elements just as they are stored."""
    own, view = use.stored.view, through(use.stored.view, use.lens)
    if not (view and view.nbytes == own.nbytes):
        return False
    return view.lies_like(dense_strides(view.shape, view.dtype, order))


class _Expansion:
    """Makes terms of a group's members, by taking views back to the arrays that stay in memory."""

    def __init__(self, members: Collection[Work], host: Work | None) -> None:
        self.arrays: list[Stored] = []
        self._makers = {stored: work for work in members for stored in work.results}
        self._host = host
        self._terms: dict[Hashable, Term] = {}
        self._steps_left = MAX_SPLICED_STEPS if host else MAX_STEPS
        self._repeats_left = MAX_REPEATED_STEPS
        self._keeps_axes = False  # A host knows steady operands by its own axes.

    def read(self, use: Use, order: Shape) -> Read:
        if (view := through(use.stored.view, use.lens)) is None:
            raise _MisfitError
        if use.stored not in self.arrays:
            self.arrays.append(use.stored)
        slot = self.arrays.index(use.stored)
        return Read(View((slot, *view.operand[1:]), view.shape, view.strides), order)

    def term(self, use: Use, order: Shape) -> Term:
        if (key := (*use, order, self._keeps_axes)) not in self._terms:
            self._terms[key] = self._expand(use, order)
        return self._terms[key]

    def _expand(self, use: Use, order: Shape) -> Term:
        stored, work = use.stored, self._makers.get(use.stored)
        if isinstance(stored.value, np.ndarray) and stored.value.size == 1:
            return Number(stored.value.astype(stored.view.dtype).reshape(()))
        if work is None:
            return self.read(use, order)
        if work is self._host:
            if not _keeps_positions(use, order):
                raise _MisfitError
            return self._terms.setdefault(stored, Outcome(stored.view.dtype))
        if use.lens and not self._keeps_axes and _keeps_positions(use, order):
            return self.term(Use(stored), work.orders[0])  # Its operands need not follow a reshape.
        self._steps_left -= 1
        shape = use.lens[-1][1] if use.lens else stored.view.shape
        self._repeats_left -= size_of(stored.view) < size_of(View(stored.view.operand, shape, ()))
        if min(self._steps_left, self._repeats_left) < 0:
            raise _MisfitError
        operands = [self.term(Use(x.stored, x.lens + use.lens), order) for x in work.operands]
        if _moves(work):
            return operands[0]
        node = work.node
        return Step(work.form, tuple(operands), stored.view.dtype, node.reads, node.writes)

    def input_of_host(self, host: Work) -> Term:
        x, *others = host.uses
        assert x is not None
        order = tuple(x.view.order())
        self._keeps_axes = True
        term = self.term(x, order)
        if not (table := others[0] if others else None):
            return _unrounded(term, host)
        # A reduction's table dequantizes its input.
        axis, shape = host.form.channel_axis, x.view.shape
        rows = [
            self.term(table.row(i, axis, shape), order) for i in range(TABLE_ROWS[forms.Affine])
        ]
        return Step(forms.Affine(axis, IDENTITY), (term, *rows), rows[0].dtype)


def _group(root: Work, host: Work | None, members: frozenset[Work]) -> Group:
    expansion, store = _Expansion(members, host), None
    loads: list[Term | None]
    if host is None:
        loads = [expansion.term(Use(root.results[0]), root.orders[0])]
    elif isinstance(host.form, HOSTS):
        if root is not host:
            store = expansion.term(Use(root.results[0]), root.orders[0])
        loads = [expansion.input_of_host(host)]
    else:
        loads = [use and expansion.read(use, tuple(use.view.order())) for use in host.uses]
    return Group(root, host, members, expansion.arrays, loads, store)


def _buffers(group: Group, *terms: Term | None) -> int:
    """All the constants share one."""
    arrays = [group.arrays[read.view.operand[0]] for read in reads_in(*terms)]
    return len({None if isinstance(each.value, np.ndarray) else each for each in arrays})


def _keeps_axes(group: Group) -> bool:
    """Whether its operands have the axes of its work, and have not gone past a reshape."""
    x = y = group.root.results[0].view
    if group.host and (use := group.host.uses[0]):
        x, y = use.view, group.host.results[0].view
    return all(
        (read.view.shape, list(read.order)) == (work.shape, work.order())
        for work, term in ((x, group.loads[0]), (y, group.store))
        for read in reads_in(term)
    )


def _may_be_sliced(group: Group, gpu: Gpu) -> bool:
    if gpu.max_binding == math.inf:
        return False
    if group.host and isinstance(group.host.form, forms.Window):
        return True  # The scratch of long windows is not bounded by their arrays.
    arrays = [*group.arrays, *[each for work in group.members for each in work.results]]
    return sum([size_of(each.view) for each in arrays]) * MAX_SCRATCH_PER_ELEMENT > gpu.max_binding


def _fits(group: Group, gpu: Gpu) -> bool:
    if _may_be_sliced(group, gpu) and not _keeps_axes(group):
        return False
    terms, host = (*group.loads, group.store), group.host
    buffers = _buffers(group, *terms)
    if host and isinstance(host.form, forms.Window):  # Its last pass may load a temporary.
        buffers = max(buffers, _buffers(group, group.store) + 1)
    buffers += len(group.root.results) + _OWN_BUFFERS * (host is not None)
    return buffers <= gpu.max_buffers and len(list(reads_in(*terms))) <= MAX_READS


def _joined(group: Group, work: Work, gpu: Gpu) -> Group | None:
    if work.is_elementwise:
        host = group.host
        if host and not isinstance(host.form, HOSTS):
            return None
        if host and any([use and use.stored in work.results for use in host.uses[1:]]):
            return None
    elif group.host or not _takes_store(work):
        return None
    else:
        host = work
    try:
        joined = _group(group.root, host, group.members | {work})
    except _MisfitError:
        return None
    return joined if _fits(joined, gpu) else None


def _takes_store(work: Work) -> bool:
    gives_indices = isinstance(work.form, forms.Reduce) and work.form.fold.startswith("arg")
    return isinstance(work.form, HOSTS) and len(work.results) == 1 and not gives_indices


def _is_worth_repeating(work: Work, groups: Sequence[Group]) -> bool:
    """Whether that moves hardly more than storing the result once, and loading it each time."""
    read = sum([use.stored.view.nbytes for use in work.uses if use])
    extra = read * (len(groups) - 1) - work.results[0].view.nbytes * (len(groups) + 1)
    moved = sum([each.view.nbytes for group in groups for each in group.arrays])
    return work.is_elementwise and extra <= moved * NEGLIGIBLE_SHARE


def _is_empty(work: Work) -> bool:
    views = [*[use.view for use in work.uses if use], *[each.view for each in work.results]]
    return not all([view.nbytes for view in views])


def grouped(works: Sequence[Work], gpu: Gpu) -> list[Group]:
    """In an order in which they can run."""
    groups: dict[Work, Group] = {}  # By their roots.
    roots: dict[Work, list[Work]] = {}  # Of the groups that each work is in.
    users_of: dict[Stored, list[Work]] = {}
    for work in reversed(works):
        for use in filter(None, work.uses):
            users_of.setdefault(use.stored, []).append(work)
        users = [user for stored in work.results for user in users_of.get(stored, ())]
        readers = list(dict.fromkeys([root for user in users for root in roots[user]]))
        must_stay = any([each.is_result for each in work.results] + list(map(_is_empty, users)))
        if not (must_stay or _is_empty(work)) and (
            len(readers) == 1 or _is_worth_repeating(work, [groups[root] for root in readers])
        ):
            joined = [_joined(groups[root], work, gpu) for root in readers]
            if all(joined):
                groups.update({group.root: group for group in joined if group})
                roots[work] = readers
                continue
        groups[work] = _group(work, None if work.is_elementwise else work, frozenset([work]))
        roots[work] = [work]
    return list(reversed(groups.values()))
