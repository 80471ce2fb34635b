// y = ACTIVATION(x), after the step that COEFFICIENTS names. Arrays are flat here, and the last
// chunk runs on into the padding of its buffers. An item takes DEPTH chunks, `period` apart, which
// have the same coefficients.
//
// Coefficients see x as (outer, middle, inner). A table has TABLE_ROWS rows of lanes: means, scales
// and offsets, or zero points and scales, along the middle axis; or factors along the other two.

#define NONE 0
#define AFFINE 1
#define FACTORS 2
#define CODINGS 3

// How the coefficients of an aligned four of elements lie in a row of the table.
#define ONE_FOR_ALL 0
#define SIDE_BY_SIDE 1
#define APART 2

Index column_of(Index element, Divisor inner, Divisor middle, Index columns) {
  Index run = divide(element, inner);
#if COEFFICIENTS != FACTORS
  return modulo(run, middle);
#else
  return least(element + (divide(run, middle) - run) * inner.x, columns - 1);
#endif
}

#define EACH_ROW UNROLL for (int row = 0; row < TABLE_ROWS; ++row)
#define EACH_PART UNROLL for (int part = 0; part < PARTS; ++part)
#define EACH_HELD UNROLL for (int k = 0; k < DEPTH; ++k) if (first + k * period.x < chunks)

KERNEL(INPUT0(x) INPUT1(table) OUTPUT0(y)
       VALUE(Index, chunks) VALUE(Divisor, period) VALUE(Divisor, inner) VALUE(Divisor, middle)
       VALUE(Index, columns) VALUE(int, spread) VALUE(Lane, a) VALUE(Lane, b)
       VALUE(float4, codings),
       NO_ARRAYS) {
  Index item = group_id() * GROUP + item_id();
  Index first = item + divide(item, period) * period.x * (DEPTH - 1);
  Chunk held[DEPTH];
  EACH_HELD held[k] = load_chunk(x, first + k * period.x);
  if (first >= chunks) return;

#if COEFFICIENTS != NONE
#define COLUMN(i) column_of(first * CHUNK_ELEMENTS + 4 * part + i, inner, middle, columns)
#define ENTRY(i) as_lane(load_bits(table, row * columns + COLUMN(i)))
  Lane4 c[PARTS][TABLE_ROWS];
  EACH_PART {
    if (spread == ONE_FOR_ALL) {
      EACH_ROW c[part][row] = make_lane4(ENTRY(0));
    } else if (spread == SIDE_BY_SIDE && CHUNK_ELEMENTS > 2) {
      EACH_ROW c[part][row] = lanes_of(load_bits4(table, (row * columns + COLUMN(0)) >> 2));
    } else {
      EACH_ROW c[part][row] = make_lane4(ENTRY(0), ENTRY(1), ENTRY(2), ENTRY(3));
    }
  }
#endif

  EACH_HELD {
    Lane4 parts[PARTS];
    EACH_PART {
      Lane4 v = part_of(held[k], part);
#if COEFFICIENTS == AFFINE
      // Subtracting first keeps the answer when the mean is large.
      v = (v - c[part][0]) * c[part][1] + c[part][2];
#elif COEFFICIENTS == FACTORS
      EACH_ROW v *= c[part][row];
#elif COEFFICIENTS == CODINGS
#define STEPS(i) to_lane(steps_in(to_float(lane(v, i)), to_float(lane(c[part][1], i))))
      v = make_lane4(STEPS(0), STEPS(1), STEPS(2), STEPS(3)) + c[part][0];
#endif
      parts[part] = make_lane4(ACTIVATION(v.x, a, b), ACTIVATION(v.y, a, b), ACTIVATION(v.z, a, b),
                               ACTIVATION(v.w, a, b));
    }
    store_chunk(y, first + k * period.x, parts);
  }
}
