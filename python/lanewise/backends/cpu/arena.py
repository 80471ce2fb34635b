"""A program's own memory: its constants, and one workspace whose dead space is reused."""

from lanewise.arguments import Array, Shape
from lanewise.backends.cpu.loops import CACHE_LINE
from lanewise.backends.views import Operand, View
from lanewise.dtypes import DType

WORKSPACE = 0  # Its slot. The inputs, the results and the constants follow.


class Arena:
    __slots__ = ("_ends", "_first_constant", "constants", "size")

    def __init__(self, first_constant: int) -> None:
        self.size = 0
        self.constants: list[Array] = []
        self._first_constant = first_constant
        self._ends: dict[int, int] = {}  # Of the live blocks, by their offsets.

    def constant(self, array: Array) -> View:
        slot = self._first_constant + len(self.constants)
        self.constants.append(array)
        return View((slot, 0, array.dtype), array.shape, array.strides)

    def take(self, shape: Shape, dtype: DType, strides: Shape) -> View:
        """Places a dense array in the first gap that fits."""
        view = View((WORKSPACE, 0, dtype), shape, strides)
        nbytes = (view.nbytes // CACHE_LINE + 1) * CACHE_LINE
        offset = 0
        for start, end in sorted(self._ends.items()):
            if start - offset >= nbytes:
                break
            offset = end
        self._ends[offset] = offset + nbytes
        self.size = max(self.size, offset + nbytes)
        view.operand = view.moved(offset)
        return view

    def release(self, operand: Operand) -> None:
        del self._ends[operand[1]]
