// y = ACTIVATION(x), after the step that COEFFICIENTS names. Arrays are flat here, and the last
// quad runs on into the padding of its buffer. An item takes DEPTH quads, `period` apart, which
// have the same coefficients.
//
// Coefficients see x as (outer, middle, inner). An affine table has rows of means, scales and
// offsets along the middle axis; each of TABLE_ROWS rows of factors varies along the other two.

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

#define EACH_ROW UNROLL for (int row = 0; row < TABLE_ROWS; ++row)
#define EACH_PART UNROLL for (int part = 0; part < PARTS; ++part)
#define EACH_HELD UNROLL for (int k = 0; k < DEPTH; ++k) if (first + k * period.x < quads)

KERNEL(INPUT0(x) INPUT1(table) OUTPUT0(y)
       VALUE(Index, quads) VALUE(Divisor, period) VALUE(Divisor, inner) VALUE(Divisor, middle)
       VALUE(Index, columns) VALUE(int, spread) VALUE(float, a) VALUE(float, b),
       NO_ARRAYS) {
  Index item = group_id() * GROUP + item_id();
  Index first = item + divide(item, period) * period.x * (DEPTH - 1);
  uint4 held[DEPTH];
  EACH_HELD held[k] = load_quad(x, first + k * period.x);
  if (first >= quads) return;

#if COEFFICIENTS != NONE
#define COLUMN(i) column_of(first * QUAD_ELEMENTS + 4 * part + i, inner, middle, columns)
#define ENTRY(i) as_float(load_word(table, row * columns + COLUMN(i)))
  float4 c[PARTS][TABLE_ROWS];
  EACH_PART {
    if (spread == ONE_FOR_ALL) {
      EACH_ROW c[part][row] = make_float4(ENTRY(0));
    } else if (spread == SIDE_BY_SIDE) {
      EACH_ROW c[part][row] = floats_of(load_quad(table, (row * columns + COLUMN(0)) >> 2));
    } else {
      EACH_ROW c[part][row] = make_float4(ENTRY(0), ENTRY(1), ENTRY(2), ENTRY(3));
    }
  }
#endif

  EACH_HELD {
    EACH_PART {
      float4 v = part_of(held[k], part);
#if COEFFICIENTS == AFFINE
      // Subtracting first keeps the answer when the mean is large.
      v = (v - c[part][0]) * c[part][1] + c[part][2];
#elif COEFFICIENTS == FACTORS
      EACH_ROW v *= c[part][row];
#endif
      v = make_float4(ACTIVATION(v.x, a, b), ACTIVATION(v.y, a, b), ACTIVATION(v.z, a, b),
                      ACTIVATION(v.w, a, b));
      held[k] = with_part(held[k], part, v);
    }
    store_quad(y, first + k * period.x, held[k]);
  }
}
