// Fills a dense y from x, with any borders and any order of axes. An item moves DEPTH units.
//
// `axes` has three Index4 for each axis of y, from the innermost out: a Divisor by its extent;
// (x's extent, cells before, x's stride, border); and a Divisor by the period of its border, whose
// last lane is the phase of the first cell.

#define NO_BORDER 0
#define CONSTANT 1
#define EDGE 2
#define WRAP 3
#define SYMMETRIC 4
#define REFLECT 5

#define EACH_UNIT UNROLL for (int k = 0; k < DEPTH; ++k)

KERNEL(INPUT0(x) INPUT1(axes) OUTPUT0(y) VALUE(Index, units) VALUE(int, rank) VALUE(uint4, filler),
       NO_ARRAYS) {
  Index first = group_id() * (GROUP * DEPTH) + item_id();
  Index rests[DEPTH], sources[DEPTH];
  bool is_real[DEPTH];
  EACH_UNIT {
    rests[k] = first + k * GROUP;
    sources[k] = 0;
    is_real[k] = rests[k] < units;
  }

  for (int a = 0; a < rank; ++a) {
    Divisor extent = load_indices(axes, 3 * a);
    Index4 axis = load_indices(axes, 3 * a + 1);
    Index cells[DEPTH];
    EACH_UNIT {
      Index rest = divide(rests[k], extent);
      cells[k] = rests[k] - rest * extent.x;
      rests[k] = rest;
    }
    if (axis.w == CONSTANT) {
      EACH_UNIT {
        cells[k] -= axis.y;
        is_real[k] = is_real[k] && within(cells[k], axis.x);
      }
    } else if (axis.w == EDGE) {
      EACH_UNIT cells[k] = least(most(cells[k] - axis.y, 0), axis.x - 1);
    } else if (axis.w != NO_BORDER) {
      Divisor period = load_indices(axes, 3 * a + 2);
      Index mirror = axis.w == REFLECT ? 2 * axis.x - 2 : 2 * axis.x - 1;
      EACH_UNIT {
        Index phase = modulo(cells[k] + period.w, period);
        cells[k] = least(phase, mirror - phase);
      }
    }
    EACH_UNIT sources[k] += cells[k] * axis.z;
  }

  Unit held[DEPTH];
  EACH_UNIT {
    held[k] = unit_of(filler);
    if (is_real[k]) held[k] = load_unit(x, sources[k]);
  }
  EACH_UNIT if (first + k * GROUP < units) store_unit(y, first + k * GROUP, held[k]);
}
