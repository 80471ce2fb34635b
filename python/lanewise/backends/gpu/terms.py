"""Element-wise work as terms, and the arrays that a kernel loads or stores through them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from lanewise.arguments import Array, Shape
from lanewise.backends.views import View
from lanewise.dtypes import DType
from lanewise.quantization import Coding


@dataclass(frozen=True, eq=False)
class Read:
    """An operand in memory. Its view has the shape of the work, whose axes lie in `order`."""

    view: View
    order: Shape

    @property
    def dtype(self) -> DType:
        return self.view.dtype


@dataclass(frozen=True, eq=False)
class Number:
    """An operand with one element, which travels as an argument."""

    value: Array

    @property
    def dtype(self) -> DType:
        return self.value.dtype


@dataclass(frozen=True, eq=False)
class Outcome:
    """What the kernel itself has computed, and would have stored."""

    dtype: DType


class Rescale(NamedTuple):
    """The form of rescale.cl. Its operands are the elements, and then their factors."""

    normalizer: str


@dataclass(frozen=True, eq=False)
class Step:
    """An element-wise form. Each row that it reads of a table is an operand."""

    form: Any
    operands: tuple[Term, ...]
    dtype: DType
    reads: Coding | None = None
    writes: Coding | None = None


type Term = Read | Number | Outcome | Step


def _collect(term: Term, found: dict[Term, None]) -> None:
    if term not in found:
        for operand in term.operands if isinstance(term, Step) else ():
            _collect(operand, found)
        found[term] = None


def terms_in(*roots: Term | None) -> list[Term]:
    """Each once, and after its operands."""
    found: dict[Term, None] = {}
    for root in filter(None, roots):
        _collect(root, found)
    return list(found)


def reads_in(*roots: Term | None) -> Iterator[Read]:
    return (term for term in terms_in(*roots) if isinstance(term, Read))


def rewritten(root: Term, rewrite: Callable[[Read | Outcome], Term]) -> Term:
    new: dict[Term, Term] = {}
    for term in terms_in(root):
        if isinstance(term, Step):
            new[term] = replace(term, operands=tuple([new[each] for each in term.operands]))
        else:
            new[term] = term if isinstance(term, Number) else rewrite(term)
    return new[root]


class Spliced(View):
    """A dense array that is never in memory. To a kernel that loads it, `term` gives its elements.
    From one that stores it, `term` takes them, and gives those of the buffer in its place."""

    __slots__ = ("term",)

    def __init__(self, view: View, term: Term) -> None:
        super().__init__(view.operand, view.shape, view.strides, view.coding)
        self.term = term


def term_of(view: View) -> Term | None:
    return view.term if isinstance(view, Spliced) else None


def as_term(x: View) -> Term:
    return term_of(x) or Read(x, tuple(x.order()))


def plain_or_spliced(dense: View, term: Term) -> View:
    """The array that `term` gives, which is in memory if it only reads a whole buffer."""
    if isinstance(term, Read):
        view = term.view
        if not dense.nbytes or (view.lies_like(dense.strides) and not view.operand[1]):
            return View((view.operand[0], 0, dense.dtype), dense.shape, dense.strides, dense.coding)
    return Spliced(dense, term)
