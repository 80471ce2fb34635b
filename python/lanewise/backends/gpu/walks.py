"""How the index of an operand follows from a position in the flat array of its work."""

from collections.abc import Collection
from typing import Literal, NamedTuple

from lanewise.backends.gpu.axes import typical_shape
from lanewise.backends.gpu.terms import Read

# How the elements for an aligned run of positions lie in an operand.
type Spread = Literal["same", "dense", "strided", "apart"]


class Leg(NamedTuple):
    """Axes that continue one another, in the work and in the operand. All counts are elements."""

    axes: tuple[int, ...]
    below: int  # The positions in one step along it.
    extent: int
    typical_extent: int
    stride: int


class Walk(NamedTuple):
    """Its legs go from the innermost out. They are the same for any batch size."""

    start: int
    legs: tuple[Leg, ...]

    @classmethod
    def of(cls, read: Read) -> Walk:
        view, typical = read.view, typical_shape(read.view)
        legs: list[Leg] = []
        below = 1
        for axis in reversed(read.order):
            extent, stride = view.shape[axis], view.strides[axis] // view.itemsize
            if typical[axis] == 1:
                continue
            if legs and stride == (last := legs[-1]).extent * last.stride:
                legs[-1] = last._replace(
                    axes=(*last.axes, axis),
                    extent=last.extent * extent,
                    typical_extent=last.typical_extent * typical[axis],
                )
            else:
                legs.append(Leg((axis,), below, extent, typical[axis], stride))
            below *= extent
        return cls(view.operand[1] // view.itemsize, tuple(legs))

    @property
    def moving(self) -> list[Leg]:
        return [leg for leg in self.legs if leg.stride]

    @property
    def is_whole(self) -> bool:
        """Whether it lies as the work does."""
        return all([leg.stride == 1 for leg in self.legs]) and len(self.legs) <= 1

    @property
    def is_broadcast(self) -> bool:
        return len(self.moving) < len(self.legs)

    @property
    def cycle(self) -> int | None:
        """The positions after which it repeats, if it does."""
        if not self.legs:
            return 1
        return None if self.legs[-1].stride else self.legs[-1].below

    def is_steady_along(self, axes: Collection[int]) -> bool:
        return all([axis not in axes for leg in self.moving for axis in leg.axes])

    def spread(self, run: int) -> Spread:
        if run == 1 or not self.moving:
            return "same"
        first, *others = self.legs
        stays_in_leg = first.typical_extent % run == 0
        is_aligned = all([n % run == 0 for n in (self.start, *[leg.stride for leg in others])])
        if first.stride == 1 and is_aligned and (stays_in_leg or not others):
            return "dense"
        return "apart" if not stays_in_leg else "strided" if first.stride else "same"
