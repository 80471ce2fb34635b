// y = ACTIVATION(x), after the step that COEFFICIENTS names. Arrays are flat here: an item takes
// DEPTH quads, and the last quad runs on into the padding of its buffer.
//
// Coefficients see x as (outer, middle, inner). An affine table has rows of means, scales and
// offsets along the middle axis; factors vary along the other two.

#define NONE 0
#define AFFINE 1
#define FACTORS 2

// How the coefficients of an aligned four of elements lie in a row of the table.
#define ONE_FOR_ALL 0
#define SIDE_BY_SIDE 1
#define APART 2

Index column_of(Index element, Divisor inner, Divisor middle, Index columns) {
  Index run = divide(element, inner);
#if COEFFICIENTS == AFFINE
  return modulo(run, middle);
#else
  return least(element + (divide(run, middle) - run) * inner.x, columns - 1);
#endif
}

KERNEL(INPUT0(x) INPUT1(table) OUTPUT0(y)
       VALUE(Index, quads) VALUE(Divisor, inner) VALUE(Divisor, middle) VALUE(Index, columns)
       VALUE(int, spread) VALUE(float, a) VALUE(float, b),
       NO_ARRAYS) {
  Index first = group_id() * (GROUP * DEPTH) + item_id();
  uint4 held[DEPTH];
  UNROLL for (int k = 0; k < DEPTH; ++k) {
    if (first + k * GROUP < quads) held[k] = load_quad(x, first + k * GROUP);
  }

  UNROLL for (int k = 0; k < DEPTH; ++k) {
    Index quad = first + k * GROUP;
    if (quad >= quads) break;
    UNROLL for (int part = 0; part < PARTS; ++part) {
      float4 v = part_of(held[k], part);
#if COEFFICIENTS != NONE
#define ROWS (COEFFICIENTS == AFFINE ? 3 : 1)
#define EACH_ROW UNROLL for (int row = 0; row < ROWS; ++row)
#define COLUMN(i) column_of(quad * QUAD_ELEMENTS + 4 * part + i, inner, middle, columns)
#define ENTRY(column) as_float(load_word(table, row * columns + column))
      float4 c[ROWS];
      if (spread == ONE_FOR_ALL) {
        EACH_ROW c[row] = make_float4(ENTRY(COLUMN(0)));
      } else if (spread == SIDE_BY_SIDE) {
        EACH_ROW c[row] = floats_of(load_quad(table, (row * columns + COLUMN(0)) >> 2));
      } else {
        EACH_ROW {
          c[row] =
              make_float4(ENTRY(COLUMN(0)), ENTRY(COLUMN(1)), ENTRY(COLUMN(2)), ENTRY(COLUMN(3)));
        }
      }
#if COEFFICIENTS == AFFINE
      v = (v - c[0]) * c[1] + c[2];  // Subtracting first keeps the answer when the mean is large.
#else
      v *= c[0];
#endif
#endif
      v = make_float4(ACTIVATION(v.x, a, b), ACTIVATION(v.y, a, b), ACTIVATION(v.z, a, b),
                      ACTIVATION(v.w, a, b));
      held[k] = with_part(held[k], part, v);
    }
    store_quad(y, quad, held[k]);
  }
}
