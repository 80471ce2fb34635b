// Fills y from x, with any borders and any strides. Their first units are at `start` and `y_start`.
//
// `axes` has three Index4 for each axis of y, from the innermost out:
//   a Divisor by the items along it, with y's stride in its last lane;
//   (x's extent, cells before, x's stride, border);
//   a Divisor by the period of its border, with the phase of the first cell in its last lane.
// One axis has fewer items than cells: an item moves DEPTH units along it, and so works out its
// place on the other axes only once.

#define NO_BORDER 0
#define CONSTANT 1
#define EDGE 2
#define WRAP 3
#define SYMMETRIC 4
#define REFLECT 5

// The cell of x that a cell of y shows. It is outside x only in a constant border.
Index source_of(Index cell, Index4 axis, Divisor period) {
  if (axis.w <= CONSTANT) return cell - axis.y;
  if (axis.w == EDGE) return least(most(cell - axis.y, 0), axis.x - 1);
  Index phase = modulo(cell + period.w, period);
  return least(phase, 2 * axis.x - (axis.w == REFLECT ? 2 : 1) - phase);
}

#define EACH_UNIT UNROLL for (int k = 0; k < DEPTH; ++k)

KERNEL(INPUT(x) INPUT(axes) OUTPUT(y)
       VALUE(Index, start) VALUE(Index, y_start) VALUE(Index, items) VALUE(int, rank)
       VALUE(int, deep_axis) VALUE(Index, deep_extent) VALUE(uint4, filler),
       NO_ARRAYS) {
  Index rest = group_id() * GROUP + item_id();
  if (rest >= items) return;
  Index source = start, target = y_start, first = 0;
  bool is_real = true;
  for (int a = 0; a < rank; ++a) {
    Divisor extent = load_indices(axes, 3 * a);
    Index4 axis = load_indices(axes, 3 * a + 1);
    Index cell = modulo(rest, extent);
    rest = divide(rest, extent);
    target += cell * extent.w;
    if (a == deep_axis) {
      first = cell;
    } else {
      cell = source_of(cell, axis, load_indices(axes, 3 * a + 2));
      is_real = is_real && within(cell, axis.x);
      source += cell * axis.z;
    }
  }

  Divisor extent = load_indices(axes, 3 * deep_axis);
  Index4 axis = load_indices(axes, 3 * deep_axis + 1);
  Divisor period = load_indices(axes, 3 * deep_axis + 2);
  Index cells[DEPTH];
  EACH_UNIT cells[k] = first + k * extent.x;
  if (axis.w != NO_BORDER) EACH_UNIT cells[k] = source_of(cells[k], axis, period);
  Unit held[DEPTH];
  EACH_UNIT {
    held[k] = unit_of(filler);
    if (is_real && within(cells[k], axis.x) && first + k * extent.x < deep_extent) {
      held[k] = load_unit(x, source + cells[k] * axis.z);
    }
  }
  EACH_UNIT if (first + k * extent.x < deep_extent) {
    store_unit(y, target + k * extent.x * extent.w, held[k]);
  }
}
