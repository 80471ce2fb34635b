  // The second half of a kernel, after lines.cl: rescales each line.

  EACH_LANE states[l] = factors_of(states[l], limits, divisor);
  // Then y is a table, with a row for each factor, and map.cl goes on.
  if (keeps_factors != 0) {
    EACH_LANE if (slice == 0 && is_real[l]) {
      UNROLL for (int row = 0; row < FACTOR_COUNT; ++row) {
        Index at = row * table_pitch + outers[l] * inner + inners[l];
        store_bits(y, at, as_bits(lane(factors_in(states[l]), row)));
      }
    }
    return;
  }

#if SHAPE == PACKED || SHAPE == STAGED
  // An item's own lines would be stored in pieces smaller than memory likes. So the items share
  // their factors, and store the tile side by side.
  if (slice == 0) EACH_LANE partial[LANES * column + l] = states[l];
  sync_buffers();  // y may be x.
  if (SHAPE == PACKED) EACH_FOUR FETCH_RUN(held[k], TILE_FOUR)
#define FACTORS partial[divide(4 * (item + k * GROUP) + e, by_length)]
  EACH_FOUR STORE_RUN(y, TILE_FOUR, normalized(lane_at(held[k], e, steady[0]), FACTORS))

#else
#if !IS_SHORT
  if (slices <= NEAR_SLICES) {
    if (slices > 1) EACH_LANE TAKE_FROM_ITEM(State, states[l], item - slice)
  } else {
    if (slice == 0) EACH_LANE partial[l * GROUP + item] = states[l];
    sync();
    EACH_LANE states[l] = partial[l * GROUP + item - slice * slice_gap];
  }
  if (!is_real[0]) return;
#endif

  // Backwards: the last steps are still held, and those before them are the likeliest to be cached.
  bool is_held = true;
  for (next -= DEPTH * slices; next >= first_step; next -= DEPTH * slices) {
    if (!is_held) {
      HOLD(next)
    }
    is_held = false;
    EACH_STEP(next) {
      Index at = next + k * slices;
#if SHAPE == ROW
#define NORMALIZED(i) normalized(IN_STEP(k, i), states[(i) % LANES])
      EACH_LANE STORE_RUN(y, at * LANES + l, NORMALIZED(l * RUN + e))
#elif SHAPE == ADJACENT
      STORE_RUN(y, FOUR_AT(at), normalized(HELD(k, e), states[e]))
#else
      EACH_LANE if (is_real[l]) {
        STORE_ONE(y, starts[l] + at * inner, normalized(HELD(k, l), states[l]))
      }
#endif
    }
  }
#if SHAPE == ROW
  for (Index i = slice; i < edges; i += slices) {
    Held edge[LANES];
    HOLD_EDGE(i)
    EACH_LANE STORE_ONE(y, EDGE(i) * LANES + l, normalized(IN_EDGE(l), states[l]))
  }
#endif
#endif
}
